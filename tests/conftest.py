"""Real environments for tests, and a cache that is not the user's."""

import compileall
import os
import signal
from pathlib import Path

import pytest
from support.bench import bench  # noqa: F401
from support.caches import SHARED
from support.stated import stated  # noqa: F401

from bisect_vram.support import cache, freshness, index_settings, shipped, uv

TORCH = ["torch==2.4.0", "numpy<2", "setuptools"]
HUGGING_FACE = [*TORCH, "torchvision==0.19.0", "transformers==4.46.3", "bitsandbytes==0.44.1"]
HUGGING_FACE += ["peft", "accelerate", "trl", "diffusers"]
AS_OF = "2024-11-20T00:00:00Z"


def pytest_configure(config):
    os.environ["BISECT_VRAM_CACHE"] = SHARED
    # As pip does when it installs. Where Python may write no bytecode, each command under test would compile it all.
    compileall.compile_dir(shipped.PACKAGE, quiet=1)
    # A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def as_a_new_command():
    """Many tests call below the commands, and must not inherit the ``--fresh`` of an earlier test's command."""
    freshness.begin(fresh=False)


def _environment(requirements):
    def build(folder):
        uv.run("venv", "--no-project", "--python=3.11", folder / "venv")
        words = [f"--python={folder / 'venv'}", f"--exclude-newer={AS_OF}", *index_settings.settings().uv_args()]
        uv.run("pip", "install", *words, *requirements)

    folder = cache.root() / "test-environments" / cache.digest(requirements, AS_OF)
    folder.parent.mkdir(parents=True, exist_ok=True)
    return Path(cache.build_once(folder, build)) / "venv"


@pytest.fixture(scope="session")
def torch_env():
    return _environment(TORCH)


@pytest.fixture(scope="session")
def hf_env():
    return _environment(HUGGING_FACE)


@pytest.fixture(scope="session")
def deepspeed_env():
    return _environment([*TORCH, "deepspeed==0.15.4"])
