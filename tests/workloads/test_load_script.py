import json
import subprocess
import sys

import pytest

from bisect_vram.support.errors import InputError
from bisect_vram.workloads.script import load_script


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, name="train.py", **others):
        for path, text in {name: content, **others}.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_script(name, ["--steps", "2"])

    return load


def notebook(*cells):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "import wandb"}, *code]})


def output(workload):
    return subprocess.run([sys.executable, workload.script], capture_output=True, check=True).stdout.decode()


def notes(workload):
    return " ".join(note.message for note in workload.notes)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import os, json", ""),
        ("import cv2, yaml\nfrom PIL import Image", "opencv-python-headless pillow pyyaml"),
        ("from transformers import BitsAndBytesConfig", "accelerate bitsandbytes transformers"),
        ("import transformers as t\nt.Trainer()", "accelerate transformers"),
        ("import transformers\nf(device_map='auto', load_in_8bit=False)", "accelerate transformers"),
        ("import trl\nf(optim='paged_adamw_32bit')", "accelerate bitsandbytes trl"),
        ("from diffusers import DiffusionPipeline as P\nP.load_lora_weights", "accelerate diffusers peft transformers"),
        ("class Trainer: pass\nTrainer()  # BitsAndBytesConfig", ""),
        ("def main():\n    import peft", "peft"),
        ("try:\n    import wandb\nexcept ImportError:\n    wandb = None", ""),
        ("try:\n    import peft\nexcept ImportError:\n    raise SystemExit('install it')", "peft"),
        ("if is_wandb_available():\n    import wandb\nif TYPE_CHECKING:\n    import pandas", ""),
        ("import importlib\nimportlib.import_module('timm')", "timm"),
    ],
)
def test_requirements_are_inferred(load, source, expected):
    workload = load(source)
    assert workload.requirements == workload.guessed == sorted(["torch", *expected.split()])


def test_only_well_known_distributions_are_installed_on_a_guess(load):
    workload = load("import my_private_lib, flash_attn")
    assert workload.requirements == ["torch"]
    assert "my_private_lib" in notes(workload) and "flash-attn" in notes(workload)


def test_siblings_are_followed_and_shadow_distributions(load, tmp_path):
    files = {
        "job/evaluate.py": "import timm, train",
        "job/kit/__init__.py": "from . import a",
        "job/kit/a.py": "import peft",
    }
    workload = load("import evaluate, kit, datasets", "job/train.py", **files, **{"job/datasets/rows.csv": ""})
    assert workload.requirements == ["datasets", "peft", "timm", "torch"]
    assert workload.data_folders == [str(tmp_path), str(tmp_path / "job")]
    assert (workload.folder, workload.user_args) == (str(tmp_path / "job"), ["--steps", "2"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_inline_metadata_is_taken_as_it_is_in_any_encoding(load, encoding):
    source = (
        '# /// script\r\n# requires-python = ">=3.9"\r\n# dependencies = [\r\n#   "peft==0.13.2",\r\n# ]\r\n# ///\r\n'
    )
    workload = load(f"{source}def unused(): import timm\r\nprint(ascii('é'))\r\n".encode(encoding))
    assert (workload.requirements, workload.guessed) == (["peft==0.13.2", "torch"], ["torch"])
    assert workload.requires_python == ">=3.9"
    assert output(workload) == "'\\xe9'\n"


def test_a_module_is_read_like_a_script(load):
    load("", "kit/__init__.py", **{"kit/__main__.py": "from .model import x", "kit/model.py": "import peft"})
    workload = load_script("-m kit", [])
    assert (workload.module, workload.script, workload.requirements) == ("kit", None, ["peft", "torch"])
    assert load_script("-m trl.scripts.sft", []).requirements == ["torch", "trl"]


def test_a_notebook_runs_without_its_shell_lines(load, tmp_path):
    workload = load(
        notebook(
            "!pip install -q -U 'peft==0.13.2' \\\n   rare-lib --index-url https://example.com > /dev/null\n!touch ran",
            "%%capture\n%pip install peft git+https://github.com/huggingface/trl.git -r more.txt",
            "%%bash\ntouch ran",
            "%%writefile helper.py\nimport os\nNAME = os.environ['NAME']",
            "%env NAME=it's\n%matplotlib inline\nimport helper\nhelper?\nfiles = !ls",
            "from __future__ import annotations\nif True:\n    !echo don't\n    %time left = (7\\\n % 4)",
            "%%time\ntext = '''\n!kept\n'''\ndisplay(helper.NAME, left, text.strip())",
        ),
        "Train.ipynb",
        **{"more.txt": "timm==1.0.11"},
    )
    assert sorted(workload.requirements) == ["peft==0.13.2", "rare-lib", "timm==1.0.11", "torch", "trl"]
    assert output(workload) == "it's 3 !kept\n"
    assert not (tmp_path / "ran").exists() and "!touch ran" in notes(workload)
    assert "helper" not in notes(workload)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.py", "x = 1\nprint 'old'", "a.py, line 2, is not valid Python"),
        ("a.py", b"\x80\x02\0\0\0\x01\0\x05\x07\0\0\0", "not a text file|not valid Python"),
        ("a.py", "# /// script\n# dependencies = []", "not closed"),
        ("a.py", "# /// script\n# dependencies = [\n# ///", "not valid TOML"),
        ("a.py", '# /// script\n# dependencies = ["--index-url=x"]\n# ///', "not a requirement"),
        ("a.ipynb", "<html>", "not a notebook"),
        ("a.ipynb", notebook("x = 1", "def f(:"), "code cell 2, line 1"),
    ],
)
def test_a_broken_script_gets_one_message(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


@pytest.mark.parametrize(("reference", "message"), [("gone.py", "does not exist"), ("-m a;b", "not a module name")])
def test_a_bad_reference_gets_one_message(reference, message):
    with pytest.raises(InputError, match=message):
        load_script(reference, [])
