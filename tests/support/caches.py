"""The cache that tests share, and one for a test alone."""

import os
import shutil

import platformdirs
import pytest

from bisect_vram.devices.virtual.library import library_for
from bisect_vram.runs.isolation import mechanisms
from bisect_vram.support.progress import Progress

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
