"""Real environments for tests, and a cache that is not the user's."""

import compileall
import os
import signal

import pytest
from support.bench import bench  # noqa: F401
from support.caches import SHARED
from support.stated import stated  # noqa: F401

from bisect_vram.envs import solver
from bisect_vram.envs.build import build
from bisect_vram.envs.lock import Lock
from bisect_vram.support import freshness, shipped
from bisect_vram.support.progress import Progress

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


def pytest_collection_modifyitems(items):
    """Each worker takes whole files, in this order. Quick ones come at the start, while the first slow file downloads
    torch, and at the end, so that the workers finish together."""
    files = list(dict.fromkeys(item.path for item in items))
    slow = list(dict.fromkeys(item.path for item in items if item.get_closest_marker("slow")))
    quick = [file for file in files if file not in slow]
    order = [*slow[:1], *quick[::2], *slow[1:], *quick[1::2]]
    items.sort(key=lambda item: order.index(item.path))


@pytest.fixture(autouse=True)
def as_a_new_process():
    """A test inherits nothing that an earlier one's command remembered: its ``--fresh`` or resolutions."""
    freshness.begin(fresh=False)


def _environment(requirements, as_of=AS_OF):
    """Built as a run's is, so that all share one download of torch, even from an index that sends no cache headers."""
    packages = solver.solve(solver.Problem(requirements=requirements, python="3.11", as_of=as_of))
    return build(Lock(python="3.11", packages=packages), Progress()).executable.parents[1]


@pytest.fixture(scope="session")
def torch_env():
    return _environment(TORCH)


@pytest.fixture(scope="session")
def hf_env():
    return _environment(HUGGING_FACE)


@pytest.fixture(scope="session")
def later_hf_env():
    """With Gemma 3 and SD3.5."""
    return _environment([*TORCH, "transformers==4.51.3", "diffusers==0.33.1"], "2025-05-01T00:00:00Z")


@pytest.fixture(scope="session")
def deepspeed_env():
    return _environment([*TORCH, "deepspeed==0.15.4"])
