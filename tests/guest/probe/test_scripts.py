"""A script sees what it would under plain Python, and cannot touch the user's files through its folder."""

import random
import subprocess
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


def test_watching_lines_changes_nothing_that_a_script_can_see(measure, tmp_path):
    (tmp_path / "sibling.py").write_text("def fail(text, *, times=2):\n    'doc'\n    return int(text * times)\n")
    point, out, err = measure(
        """
        "The docstring."
        from __future__ import annotations
        import inspect, os, pickle, sys, traceback, weakref, sibling
        class Base:
            def name(self): return "base"
        class Child(Base):
            def name(self): return super().name() + str(sorted(locals()))
        def outer(value):
            def inner(): return value
            return inner
        def drops():
            for held in (Child(), None)[1:]: pass
            held = Child(); seen = weakref.ref(held); del held
            return seen()
        def main(): return Child().name()
        print(__doc__, main(), outer(3)(), drops(), sys.gettrace(), pickle.loads(pickle.dumps(outer)) is outer)
        print(outer.__code__.co_names, outer(1).__code__.co_names, inspect.getsource(Base.name).strip())
        for attempt in (lambda: outer(), lambda: os.waitpid(1, 0)):
            try: attempt()
            except Exception: traceback.print_exc()
        try:
            sibling.fail("x")
        except ValueError:
            traceback.print_exc()
        (" "
            .strip()
            .index("x") if len(sys.argv) > 1 else 0)
        """
    )
    plain = subprocess.run([sys.executable, "-B", tmp_path / "script.py"], capture_output=True, text=True, check=True)
    assert (out, err) == (plain.stdout, plain.stderr)
    assert [error.place for error in point.work.errors] == ["script.py:19", "sibling.py:3"]
    assert str(tmp_path) not in repr(point.work)


def test_randomness_that_no_seed_fixes_is_told(measure):
    quiet = "import random, tempfile, uuid\ntempfile.mkdtemp(), uuid.uuid4(), random.Random()\nrandom.seed(%s)\n"
    point, out, _ = measure(quiet % 7 + "print(random.random())")
    assert (point.work.unseeded, float(out)) == ([], random.Random(7).random())
    noisy, _, _ = measure(quiet % 8 + "import os, secrets\nos.urandom(1)\nsecrets.randbelow(9)\nrandom.seed()")
    assert noisy.work.unseeded == ["script.py:5", "script.py:6", "script.py:7"]
    assert noisy.work.seeds != point.work.seeds


@pytest.mark.parametrize("package", ["multiprocess", "wandb"])
def test_keys_and_run_ids_are_no_randomness(measure, tmp_path, package):
    library = tmp_path / "site-packages" / package
    library.mkdir(parents=True)
    (library / "connection.py").write_text("import os\ndef challenge(): return os.urandom(20)")
    point, _, _ = measure(f"""
        import sys
        sys.path.insert(0, "site-packages")
        from {package}.connection import challenge
        challenge()
    """)
    assert (point.status, point.work.unseeded) == ("ok", [])


def test_workers_draw_other_numbers_than_each_other_and_the_same_in_every_run(measure):
    body = """
        import multiprocessing, random
        def draw(): print(random.random(), flush=True)
        if __name__ == "__main__":
            for method in ("fork", "fork", "spawn", "spawn"):
                worker = multiprocessing.get_context(method).Process(target=draw); worker.start(); worker.join()
            draw()
        """
    first, second = (measure(body, word)[1].split() for word in "ab")
    assert first == second and len(set(first)) == 5


def test_a_child_counts_as_dead_unless_it_was_ended_on_purpose(measure):
    point, _, _ = measure(
        """
        import subprocess, sys
        subprocess.run(["false"])
        waiting = subprocess.Popen([sys.executable, "-uc", "print(); input()"], stdin=-1, stdout=-1)
        waiting.stdout.readline(); waiting.terminate(); waiting.wait()
        subprocess.run([sys.executable, "-c", "exit(3)"])
        subprocess.run([sys.executable, "-c", "open('/no/such/file')"])
        """
    )
    assert [(error.error, error.place) for error in point.work.errors] == [
        ("a child process ended with status 3", "script.py:6"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'file'", "script.py:7"),
    ]


def test_a_timeout_shows_where_the_run_stood(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = "import threading\ndef wait():\n    threading.Event().wait()\nthreading.Thread(target=wait).start()\nwait()"
    Path("script.py").write_text(body)
    options = bisect_vram.Options(device="virtual", explain=False, timeout=4)
    [point] = bisect_vram.measure("script.py", env=sys.executable, options=options).points
    assert (point.status, point.reason) == ("timeout", "still running after 4 seconds (at script.py:3)")
    assert point.log_tail.count('script.py", line 3 in wait') == 2
    assert "guest" not in point.log_tail
