"""Command lines, shell scripts and pytest tests as repros, in real processes."""

import shlex
import socket
import sys
from pathlib import Path

import pluggy
import pytest

import bisect_vram
from bisect_vram.search.work import shortfall
from bisect_vram.support.sizes import MIB

SECRET = "s3cr3tV4lue0123456789"
TRAIN = """\
import os, sys, torch, helper
helper.kept = torch.empty(8 << 20, dtype=torch.uint8, device=f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
torch.empty(int(sys.argv[1]) << 20, dtype=torch.uint8, device=helper.kept.device)
"""
TESTS = """\
import pytest
def test_one(): pass
def test_two(): pass
def test_skipped(): pytest.skip("too old")
def test_broken(): assert 1 == 2, "not equal"
"""


def measure(*repro, env, command=None, **options):
    options = bisect_vram.Options(**{"device": "virtual", "explain": False, **options})
    return bisect_vram.measure(repro, command=command, env=env, options=options)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/helper.py").touch()
    Path("train.py").write_text(TRAIN)


def test_the_line_runs_as_typed_and_is_repeated_without_its_secrets(bench):
    bench.write("import helper\nprint('got', os.environ['MODE'], sys.argv[1:], tiny.__version__)")
    Path("lib").mkdir()
    Path("lib/helper.py").touch()
    line = f"MY_TOKEN={SECRET} MODE='a b' PYTHONPATH=lib python3 train.py \"x y\" --hub_token {SECRET}2 | tr g G"
    process = bench.start("measure", "--command", line, "--with=tiny==1.1")
    _, result, errors = bench.finish(process)
    assert result["points"][0]["status"] == "ok" and "Got a b ['x y'" in errors and bench.tally == ["1.1"]
    shown = line.replace(SECRET + "2", "<redacted>").replace(SECRET, "<redacted>")
    assert result["repros"][0]["command"] == shown and result["command"][1:4] == ["measure", "--command", shown]
    assert not [path for path in bench.folder.glob("out-0/**/*.*") if SECRET[:8].encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("python -c 'raise KeyError(7)' | cat", "KeyError: 7"),
        ("python -c 'import absent' || python - <<< 'raise KeyError(8)'", "KeyError: 8"),
        ("python -c pass && exit 3", "ended with status 3"),
        ("python -c pass && no-such-program", "no-such-program: command not found"),
        ("true", "ran no Python"),
        (f"{shlex.quote(sys._base_executable)} train.py", "not the Python of the environment under test"),
    ],
)
def test_failures(line, reason):
    [point] = measure(command=line, env=sys.prefix).points
    assert point.status == "failed" and reason in point.reason


def test_a_skipped_test_is_no_saving_and_a_failed_one_voids_no_other():
    Path("test_it.py").write_text(TESTS)
    repros = ["test_it.py", "test_it.py::test_skipped", "test_it.py::test_one", "--command pytest -k 'not broken'"]
    whole, skipped, one, two = (measure(repro, env=sys.prefix).points[0] for repro in repros)
    assert (whole.status, skipped.status, one.status, two.status) == ("ok", "failed", "ok", "ok")
    [broken] = [test for test in whole.tests if test.is_broken]
    assert broken.id == "test_it.py::test_broken" and "not equal" in broken.reason and "too old" in skipped.reason
    assert shortfall(one.work, two.work) == "test_it.py::test_two was skipped or deselected"
    assert shortfall(two.work, one.work) is None


def test_a_folder_that_hides_an_installed_package_is_noted():
    Path("src/pluggy.py").touch()
    [point] = measure(command="PYTHONPATH=src python -c 'import pluggy'", env=sys.prefix).points
    assert [note.message.split()[0] for note in point.notes if note.kind == "shadowed"] == ["pluggy"]


@pytest.mark.slow
def test_steps_end_the_whole_command(torch_env):
    script = "import torch\np = torch.ones(9, device='cuda', requires_grad=True)\no = torch.optim.SGD([p], lr=1)\n"
    Path("train.py").write_text(script + "while True: p.sum().backward(); o.step()")
    [point] = measure(command="python train.py && python -c 1/0 && cat model.pt", env=torch_env, steps=2).points
    assert (point.status, point.work.steps, point.work.errors) == ("ok", 2, [])


def test_a_shell_script_saved_on_windows():
    Path("run.sh").write_bytes(b"\xef\xbb\xbf#!/bin/bash\r\nset -e\r\npython -c \\\r\n  \"raise KeyError('$0')\"\r\n")
    assert "KeyError: 'run.sh'" in measure("run.sh", env=sys.prefix).points[0].reason


def test_check_min_version_is_skipped_with_a_note():
    for package in ("transformers", "diffusers"):
        Path(package).mkdir()
        Path(package, "utils.py").write_text("def check_min_version(v):\n    if v == '9': raise ImportError(v)")
    lines = ["import transformers.utils as t", "from diffusers.utils import check_min_version"]
    Path("example.py").write_text("\n".join([*lines, "t.check_min_version('1')", "check_min_version('9')"]))
    [point] = measure("example.py", env=sys.prefix).points
    [note] = [note.message for note in point.notes if note.kind == "min-version"]
    assert point.status == "ok" and "diffusers 9" in note


@pytest.mark.slow
def test_ranks_are_measured_and_their_launcher_is_not_while_its_port_is_taken(torch_env):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        launcher = f"torchrun --nproc_per_node 2 --master_port {taken.getsockname()[1]}"
        line = f"python -c 'import absent'; CUDA_VISIBLE_DEVICES=2,3 PYTHONPATH=src {launcher} train.py 100"
        [point] = measure(command=line, env=torch_env).points
    assert [(rank["peak"], rank["residual"]) for rank in point.ranks] == [(108 * MIB, 8 * MIB)] * 2
    assert "absent" in point.work.errors[0].error and point.work.functions[0].file == "train.py"


@pytest.mark.slow
def test_a_test_that_runs_out_of_memory_behind_a_pipe_is_explained(torch_env, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # With -v, pytest asks for metadata that is not linked here.
    Path("test_big.py").write_text("import torch\ndef test_big():\n    torch.empty(1 << 40, device='cuda')\n")
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"):
        Path("src", name).symlink_to(Path(pluggy.__file__).parents[1] / name)
    result = measure(command="PYTHONPATH=src python -m pytest -q test_big.py | tail -1", env=torch_env, explain=True)
    assert result.points[0].status == "oom" and "test_big.py::test_big" in result.points[0].reason
    assert "test_big.py" in repr(result.cause)


@pytest.mark.slow
def test_our_launcher_keeps_the_configuration_of_a_repro(hf_env):
    config = "compute_environment: LOCAL_MACHINE\ndistributed_type: FSDP\nnum_processes: 2\nuse_cpu: false\n"
    Path("fsdp.yaml").write_text(config + "fsdp_config: {fsdp_sharding_strategy: FULL_SHARD}")
    Path("train.py").write_text(
        "from os import getenv as e\nassert e('ACCELERATE_USE_FSDP') + e('WORLD_SIZE') == 'true2'"
    )
    Path("repro.toml").write_text(
        'script = "train.py"\nlauncher = "accelerate"\nlauncher_args = ["--config_file", "{repro}/fsdp.yaml"]'
    )
    assert measure(".", env=hf_env).points[0].status == "ok"
