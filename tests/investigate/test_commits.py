"""Whole searches over repositories with merges, side-branch tags and broken commits."""

import json
import sys

import pytest
from support.caches import use_private_uv_cache
from support.stated import SCRIPT
from support.versions import GitRepo, LocalIndex, pyproject

from bisect_vram import versions
from bisect_vram.cli import main
from bisect_vram.devices import choose
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.repros import load_repro
from bisect_vram.investigate.range_runs import RangeRuns
from bisect_vram.investigate.ranges import bisect
from bisect_vram.results.options import Options
from bisect_vram.results.result import Measurement
from bisect_vram.runs.executor import Executor
from bisect_vram.support.progress import Progress
from bisect_vram.versions.git import Repository

MIB = 1 << 20
PYTHON = "{}.{}".format(*sys.version_info)
NAME = "vram-test-library"
LIBRARY = """
import pathlib
MIB = sum(int(path.read_text()) for path in pathlib.Path(__file__).parent.glob("*.mib"))
"""


def uses(**sizes):
    """The library's peak is the sum of these files. One that holds no number breaks it."""
    return {f"vram_test_library/{name}.mib": size and str(size) for name, size in sizes.items()}


@pytest.fixture
def repo(tmp_path):
    repo = GitRepo(tmp_path / "repo")
    files = {"pyproject.toml": pyproject(NAME), "vram_test_library/__init__.py": LIBRARY}
    repo.commit("root", files | uses(base=100), tag="start")
    return repo


