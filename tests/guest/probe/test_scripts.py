"""A script sees what it would under plain Python, and cannot touch the user's files through its folder."""

import sys
import textwrap
from pathlib import Path

import pytest

import bisect_vram


class Output(bisect_vram.Progress):
    def __init__(self):
        self.streams = ["", ""]

    def output(self, text, error=False):
        self.streams[error] += text


@pytest.fixture
def measure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(body, *args):
        Path("script.py").write_text(textwrap.dedent(body))
        output, options = Output(), bisect_vram.Options(device="virtual", explain=False)
        result = bisect_vram.measure("script.py", env=sys.executable, args=args, options=options, progress=output)
        return result.points[0], *output.streams

    return run


def test_arguments_siblings_threads_and_exit_handlers(measure, tmp_path):
    (tmp_path / "sibling.py").write_text("NAME = 'sibling'")
    point, out, err = measure(
        """
        import atexit, os, sys, threading, time
        import sibling
        WORD = "bye"
        def farewell(): print(WORD)
        atexit.register(lambda: farewell())
        atexit.register(farewell)
        threading.Thread(target=lambda: (time.sleep(0.2), print("thread"))).start()
        print(__name__, os.path.basename(__file__), sys.argv[1:], sibling.NAME)
        print("warning", file=sys.stderr)
        sys.exit(0)
        """,
        "--flag",
        "$(a b); {scratch}",
    )
    assert point.status == "ok"
    assert out.splitlines() == ["__main__ script.py ['--flag', '$(a b); {scratch}'] sibling", "thread", "bye", "bye"]
    assert err == "warning\n"
    assert not (tmp_path / "__pycache__").exists()


def test_relative_data_is_found_and_never_changed(measure, tmp_path):
    (tmp_path / "data").mkdir()
    files = {"data/train.txt": "named", "part1.txt": "computed", "part2.txt": "appended", "part3.txt": "removed"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    point, out, _ = measure(
        """
        import os
        part = lambda number: "part%d.txt" % number
        print(open("data/train.txt").read(), open(part(1)).read())
        for name in ("data/train.txt", part(1), "data/new.txt"):
            open(name, "w").write("spoilt")
        with open(part(2), "a") as file: file.write("!")
        print(open(part(2)).read())
        os.remove(part(3))
        """
    )
    assert (point.status, out) == ("ok", "named computed\nappended!\n")
    assert {name: (tmp_path / name).read_text() for name in files} == files
    assert not (tmp_path / "data/new.txt").exists()


def test_data_above_the_current_folder(measure, tmp_path, monkeypatch):
    (tmp_path / "above.txt").write_text("found")
    (tmp_path / "a/b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a/b")
    _, out, _ = measure("print(open('../../above.txt').read()); open('../../above.txt', 'w').close()")
    assert out == "found\n"
    assert (tmp_path / "above.txt").read_text() == "found"


@pytest.mark.parametrize(
    ("body", "reason", "failed_in"),
    [
        ("x = 1\nraise ValueError('no \\udcff good')", "ValueError: no ? good (at script.py:2)", "script"),
        ("import no_such_module", "ModuleNotFoundError: No module named 'no_such_module' (at script.py:1)", "import"),
        ("raise SystemExit(3)", "the script exited with 3", "script"),
    ],
)
def test_a_failure_says_why(measure, body, reason, failed_in):
    point, _, _ = measure(body)
    assert (point.status, point.reason, point.failed_in, point.metrics) == ("failed", reason, failed_in, {})
