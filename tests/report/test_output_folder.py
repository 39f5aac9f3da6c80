"""What is replaced, deleted and kept in ``--out``, and what secrets leave there."""

import json
import pickle
import shlex
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from support.report import everything, leak, matrix, save

import bisect_vram
from bisect_vram import cli, report
from bisect_vram.report.publish import files, ownership
from bisect_vram.support import secrets
from bisect_vram.support.scrub import scrub

RELEASED = Path(__file__).parents[2] / "reports"
KEY = "0a1b2c3d4e5f"


@pytest.fixture(autouse=True)
def alone(monkeypatch, tmp_path):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    monkeypatch.chdir(tmp_path)
    with secrets.one_command():
        yield


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def with_snapshot(name="snapshots/a.pickle", content="clean"):
    result = everything()
    result.changes[0].cause.snapshots = [name]
    Path("raw").write_bytes(pickle.dumps({"frames": [content]}))
    return result, {name: Path("raw")}


# None of the inputs exists, so a command that got as far as reading them would name them instead.
COMMANDS = {
    "run": ["run", "--package", "toy", "1..2", "--repro", "absent.py"],
    "measure": ["measure", "absent.py"],
    "blame": ["blame", "good.txt", "bad.txt", "--repro", "absent.py"],
    "matrix": ["matrix", "absent.toml"],
    "report": ["report", str(RELEASED / "nightly")],
}
IN_THE_WAY = [(command, name) for command in COMMANDS for name in ("report.md", "report.html", "result.json", "logs")]
IN_THE_WAY += [
    (command, name) for command in ("matrix", "report") for name in ("junit.xml", f"bisections/{KEY}/issue.md")
]


@pytest.mark.parametrize(("command", "name"), IN_THE_WAY)
def test_a_file_of_the_users_is_refused_first(command, name, capsys):
    put(f"out/{name}", '{"accuracy": 1}')
    assert cli.main([*COMMANDS[command], "--out", "out"]) == 2
    assert f"out/{name}" in capsys.readouterr().err
    assert contents("out") == {name: b'{"accuracy": 1}'}


def test_python_callers_are_refused_too():
    put("out/report.md")
    with pytest.raises(bisect_vram.InputError, match="report.md was not written"):
        bisect_vram.measure("absent.py", options=bisect_vram.Options(out=Path("out")))


@pytest.mark.parametrize("name", ["report.md", "result.json", "logs", "snapshots", "bisections", ownership.CHECKSUMS])
@pytest.mark.parametrize("target", ["elsewhere", "nowhere"])
def test_no_link_is_written_through(name, target, tmp_path):
    put("elsewhere/file")
    Path("out").mkdir()
    Path("out", name).symlink_to(tmp_path / target)
    assert cli.main([*COMMANDS["report"], "--out", "out"]) == 2
    assert contents("elsewhere") == {"file": b"mine"} and not Path("nowhere").exists()


@pytest.mark.parametrize("pattern", ["report.md", "logs/*"])
def test_an_edited_file_is_the_users(pattern, capsys):
    edited = next(save(matrix(), Path("out")).glob(pattern))
    edited.write_text(edited.read_text() + "My notes\n")
    before = contents("out")
    assert cli.main([*COMMANDS["measure"], "--out", "out"]) == cli.main(["report", "out"]) == 2
    assert f"{edited} has been edited" in capsys.readouterr().err and contents("out") == before


def test_notes_added_to_an_earlier_releases_report_are_the_users():
    shutil.copytree(RELEASED / "kbit-lora", "out")
    put("out/report.md", Path("out/report.md").read_text() + "My notes\n")
    assert cli.main(["report", "out"]) == 2 and Path("out/report.md").read_text().endswith("My notes\n")


@pytest.mark.parametrize("earlier", ["nightly", "kbit-lora", None])
def test_a_used_folder_keeps_the_users_files_and_none_of_our_old_ones(earlier):
    if earlier:
        shutil.copytree(RELEASED / earlier, "out")
    else:
        result = matrix()
        result.matrix.regressions[0].folder = f"bisections/{KEY}"
        save(result, Path("out"))
    theirs = {"notes.md", "issue.md", "logs/train-202401.log", "snapshots/mine.pickle", f"bisections/{KEY}/notes"}
    for name in theirs:
        put(f"out/{name}")
    result, sources = with_snapshot()
    report.write(result, "out", sources=sources)
    assert Path("out/snapshots/a.pickle").exists()
    report.write(leak(), "out", redact_source=True)
    assert set(contents("out")) == theirs | {"result.json", "report.md", "report.html", ownership.CHECKSUMS}


def test_an_interrupted_write_leaves_no_secret_and_no_obstacle(monkeypatch):
    save(leak(), Path("out"))
    result, sources = with_snapshot(content="s3cret-value")
    result.command += ["--", "--hub_token", "s3cret-value"]
    real = ownership.write_atomically
    for allowed in range(8):
        calls = iter(range(allowed))

        def interrupted(path, data, calls=calls):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            real(path, data)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(ownership, "write_atomically", interrupted)
            report.write(result, "out", sources=sources)
        assert not [name for name, data in contents("out").items() if b"s3cret" in data]
        report.write(leak(), "out")
        assert not Path("out/snapshots/a.pickle").exists()