def test_from_releases_to_a_commit_inside_a_merge(repo, stated, tmp_path, capsys):
    repo.git("remote", "add", "origin", "git@github.com:owner/library.git")
    repo.branch("release")
    repo.commit("Release 1.0", {"NEWS": "1.0"}, tag="v1.0")
    repo.branch("feature", "main")
    culprit = repo.commit("Keep a <copy>", uses(copy=64))
    repo.switch("main")
    broken = repo.commit("Break the packaging", {"pyproject.toml": "[project"})
    repo.commit("Mend it", {"pyproject.toml": pyproject(NAME)})
    repo.merge("feature", subject="Merge pull request #5 from owner/feature", tag="v1.1")
    script = tmp_path / "train.py"
    script.write_text(SCRIPT.replace("import core", "import vram_test_library as core"))
    for name, version in (("torch", "2.4.0"), ("numpy", "1.26"), ("setuptools", "70")):
        stated.add(name, version, date=repo.now.replace(year=2023))
    for version, sizes in {"1.0": uses(base=100), "1.1": uses(base=100, copy=64)}.items():
        stated.add(NAME, version, {"vram_test_library/__init__.py": LIBRARY, **sizes})
    words = ["run", f"--package={NAME}", f"--repo={repo}", f"--repro={script}", "--with=torch==2.4.0"]
    words += ["--device=virtual", "--metric=peak", "--no-explain", "--json", f"--out={tmp_path / 'out'}"]
    assert main([*words, "1.0..1.1", "--commits"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert main([*words, f"{broken}..{broken}~1"]) == 2
    release, commit = result["changes"]
    assert (release["before"], release["after"], release["commit"]) == ("1.0", "1.1", commit["commit"])
    assert (commit["before"], commit["after"]) == (repo.git("rev-parse", f"{culprit}^"), culprit)
    assert (commit["before_bytes"], commit["after_bytes"], commit["confirmed"]) == (100 * MIB, 164 * MIB, True)
    assert commit["commit"]["pull_request"] == "https://github.com/owner/library/pull/5"
    assert "Keep a &lt;copy&gt;" in (tmp_path / "out/report.html").read_text()


class Adding(Executor):
    """Adds up what the library would allocate, so that many histories can be searched without starting torch."""

    slots = 1
    device = choose("virtual", None, Progress())

    def execute(self, job, folder, progress):
        [source] = job.lock.sources
        tree = Repository.open(NAME, source.repo).extract(source.commit)
        try:
            peak = sum(int(path.read_text()) for path in tree.glob("*/*.mib")) * MIB
        except ValueError:
            return Measurement(status="failed", reason="broken")
        return Measurement(status="ok", metrics={"peak": peak}, used_device=True)


@pytest.fixture
def search(repo, tmp_path, monkeypatch):
    """Returns each change as (subject before, subject after, MiB, the subject blamed, the subjects untested)."""
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    use_private_uv_cache(monkeypatch, tmp_path / "uv")
    (tmp_path / "train.py").write_text("import vram_test_library")

    def run(text="start..main"):
        experiment = Experiment(Options(device="virtual", python=PYTHON, explain=False), None, Adding())
        line = versions.candidates(NAME, text, repo=str(repo))
        found = bisect(
            RangeRuns(experiment, load_repro(str(tmp_path / "train.py"), experiment.options), line), ["peak"]
        )
        subjects = dict(row.split(" ", 1) for row in repo.git("log", "--all", "--format=%H %s").splitlines())
        return [
            (
                subjects[change.before],
                subjects[change.after],
                (change.after_bytes - change.before_bytes) // MIB,
                change.commit and change.commit.subject,
                sorted(subjects[label] for label in change.untested),
            )
            for change in found.changes
        ]

    with LocalIndex() as index:
        for name, version in (("torch", "2.4.0"), ("numpy", "1.26"), ("setuptools", "70")):
            index.add(name, version, date=repo.now.replace(year=2023))
        index.use(monkeypatch)
        yield run


def side(repo, *commits, name="side"):
    repo.branch(name, "start")
    for subject, files in commits:
        repo.commit(subject, files)
    repo.switch("main")


def test_a_branch_that_merged_main_into_itself(repo, search):
    side(repo, ("a", {}), ("culprit", uses(x=50)), ("b", {}))
    repo.commit("fix", uses(base=60))
    repo.switch("side")
    repo.merge("main", subject="sync")
    repo.commit("c")
    repo.switch("main")
    repo.merge("side")
    assert search() == [("root", "fix", -40, "fix", []), ("a", "culprit", 50, "culprit", [])]


def test_what_main_gained_since_the_fork_is_not_blamed_on_the_merge(repo, search):
    side(repo, ("culprit", uses(x=20)), ("b", {}))
    repo.commit("earlier", uses(y=90))
    repo.merge("side")
    assert search() == [("root", "earlier", 90, "earlier", []), ("root", "culprit", 20, "culprit", [])]


def test_a_change_that_the_branch_took_back_is_not_the_culprit(repo, search):
    side(repo, ("tried", uses(x=50)), ("reverted", uses(x=None)))
    repo.merge("side", subject="evil", files=uses(y=50))
    assert search() == [("root", "evil", 50, "evil", [])]


def test_a_change_that_main_already_had_is_not_the_culprit(repo, search):
    side(repo, ("culprit", uses(y=50)), ("picked", uses(x=50)))
    repo.commit("original", uses(x=50))
    repo.merge("side")
    assert search()[1:] == [("root", "culprit", 50, "culprit", [])]


def test_two_changes_in_one_merge_are_both_found(repo, search):
    side(repo, ("one", uses(x=50)), ("two", uses(y=40)), ("three", uses(z=30)))
    repo.merge("side")
    assert [change[1:4] for change in search()] == [("one", 50, "one"), ("two", 40, "two"), ("three", 30, "three")]


def test_an_octopus(repo, search):
    side(repo, ("a", {"a": ""}), name="a")
    side(repo, ("b", {"b": ""}), ("culprit", uses(x=50)), name="b")
    repo.commit("c", {"c": ""})
    repo.merge("a", "b")
    assert search() == [("b", "culprit", 50, "culprit", [])]


def test_broken_commits_leave_a_span_and_no_culprit(repo, search):
    repo.commit("crashes", uses(x="?"))
    repo.commit("does not install", {"pyproject.toml": "["})
    repo.commit("mended", {"pyproject.toml": pyproject(NAME), **uses(x=50)})
    assert search() == [("root", "mended", 50, None, ["crashes", "does not install"])]


def test_a_merge_is_not_blamed_for_a_side_that_cannot_be_measured(repo, search):
    side(repo, ("a", {}), ("suspect", uses(x=50, y="?")))
    repo.merge("side", files=uses(y=None))
    [(_, _, size, blamed, untested)] = search()
    assert (size, blamed, "suspect" in untested) == (50, None, True)


def test_a_merge_after_a_broken_commit_is_still_searched(repo, search):
    side(repo, ("a", {}), ("culprit", uses(x=50)))
    repo.commit("crashes", uses(y="?"))
    repo.merge("side", files=uses(y=None))
    assert search() == [("a", "culprit", 50, "culprit", [])]


def test_a_fix_that_only_the_release_branch_has_blames_no_commit_of_main(repo, search):
    side(repo, ("picked", uses(base=60)))
    repo.commit("later")
    assert search("side..main") == [("picked", "root", 40, None, [])]
