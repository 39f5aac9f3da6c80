"""The shapes in which setup files state a version. ``test_each_side_forms.py`` has what ``compare`` then does."""

import pytest

from bisect_vram.envfiles import mentions

GIT = "git+https://example.invalid/us/peft.git@v1"
CASES = [
    ("a.toml", '[tool.poetry.group.a.dependencies]\npeft = "^0.12.1"', "peft==0.12.*,>=0.12.1"),
    ("a.toml", '[tool.poetry.group.a.dependencies]\npeft = { version = "1.2", extras = ["a"] }', "peft==1.2"),
    ("a.toml", '[tool.poetry.dependencies]\npeft = [{ version = "1.2", python = "<3.9" }]', "?peft"),
    ("a.toml", '[tool.pdm.resolution.overrides]\npeft = "1.2"', "peft==1.2"),
    ("a.toml", '[tool.pixi.feature.gpu.dependencies]\npytorch = "2.4"', "torch==2.4.*"),
    ("a.toml", '[tool.pixi.pypi-dependencies]\npeft = ">=1, <2"', "peft<2,>=1"),
    ("pixi.toml", '[target.linux-64.dependencies]\npeft = "1.2.*"', "peft==1.2.*"),
    ("hatch.toml", "[envs.a]\nextra-dependencies = [\"peft[a] == 1.2; os_name == 'nt'\"]", 'peft==1.2;os_name=="nt"'),
    ("hatch.toml", '[envs.a]\npython = "3.10"', "python==3.10.*"),
    ("Pipfile", '[train]\npeft = "==1.2"', "peft==1.2"),
    ("Pipfile", '[packages]\npeft = { git = "https://example.invalid/us/peft.git", ref = "v1" }', f"peft@{GIT}"),
    ("Dockerfile", "FROM --platform=linux/amd64 pytorch/pytorch:2.4.0-cuda12.1-runtime AS a", "torch==2.4.0 ?torch"),
    ("Dockerfile", "ARG BASE=python:3.10-slim\nFROM $BASE", "python==3.10.*"),
    ("Dockerfile", 'RUN ["pip", "install", "peft>=1.2,<2"]', "peft<2,>=1.2"),
    ("Dockerfile", "RUN pip install \\\n  # why\n  peft==1.2 -i https://example.invalid/a/trl", "peft==1.2"),
    ("Dockerfile", 'ENV WANTED="peft==1.2 trl==1.3"\nRUN pip install $WANTED', "peft==1.2 trl==1.3"),
    ("Dockerfile", "RUN apt-get install -y python3=3.10 && conda install -y pytorch=2.4", "torch==2.4.*"),
    ("a.sh", f"uv pip install {GIT}", f"peft@{GIT}"),
    ("a.sh", f"python -m pip install 'peft @ {GIT}'", f"peft@{GIT}"),
    ("a.sh", 'pip install "peft==${V:-1.2}" trl==$UNSET', "peft==1.2 ?trl"),
    ("a.sh", "uv run --with peft==1.2 train.py trl=3", "peft==1.2"),
    ("Makefile", "V ?= 1.2\nsetup:\n\t$(PIP) install peft==$(V)", "peft==1.2"),
    ("compose.yaml", "services:\n  a:\n    build: {args: {PEFT_VERSION: 0.10}}", "peft==0.10"),
    ("compose.yaml", "services:\n  a:\n    image: huggingface/transformers-gpu:4", "?transformers"),
    ("cog.yaml", "build:\n  python_packages:\n  - torch==2.4.0", "torch==2.4.0"),
    ("tox.ini", "[testenv]\ndeps =\n    py311: peft==1.2", "peft==1.2"),
    ("config.yaml", "peft: 1.2\ntransformers_version: 4.46.1\nabout: needs peft>=1.2", ""),
]


@pytest.mark.parametrize("file, text, expected", CASES)
def test_a_version_is_read_or_known_to_be_unreadable(file, text, expected):
    found = [each for each in mentions.read(file, text) if each.line != each.name]
    assert " ".join(each.line.replace(" ", "") if each.readable else f"?{each.name}" for each in found) == expected