def test_two_commands_that_share_a_folder_take_turns(monkeypatch):
    """The first is held in the middle of its writing, until the second has reached the lock or finished."""
    halfway, second_is_there = threading.Event(), threading.Event()
    real_write, real_lock = ownership.write_atomically, ownership.fcntl.flock

    def held(path, data):
        real_write(path, data)
        if path.name == "report.md" and not halfway.is_set():
            halfway.set()
            assert second_is_there.wait(120)

    def lock(*words):
        if halfway.is_set():
            second_is_there.set()
        real_lock(*words)

    def second():
        try:
            assert halfway.wait(120)
            return cli.main(["report", "leak", "--out=out"])
        finally:
            second_is_there.set()

    save(leak(), Path("leak"))
    save(everything(), Path("everything"))
    assert cli.main(["report", "leak", "--out=alone"]) == 0
    monkeypatch.setattr(ownership, "write_atomically", held)
    monkeypatch.setattr(ownership.fcntl, "flock", lock)
    with ThreadPoolExecutor() as pool:
        later = pool.submit(second)
        report.write(report.load("everything"), "out")
        assert later.result() == 0
    assert contents("out") == contents("alone")


def test_a_clean_snapshot_is_read_once_until_a_secret_is_added(monkeypatch):
    result, sources = with_snapshot(content="later-a-secret")
    report.write(result, "out", sources=sources)
    with monkeypatch.context() as patch:
        patch.setattr(files, "_PlainUnpickler", None)
        report.write(result, "again", sources=sources)
    assert contents("again") == contents("out")
    monkeypatch.setenv("MY_TOKEN", "later-a-secret")
    report.write(result, "out", sources=sources)
    assert pickle.loads(Path("out/snapshots/a.pickle").read_bytes()) == {"frames": ["<redacted>"]}


@pytest.mark.parametrize(
    ("words", "value"),
    [
        (["--hub_token", "{}"], "opensesame"),
        (["--wandb_key={}"], "-it's \\ odd"),
        (["--db-password", "{}"], "abc"),
        (["--password", "{}"], "1234"),
        (["+logger.api_key={}"], "opensesame"),
        (["--vendor_key", "{}"], "f3a9c1d27be04455"),
        (["--extra", "--lr 1 --hf_token {}"], "opensesame"),
    ],
)
def test_a_secret_flags_value_goes_however_it_is_printed(words, value):
    words = [word.format(value) for word in words]
    secrets.remember(words)
    for text in (str(words), json.dumps(words), " ".join(words), shlex.join(words)):
        assert value[-3:] not in scrub(text)


def test_ordinary_flags_keep_their_values():
    text = "--tokenizer_name gpt2-large --max_new_tokens 512 --key_dim 1024 --instance_token sks --text_key caption"
    secrets.remember([*text.split(), "--use_auth_token", "True", "--pad_token", "<|endoftext|>"])
    assert scrub(f"{text} True <|endoftext|>") == f"{text} True <|endoftext|>"


@pytest.mark.parametrize("folder", ["nightly", "sd3-te-deletion"])
def test_no_variable_alters_names_or_prose(folder, monkeypatch):
    result = report.load(RELEASED / folder)
    report.write(result, "plain")
    point = result.points[0]
    values = ["transformers", "residual", "transform", point.packages["transformers"], point.label[:12], point.repro]
    for number, value in enumerate(values):
        monkeypatch.setenv(f"TOKEN_{number}", value)
    monkeypatch.setenv("CACHE_KEY", "allocated")
    report.write(result, "out")
    assert contents("out") == contents("plain")


@pytest.mark.slow
def test_a_script_that_prints_its_secrets(torch_env, capfd):
    put("repro/repro.toml", 'script = "a.py"\nargs = ["--api_key", "in-the-args"]\n[env]\nDB_PASSWORD = "in-the-env"\n')
    script = "import os, sys, torch\nprint(sys.argv, sys.argv[-1][12:], os.environ['DB_PASSWORD'])\n"
    put("repro/a.py", script + "sys.kept = torch.ones(1 << 22, device='cuda')\n")
    words = ["measure", "./repro", "--env", str(torch_env), "--device", "virtual", "--out", "out"]
    for more in ([], ["--json", "--redact-source"]):
        assert cli.main([*words, *more, "--", "--hub_token", "in-the-flag", "--wandb_key=in-the-last"]) == 0
        shown = "".join(capfd.readouterr())
        assert "<redacted>" in shown and "in-the-" not in shown
        assert not [name for name, data in contents("out").items() if b"in-the-" in data]
        assert Path("out/snapshots").exists() == (not more) and any(Path("out/logs").iterdir())
