import json
import os
import subprocess
import time

from bisect_vram.cli import main
from bisect_vram.support import cache
from support.bench import COMMAND, answers, statuses, wait_for
from support.versions import GitRepo, pyproject


def command(capsys, *words):
    capsys.readouterr()
    assert main(["cache", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def contents(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir() or path.is_symlink())


def test_clear_removes_all_that_we_made_and_nothing_else(bench, capsys):
    repo = GitRepo(bench.folder / "repo")
    repo.commit("one", {"pyproject.toml": pyproject("tiny"), "tiny.py": "__version__ = 'git'"})
    bench.measure(out=bench.folder / "out")
    assert bench.measure(with_=["tiny@main"], repo=str(repo)).status == "ok"
    theirs = ["notes.txt", "v1/envs/my-env/python", "v1/other/" + "a" * 24, "v1/scratch/thesis.tex"]
    for name in theirs:
        (bench.cache / name).parent.mkdir(exist_ok=True)
        (bench.cache / name).write_text("mine")
    (bench.cache / "v1/envs" / ("b" * 24)).symlink_to(bench.project)
    (next(bench.cache.glob("v1/envs/*/venv")) / "link").symlink_to(bench.project)
    before, shown = contents(bench.cache), command(capsys)
    assert {row["area"]: row["entries"] for row in shown["areas"]}["envs"] == 2
    assert command(capsys, "clear", "--dry-run") == shown
    assert contents(bench.cache) == before
    assert command(capsys, "clear") == shown
    assert contents(bench.cache) == sorted([*theirs, "v1/envs/" + "b" * 24])
    assert bench.measure().status == "ok"


def test_prune_keeps_what_was_used_lately(bench, capsys):
    bench.bisect()
    long_ago = (time.time() - 40 * 86_400,) * 2
    for path in bench.cache.glob("v1/*/*"):
        os.utime(path, long_ago)
    assert bench.measure(with_=["tiny==1.1"], args=["new"]).status == "ok"
    built = len(list(bench.cache.glob("v1/envs/*/venv")))
    for name in ("envs/" + "c" * 24, "scratch/run-abcd1234", f"measurements/{'d' * 24}.partial"):
        (bench.cache / "v1" / name / "read-only").mkdir(parents=True, mode=0o500)
    command(capsys, "prune", "--older-than=50")
    assert (answers(bench), len(list(bench.cache.glob("v1/envs/*")))) == (4, built)
    assert not [*bench.cache.glob("v1/scratch/*"), *bench.cache.glob("v1/*/*.partial")]
    command(capsys, "prune", "--only=envs")
    assert (answers(bench), len(list(bench.cache.glob("v1/envs/*")))) == (4, 1)
    command(capsys, "prune")
    assert answers(bench) == 1
    bench.measure(with_=["tiny==1.1"], args=["new"])
    assert len(bench.tally) == 4


def test_sizes_count_links_once_and_holes_not_at_all(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    assert command(capsys, "prune")["bytes"] == 0
    ours, twin, linked, sparse = (cache.area("fixtures") / cache.digest(number) for number in range(4))
    ours.write_bytes(os.urandom(1 << 20))
    os.link(ours, twin)
    (tmp_path / "wheel").write_bytes(os.urandom(2 << 20))
    os.link(tmp_path / "wheel", linked)
    with sparse.open("wb") as file:
        file.truncate(1 << 30)
    shown = command(capsys)
    assert (shown["bytes"] >> 20, shown["linked"] >> 20) == (1, 2)
    assert main(["cache"]) == 0
    assert "Total: 1.0 MiB" in capsys.readouterr().out
    for words in (["clear", "--only=.."], ["prune", "--older-than=-1"], ["clear", "--older-than=1"]):
        assert main(["cache", *words]) == 2
    assert ours.exists()


def test_nothing_is_removed_under_a_running_job(bench):
    def clear():
        return subprocess.run([*COMMAND, "cache", "clear"], capture_output=True, text=True)

    bench.write("while not flag('go'):\n    time.sleep(0.02)")
    process = bench.start()
    wait_for(lambda: bench.tally, "the first run")
    refused = clear()
    assert (refused.returncode, "using the cache" in refused.stderr) == (125, True)
    (bench.signals / "go").touch()
    assert statuses(bench.finish(process)[1]) == ["ok"] * 3
    assert (clear().returncode, answers(bench)) == (0, 0)
