"""The cache that tests share, and caches for one test alone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest
import uv
from kingfisher_sdk import Rules

from bisect_vram.devices.virtual.library import library_for
from bisect_vram.runs import launch
from bisect_vram.runs.isolation import mechanisms
from bisect_vram.support import cache
from bisect_vram.support.progress import Progress
from bisect_vram.support.secrets import scanner

# Beside the user's cache, so that wheels are linked and not copied, and kept, so that a second run is quick.
SHARED = os.environ.get("BISECT_VRAM_TEST_CACHE", platformdirs.user_cache_dir("bisect-vram-tests"))


def use_private_cache(monkeypatch, folder):
    """It is empty but for copies of our two C libraries, which take longer to compile than most tests take to run.

    Returns their folders in it: the virtual GPU's, and that of the library that watches files.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BISECT_VRAM_CACHE", SHARED)
        built = library_for([], Progress()), mechanisms.library(Progress()).parent
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(folder))
    return [shutil.copytree(each, folder / "v1/virtual" / each.name, symlinks=True) for each in built]


def use_private_uv_cache(monkeypatch, folder):
    """It holds no package, only what uv has learnt of our interpreter: asking it is a fifth of a small test's work."""
    pythons, program = (sys.executable, sys._base_executable), uv.find_uv_bin()

    def ask(known):
        for python in pythons:
            words = ["--no-config", f"--cache-dir={known}", "python", "find", "--no-project", python]
            subprocess.run([program, *words], check=True, capture_output=True)

    known = Path(SHARED, "uv-interpreters", cache.digest(pythons, os.stat(program).st_mtime))
    known.parent.mkdir(parents=True, exist_ok=True)
    monkeypatch.setenv("UV_CACHE_DIR", str(shutil.copytree(cache.build_once(known, ask), folder)))


def use_compiled_secret_rules(monkeypatch, folder):
    """For a test with a home of its own, where the secret scanner would spend seconds compiling its rules again."""
    compiled = Path(SHARED, "secret-rules", cache.digest(scanner.version()))
    compiled.parent.mkdir(parents=True, exist_ok=True)
    cache.build_once(compiled, lambda place: Rules(cache_dir=place / "rules"))
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(shutil.copytree(compiled / "rules", folder, dirs_exist_ok=True)))


def sharing_bytecode(folder):
    """Variables with which a Python that a test starts by itself need not compile torch again."""
    return launch.guest_variables([launch.bytecode_guest()], Path(folder, "guests"))
