"""Whole searches: real uv, CUDA torch on the virtual GPU, and small packages on a loopback index."""

import json
import os
import subprocess
import sys

import pytest
from msgspec.structs import replace
from support.devices import Recorded
from support.versions import LocalIndex

import bisect_vram
from bisect_vram import devices
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.repros import load_repro
from bisect_vram.experiment.trial import Trial
from bisect_vram.runs.fork import pool
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import MIB

pytestmark = pytest.mark.slow

SCRIPT = """\
# /// script
# dependencies = ["torch==2.4.0", "bvtest-core"]
# ///
import bvtest_core
bvtest_core.train()
"""
CORE = """\
import torch
kept = []
def train():
    weights = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    {}
"""


@pytest.fixture
def index(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(SCRIPT)
    with LocalIndex() as index:
        yield index.use(monkeypatch, extra=True)


def test_a_leak_between_equal_ends(index, tmp_path):
    leak, crash = "kept.append(weights)", "raise ValueError('broken release')"
    for version, line in (("1.0", ""), ("1.1", leak), ("1.2", crash), ("1.3", "")):
        index.add("bvtest-core", version, {"bvtest_core.py": CORE.format(line)}, yanked=version == "1.1")
    command = [
        sys.executable,
        "-m",
        "bisect_vram",
        "run",
        "--package",
        "bvtest-core",
        "1.0..1.3",
        "--repro",
        "train.py",
    ]
    command += ["--device", "virtual", "--no-explain", "--out", "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "virtual" in done.stdout and "64.0 MiB" in done.stdout
    result = json.loads((tmp_path / "out/result.json").read_text())
    keys = ("metric", "direction", "before", "after", "before_bytes", "after_bytes", "untested", "confirmed")
    assert [tuple(change[key] for key in keys) for change in result["changes"]] == [
        ("residual", "regression", "1.0", "1.1", 0, 64 * MIB, [], True),
        ("residual", "fix", "1.1", "1.3", 64 * MIB, 0, ["1.2"], True),
    ]
    points = {point["label"]: point for point in result["points"]}
    assert points["1.1"]["yanked"] and points["1.1"]["packages"]["torch"] == "2.4.0"
    assert not any(point["moved"] for point in points.values()) and result["counts"]["controls"] == 0
    assert "broken release" in points["1.2"]["reason"]
    assert "broken release" in (tmp_path / "out" / points["1.2"]["log"]).read_text()
    assert (tmp_path / "out/report.html").stat().st_size > 0

    index.close()
    again = json.loads(subprocess.run([*command, "--json"], capture_output=True, check=True).stdout)
    assert again["changes"] == result["changes"]
    assert again["counts"]["cached"] == again["counts"]["measurements"] == result["counts"]["measurements"]


def test_no_shortcut_changes_a_byte(torch_env, tmp_path, monkeypatch):
    """Against the script run alone, with a setting that only works if it is made before torch is imported."""
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys\n"
        "assert 'torch' not in sys.modules\n"
        "os.environ['PYTORCH_CUDA_ALLOC_CONF'] = 'roundup_power2_divisions:2'\n"
        "import torch\n"
        "model = torch.nn.Sequential(*(torch.nn.Linear(700, 700) for _ in range(4))).cuda()\n"
        "optimizer = torch.optim.AdamW(model.parameters())\n"
        "model(torch.ones(300, 700, device='cuda')).sum().backward()\n"
        "optimizer.step()\n"
        "assert torch.cuda.memory_snapshot() and model[0].weight.nbytes < 2 << 20\n"
        "before = torch.cuda.memory_allocated(); odd = torch.empty(5 << 20, dtype=torch.uint8, device='cuda')\n"
        "assert torch.cuda.memory_allocated() - before >= 6 << 20\n"
        "print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())\n"
    )
    site_packages = list(torch_env.glob("lib/*/site-packages"))
    with devices.choose("virtual", None, Progress()).lease(site_packages, 1, Progress()) as lease:
        variables = {**os.environ, **lease.variables, "PYTHONDONTWRITEBYTECODE": "1"}
        alone = subprocess.run([torch_env / "bin/python", script], env=variables, capture_output=True, check=True)
    monkeypatch.chdir(tmp_path)
    options = bisect_vram.Options(device="virtual", explain=False)
    for _ in ("filling the bytecode cache", "using it"):
        metrics = bisect_vram.measure(script, env=torch_env, options=options).points[0].metrics
        assert [metrics["peak"], metrics["reserved"]] == [int(word) for word in alone.stdout.split()]


@pytest.mark.parametrize(
    ("first_line", "forked", "peak"),
    [("", True, 5), ("os.environ['PYTORCH_CUDA_ALLOC_CONF'] = 'roundup_power2_divisions:2'", False, 6)],
)
def test_torch_is_imported_ahead_only_where_that_changes_nothing(index, tmp_path, first_line, forked, peak):
    """The optimizer imports torch._dynamo once the device is in use, and that import holds it in a cycle."""
    script = SCRIPT.replace("import bvtest_core", f"import os, sys\n{first_line}\nassert 'torch' not in sys.modules\n")
    script = script.replace(
        "bvtest_core.train()", "import bvtest_core\nassert bvtest_core.__file__.startswith(sys.prefix)"
    )
    script += "def train(torch): torch.optim.SGD([torch.empty(5 << 18, device='cuda')], lr=1)\n"
    (tmp_path / "train.py").write_text(script + "import torch\ntrain(torch)\n")
    for version in ("1.0", "1.1"):
        index.add("bvtest-core", version)
    options = bisect_vram.Options(device="virtual", explain=False, jobs=1)
    progress = Recorded()
    points = bisect_vram.run("bvtest-core", "1.0,1.1", "train.py", options=options, progress=progress).points
    restarts = [line for line in progress.said if "starting again" in line]
    assert ["sets a variable" in line for line in restarts] == ([] if forked else [True])
    assert [(point.forked, point.metrics["peak"]) for point in points] == [(forked, peak * MIB)] * 2
    assert points[0].metrics == points[1].metrics
    if forked:
        options = bisect_vram.Options(device="virtual", explain=False, with_=["bvtest-core==1.0"], fresh=True)
        [cold] = bisect_vram.measure("train.py", options=options).points
        assert (cold.forked, cold.metrics) == (False, points[0].metrics)


@pytest.mark.parametrize(("room", "imports_of_core"), [(8, 2), (2, 4)])
def test_torch_is_shared_between_environments_and_libraries_within_one(
    index, tmp_path, monkeypatch, room, imports_of_core
):
    monkeypatch.setattr(pool, "_MOST_SERVERS", room)
    core = """\
import os, sys, torch
prefix, this_import = sys.prefix, os.urandom(8).hex()
def train():
    assert prefix == sys.prefix and __file__.startswith(prefix)
    print({}, id(torch), this_import)
"""
    for version in ("1.0", "1.1"):
        index.add("bvtest-core", version, {"bvtest_core.py": core.format(version)})
    experiment = Experiment(bisect_vram.Options(device="virtual", jobs=1, fresh=True))
    workload = replace(load_repro("train.py", experiment.options), shared_imports="import bvtest_core")
    locks = [experiment.resolve(workload, [experiment.candidate("bvtest-core", version)]) for version in ("1.0", "1.1")]
    with experiment:
        points = experiment.measure(
            [Trial(replace(workload, args=[turn]), lock, "") for turn in "ab" for lock in locks]
        )
    versions, torches, cores = zip(
        *(experiment.logs[point.log].read_text().split()[-3:] for point in points), strict=True
    )
    assert versions == ("1.0", "1.1") * 2
    assert (len(set(torches)), len(set(cores))) == (1, imports_of_core)


def test_later_runs_share_what_the_first_imported_before_it_used_the_device(index, tmp_path):
    """The newest runs first, and the middle one last. That one imports less in time, and so starts again."""
    shared = "import sys; print('shared', 'mpmath' in sys.modules)\nimport torch\n"
    early = (
        "import torch._dynamo\nkept = []\ndef train(): torch.optim.SGD([torch.empty(5 << 18, device='cuda')], lr=1)\n"
    )
    for version in ("1.0", "1.1", "1.2"):
        code = early.replace("import torch._dynamo", "") if version == "1.1" else early
        index.add("bvtest-core", version, {"bvtest_core.py": shared + code})
    options, progress = bisect_vram.Options(device="virtual", explain=False, jobs=1, out=tmp_path / "out"), Recorded()
    result = bisect_vram.run(
        "bvtest-core", "1.0..1.2", "train.py", metrics=["peak"], options=options, progress=progress
    )
    logs = [(tmp_path / "out" / point.log).read_text().split() for point in result.points]
    assert [(point.forked, log[1]) for point, log in zip(result.points, logs, strict=True)] == [
        (True, "True"),
        (True, "False"),
        (True, "False"),
    ]
    assert [line.partition(":")[0] for line in progress.said if "starting again" in line] == ["bvtest-core 1.1"]
    assert {point.metrics["peak"] for point in result.points} == {5 * MIB}


def test_what_is_held_at_the_last_line_is_judged_when_nothing_else_moves(index, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT.replace("bvtest_core.train()", "reference = bvtest_core.train()"))
    for version, line in (("1.0", "return [weights, weights.clone()]"), ("1.1", "weights.clone(); return [weights]")):
        index.add("bvtest-core", version, {"bvtest_core.py": CORE.format(line)})
    result = bisect_vram.run("bvtest-core", "1.0..1.1", "train.py", options=bisect_vram.Options(device="virtual"))
    [change] = result.changes
    assert (change.metric, change.before_bytes, change.after_bytes) == ("allocated@end", 128 * MIB, 64 * MIB)
    assert change.cause.summary == "In 1.0, `reference` (train.py:5) holds 64.0 MiB more at the script's last line."
