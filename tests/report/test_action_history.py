"""The action carries the baseline and the history from night to night, with a local repository as GitHub's."""

import json
import os
import shutil
import subprocess

import pytest
from support.action import ACTION, RunTable, interpolate
from support.report import matrix

from bisect_vram import report
from bisect_vram.action import history, inputs, night, runner
from bisect_vram.results.saved import load
from bisect_vram.support.errors import Error

BRANCH = "bisect-vram-history"
#: In place of the command line: it says which baseline it was given.
PROGRAM = (
    "echo follows $(cat .bisect-vram/*/baseline/run-id).; rm -rf bisect-vram/report; cp -r night bisect-vram/report"
)
STEPS = (
    "check",
    "Restore the baseline",
    "recall",
    "Keep that baseline for a re-run",
    "run",
    "keep",
    "Save the baseline",
)


class Nights(RunTable):
    """Python steps run in this process, since starting dozens would take long."""

    def __init__(self, folder, monkeypatch, capfd, **given):
        super().__init__(folder / "work", PROGRAM, **given)
        self.remote, self.monkeypatch, self.capfd = folder / "o/r", monkeypatch, capfd
        subprocess.run(["git", "init", "--quiet", "--bare", self.remote], check=True)
        self.values["github.event.repository.default_branch"] = "main"
        self.variables = {
            "GITHUB_SERVER_URL": folder.as_uri(),
            "GITHUB_REPOSITORY": "o/r",
            "RUNNER_TEMP": str(self.folder),
        }
        self.variables |= {"GITHUB_EVENT_NAME": "schedule", "GITHUB_REF": "refs/heads/main"}
        monkeypatch.chdir(self.folder)

    def step(self, name):
        function = {
            "check": inputs.check,
            "recall": history.recall,
            "run": night.measure_or_merge,
            "keep": history.keep,
        }
        step = next(step for step in ACTION["runs"]["steps"] if name in (step.get("id"), step.get("name")))
        if name not in function or ("if" in step and self.value(step["if"]) != "true"):
            return super().step(name)
        for key, text in (self.variables | step["env"]).items():
            self.monkeypatch.setenv(key, interpolate(text, self.value))
        outputs = {}
        self.monkeypatch.setattr(runner, "set_outputs", lambda **values: outputs.update(values))
        function[name]()
        for key, value in outputs.items():
            self.values[f"steps.{name}.outputs.{key}"] = str(value).lower() if isinstance(value, bool) else str(value)

    def night(self, run, state=None, attempt=1):
        """What it printed. The runner's disk is new each time."""
        result = matrix(state=state, residual=0)
        result.created = f"2024-12-{run:02}T03:00:0{attempt}+00:00"
        report.write(result, self.folder / "night")
        shutil.rmtree(self.folder / "bisect-vram/history", ignore_errors=True)
        self.values |= {"github.run_id": str(run), "github.run_attempt": str(attempt)}
        self.variables["GITHUB_RUN_ID"] = str(run)
        for name in STEPS:
            self.step(name)
        return self.capfd.readouterr().out

    def first_seen(self):
        site = json.loads((self.folder / "bisect-vram/history/findings.json").read_text())
        return [found["first_seen"][:10] for found in site["findings"]]

    def git(self, *words):
        return subprocess.run(["git", "-C", self.remote, *words], capture_output=True, text=True).stdout


@pytest.fixture
def nights(tmp_path, monkeypatch, capfd):
    return Nights(tmp_path, monkeypatch, capfd)


def test_an_expired_cache_loses_nothing(nights):
    assert "follows ." in nights.night(1, "new")
    nights.cache.clear()
    assert "follows 1." in nights.night(2) and nights.first_seen() == ["2024-12-01"]
    nights.cache.clear()
    assert "follows 1." in nights.night(2, attempt=2)
    nights.night(1, attempt=2)  # The re-run of an old night does not become the baseline.
    assert "follows 2." in nights.night(3) and nights.first_seen() == ["2024-12-01"]
    files = nights.git("ls-tree", "-r", "--name-only", BRANCH).split()
    assert "nightly/findings.json" in files and not any("logs/" in name for name in files)
    assert load(nights.folder / ".bisect-vram/nightly/baseline").matrix


def test_a_token_that_cannot_push_warns_and_the_branch_catches_up(nights):
    nights.night(1)
    hook = nights.remote / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert "contents: write" in nights.night(2, "new") and nights.first_seen() == ["2024-12-02"]
    hook.write_text('#!/bin/sh\nrm "$0"; exit 1\n')  # Once, as when another job has just pushed.
    printed = nights.night(3)
    assert "follows 2." in printed and "::warning" not in printed
    assert "2024-12-02" in nights.git("show", f"{BRANCH}:nightly/findings.json")


def test_a_branch_that_cannot_be_read_is_not_taken_for_no_history(nights):
    nights.night(1, "new")
    nights.remote.rename(nights.remote.with_name("down"))
    assert "follows 1." in nights.night(2) and nights.first_seen() == ["2024-12-01"]
    nights.cache.clear()
    with pytest.raises(Error, match="cannot be read") as caught:
        nights.night(3)
    assert caught.value.exit_code == 125


def test_only_its_own_branch_is_written_and_only_from_the_default_one(nights):
    nights.variables |= {"GITHUB_EVENT_NAME": "workflow_dispatch", "GITHUB_REF": "refs/heads/trial"}
    nights.night(1, "new")
    assert nights.first_seen() and nights.git("branch") == ""
    author = "-c", "user.name=a", "-c", "user.email=a@example.com"
    theirs = nights.git(
        *author, "commit-tree", nights.git("hash-object", "-wt", "tree", os.devnull).strip(), "-m", "Mine"
    )
    nights.git("branch", BRANCH, theirs.strip())
    with pytest.raises(Error, match="not made by bisect-vram"):
        nights.night(2)
    assert nights.git("rev-parse", BRANCH) == theirs


def test_without_a_branch_the_cache_keeps_the_history(tmp_path, monkeypatch, capfd):
    nights = Nights(tmp_path, monkeypatch, capfd, **{"history-branch": ""})
    nights.night(1, "new")
    assert "follows 1." in nights.night(2) and nights.first_seen() == ["2024-12-01"] and nights.git("branch") == ""
