"""The action and the workflow: linted, and with the action's own steps run."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import uv
import yaml
from support.action import ACTION, ROOT, RunTable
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
    runner = RunTable(tmp_path, merge="true", token="mock-token", **{"open-issues": "true"})
    assert runner.step("check") == 0
    for number in (1, 2):
        save(matrix(shard=number), tmp_path / f".bisect-vram/nightly/shards/shard-{number}")
    runner.values["steps.upload.outputs.artifact-url"] = "https://example.com/artifact"
    with MockGitHub() as github:
        subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "o/r"], check=True)
        runner.variables = github.variables | {"GITHUB_SERVER_URL": tmp_path.as_uri(), "GITHUB_REF": "refs/heads/main"}
        runner.variables["GITHUB_EVENT_NAME"] = "schedule"
        assert [runner.step(name) for name in ("run", "keep", "issues", "verdict")] == [0, 0, 0, 1]
    assert "lib 1.0 → 1.1" in Path(runner.values["steps.keep.outputs.folder"], "index.html").read_text()
    assert (tmp_path / "o/r/refs/heads/bisect-vram-history").exists()
    assert runner.values["steps.run.outputs.whole"] == "true"
    assert (tmp_path / ".bisect-vram/nightly/baseline/bisections/0a1b2c/issue.md").exists()
    assert ["https://example.com/artifact" in issue["body"] for issue in github.issues] == [True]
    assert (tmp_path / "summary").read_text().count("has 1 new regression") == 1


@pytest.mark.parametrize(("shard", "code"), [(1, 1), (2, 125)])
def test_a_night_with_a_lost_shard_is_no_baseline(tmp_path, shard, code):
    save(matrix(shard=shard), tmp_path / ".bisect-vram/nightly/shards")
    runner = RunTable(tmp_path, merge="true")
    assert [runner.step(name) for name in ("run", "verdict")] == [0, code]
    assert runner.values["steps.run.outputs.whole"] == "false"


def test_inputs_reach_the_command_as_words(tmp_path):
    save(matrix(state=None), tmp_path / ".bisect-vram/nightly/baseline")
    program = 'printf "%s\\n" "$@" > words; mkdir bisect-vram/report; touch bisect-vram/report/result.json; exit 1'
    runner = RunTable(tmp_path, program, matrix="-$(touch x) a.toml", shard="2/4", arguments="--with\na >= 1; b\n")
    assert [runner.step(name) for name in ("run", "verdict")] == [0, 0]
    assert (tmp_path / "words").read_text().splitlines() == [
        *("matrix", "./-$(touch x) a.toml", "--device=auto", "--shard=2/4", "--baseline=.bisect-vram/nightly/baseline"),
        *("--with", "a >= 1; b", f"--out={runner.out}"),
    ]


def test_a_re_run_is_compared_with_the_baseline_of_its_first_attempt(tmp_path):
    """Against its own first result, the regression would be "still open", and the re-run would pass."""
    save(matrix(state=None), tmp_path / "night")
    program = (
        "cat .bisect-vram/*/baseline/run; cp -r night/. bisect-vram/report; echo night $RUN > bisect-vram/report/run"
    )
    runner = RunTable(tmp_path, program)
    for run, attempt, compared_with in [(1, 1, []), (1, 2, []), (2, 1, ["1"]), (2, 2, ["1"]), (3, 1, ["2"])]:
        runner.values |= {"github.run_id": str(run), "github.run_attempt": str(attempt)}
        runner.log, runner.variables = "", {"RUN": str(run)}
        for name in ("check", "Restore the baseline", "Keep that baseline for a re-run", "run", "Save the baseline"):
            assert not runner.step(name)
        assert re.findall(r"night (\d)", runner.log) == compared_with


@pytest.mark.parametrize(
    ("inputs", "label"),
    [
        ({"shard": "1/2"}, "bisect-vram.a.shard-1-of-2"),
        ({"mode": "pull-request"}, "bisect-vram.a.pull-request"),
        ({"mode": "pull-request", "merge": "true"}, None),
        ({"mode": "night"}, None),
        ({"name": "../a"}, None),
    ],
)
def test_inputs_are_checked_and_name_the_artifact(tmp_path, inputs, label):
    runner = RunTable(tmp_path, **{"name": "a"} | inputs)
    runner.variables = {"GITHUB_EVENT_NAME": "pull_request"}
    assert (runner.step("check"), runner.values["steps.check.outputs.label"]) == ((0, label) if label else (2, ""))
    assert ("::error::" in runner.log) == (label is None)


def test_uv_supplies_python_and_does_not_look_in_the_checkout(tmp_path):
    """actions/setup-python has builds for Ubuntu alone."""
    [setup] = (step for step in ACTION["runs"]["steps"] if "/setup-" in step.get("uses", ""))
    assert setup["uses"].startswith("astral-sh/setup-uv@") and setup["env"]["UV_NO_MODIFY_PATH"]
    assert setup["with"]["working-directory"] == "${{ runner.temp }}"

    (tmp_path / "temp").mkdir()
    runner = RunTable(tmp_path / "work", **{"python-version": f"3.{sys.version_info.minor}"})
    (runner.folder / "uv.toml").write_text("a fork's settings, which uv could not read")
    runner.values["steps.uv.outputs.uv-path"] = uv.find_uv_bin()
    # A wheel stands in for the Action's folder, so that nothing is downloaded.
    with zipfile.ZipFile(wheel := tmp_path / "tool-1-py3-none-any.whl", "w") as archive:
        for name, text in (
            ("METADATA", "Metadata-Version: 2.1\nName: tool\nVersion: 1"),
            ("WHEEL", "Wheel-Version: 1.0"),
            ("RECORD", ""),
        ):
            archive.writestr(f"tool-1.dist-info/{name}", text)
        archive.writestr("tool.py", "")
    runner.variables = {"GITHUB_ACTION_PATH": str(wheel), "RUNNER_TEMP": str(tmp_path / "temp"), "UV_OFFLINE": "1"}
    runner.variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    assert runner.step("install") == 0
    subprocess.run([tmp_path / "temp/bisect-vram/bin/python", "-c", "import tool"], env={}, check=True)
