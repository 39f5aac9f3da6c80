"""What is read from a command line before it runs."""

from pathlib import Path

import pytest

from bisect_vram import InputError, workloads
from bisect_vram.commands.matrix import file

FILES = {
    "train.py": "import peft",
    "src/lib/__init__.py": "",
    "src/lib/main.py": "import timm",
    "zero.yaml": "distributed_type: DEEPSPEED\n# num_processes: 7\nnum_processes: 4",
    "sft.yaml": "use_peft: true\nload_in_4bit: true\nuse_liger_kernel: false",
    "jobs/run.sh": '# it\'s a job\nN=${GPUS:-3}\ncd "$(dirname "$0")/.."\ntorchrun \\\n --nproc-per-node=$N "$@"',
    "tests/test_a.py": "import einops\ndef test_a(): pass",
    "tests/conftest.py": "import scipy",
    "test_called.py": "def test_a(): pass\ntest_a()",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("line", "needs", "cards"),
    [
        ("A=1 time torchrun --nproc_per_node 2 train.py --num_processes 9 2>&1 | tee log", "peft", 2),
        ("accelerate launch --config_file zero.yaml train.py", "accelerate deepspeed peft", 4),
        ("accelerate launch --config_file=zero.yaml --num_processes=2 train.py", "accelerate deepspeed peft", 2),
        ("CUDA_VISIBLE_DEVICES=0,1,5 accelerate launch train.py", "accelerate peft", 3),
        ("deepspeed --include localhost:0,1 train.py", "deepspeed peft", 2),
        ("trl sft --config sft.yaml --num_processes 2", "accelerate bitsandbytes peft trl", 2),
        ("PYTHONPATH=src python -m lib.main && echo train.py", "timm", 1),
        ("cd src; python -m torch.distributed.run --nproc_per_node=2 -m lib.main", "timm", 2),
        ("bash jobs/run.sh train.py", "peft", 3),
        ("pytest tests -m slow", "einops pytest scipy", 1),
        ("sh -c \"python -c 'import timm'\"", "timm", 1),
    ],
)
def test_requirements_and_cards(line, needs, cards):
    workload = workloads.load(f"--command {line}")
    assert (set(workload.requirements), workload.processes) == ({"torch", *needs.split()}, cards)
    assert workload.command == line and not workload.unmet


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (" ", "empty"),
        ("python 'train.py", "shell cannot read"),
        ("python -I train.py", "cannot be measured"),
        ("pip install -U peft && python train.py", "would change the environment"),
        ("torchrun --nnodes 2 train.py", "one machine"),
    ],
)
def test_refusals(line, message):
    with pytest.raises(InputError, match=message):
        workloads.load(f"--command {line}")


def test_other_forms():
    assert workloads.load("tests/test_a.py").command == "pytest tests/test_a.py -pno:cacheprovider"
    assert workloads.load("tests/test_a.py::test_a[x y]").command.startswith("pytest 'tests/test_a.py::test_a[x y]'")
    assert workloads.load("test_called.py").command is None
    assert "peft" in workloads.load("jobs/run.sh", ["train.py"]).requirements
    Path("repro.toml").write_text('command = "torchrun --nproc_per_node=2 train.py"')
    assert (workloads.load(".").processes, workloads.load(".").requirements) == (2, ["peft", "torch"])
    Path("jobs/matrix.toml").write_text('repros = [{ command = "python ../train.py" }]')
    spec = file.read("jobs/matrix.toml")
    assert "peft" in workloads.load(spec.blocks[0].repros[0].text, cwd=spec.folder).requirements
