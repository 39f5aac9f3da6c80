"""The action and the workflow: linted, and with the action's own shell steps run."""

import shutil
import subprocess

import pytest
import yaml
from support.action import ACTION, ROOT, Runner
from support.report import MockGitHub, matrix, save


def test_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    # actionlint does not look inside an action, so its steps are also given to it as a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"], "outputs": outputs}
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (tmp_path / ".github/workflows/steps.yml").write_text(yaml.safe_dump(workflow))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_merging_carries_the_baseline_opens_the_issue_and_fails(tmp_path):
    for number in (1, 2):
        save(matrix(shard=number), tmp_path / f".bisect-vram/nightly/shards/shard-{number}")
    runner = Runner(tmp_path, merge="true", token="mock-token", **{"open-issues": "true"})
    runner.values["steps.upload.outputs.artifact-url"] = "https://example.com/artifact"
    with MockGitHub() as github:
        runner.variables = github.variables
        assert [runner.step(name) for name in ("run", "issues", "verdict")] == [0, 0, 1]
    assert runner.values["steps.run.outputs.whole"] == "true"
    assert (tmp_path / ".bisect-vram/nightly/baseline/bisections/0a1b2c/issue.md").exists()
    assert ["https://example.com/artifact" in issue["body"] for issue in github.issues] == [True]
    assert (tmp_path / "summary").read_text().count("has 1 new regression") == 1


@pytest.mark.parametrize(("shard", "code"), [(1, 1), (2, 125)])
def test_a_night_with_a_lost_shard_is_no_baseline(tmp_path, shard, code):
    save(matrix(shard=shard), tmp_path / ".bisect-vram/nightly/shards")
    runner = Runner(tmp_path, merge="true")
    assert [runner.step(name) for name in ("run", "verdict")] == [0, code]
    assert runner.values["steps.run.outputs.whole"] == "false"


def test_inputs_reach_the_command_as_words(tmp_path):
    save(matrix(state=None), tmp_path / ".bisect-vram/nightly/baseline")
    program = 'printf "%s\\n" "$@" > words; mkdir report; touch report/result.json; exit 1'
    runner = Runner(tmp_path, program, matrix="-$(touch x) a.toml", shard="2/4", arguments="--with\na >= 1; b\n")
    assert [runner.step(name) for name in ("run", "verdict")] == [0, 0]
    assert (tmp_path / "words").read_text().splitlines() == [
        *("matrix", "./-$(touch x) a.toml", "--device=auto", "--shard=2/4", "--baseline=.bisect-vram/nightly/baseline"),
        *("--with", "a >= 1; b", f"--out={runner.out}"),
    ]


@pytest.mark.parametrize(
    ("mode", "label"), [("matrix", "bisect-vram.a"), ("pull-request", "bisect-vram.a.pull-request")]
)
def test_only_our_own_steps_get_our_python(tmp_path, mode, label):
    [setup] = (step for step in ACTION["runs"]["steps"] if step.get("id") == "python")
    assert setup["with"]["update-environment"] is False
    runner = Runner(tmp_path, mode=mode, name="a")
    # One program stands in for Python, pip and the installed tool.
    for name in ("my python/bin/python", "bisect-vram/bin/pip", "bisect-vram/bin/bisect-vram"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"\n')
        (tmp_path / name).chmod(0o755)
    runner.values["steps.python.outputs.python-path"] = str(tmp_path / "my python/bin/python")
    runner.variables = {"LD_LIBRARY_PATH": "/theirs", "GITHUB_EVENT_NAME": "pull_request"}
    assert [runner.step(name) for name in ("check", "install")] == [0, 0]
    assert runner.values["steps.install.outputs.label"] == label
    later = subprocess.run([tmp_path / "bisect-vram/run"], env={}, capture_output=True, text=True)
    assert later.stdout == f"{tmp_path}/my python/lib:/theirs\n"
