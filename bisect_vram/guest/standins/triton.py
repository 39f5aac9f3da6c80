"""Triton's kernels never run on the virtual GPU, so no machine code is made for them.

A kernel is still lowered until its shared memory and scratch space are known, so one that is wrong, or too large for
the card, fails as it would there. Autotuning runs as usual, with its buffers.
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys
from typing import Any

from ..imports import after_import


def patch() -> None:
    after_import("triton.backends", _patch_backend)
    for module in ("triton.compiler.compiler", "triton.runtime.cache"):  # before Triton 3.5, and since
        after_import(module, _patch_key)


def _patch_key(module: Any) -> None:
    if hasattr(module, "triton_key"):
        module.triton_key = _key_of_triton


@functools.lru_cache(maxsize=None)
def _key_of_triton() -> str:
    """Names the installed Triton for its cache. Triton's own name is a hash of its compiler, which takes seconds."""
    top, files = os.path.dirname(sys.modules["triton"].__file__ or ""), []
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names if name.endswith((".py", ".so"))):
            status = os.stat(path)
            files.append((path[len(top) :], status.st_size, status.st_mtime_ns))
    return hashlib.sha256(repr(sorted(files)).encode()).hexdigest()


def _patch_backend(backends: Any) -> None:
    nvidia = getattr(backends, "backends", {}).get("nvidia")
    if nvidia is None:
        return
    compiler, real_hash = nvidia.compiler, nvidia.compiler.hash
    # A script may name a cache of its own, where a run on a real card must never find these kernels.
    compiler.hash = lambda self: f"{real_hash(self)}-without-machine-code"
    compiler.make_ptx = staticmethod(_make_ptx)
    compiler.make_cubin = staticmethod(lambda *_: b"no machine code")
    sys.modules["triton._C.libtriton"].llvm.optimize_module = lambda *_, **__: None

    driver = nvidia.driver.__init__.__globals__
    driver["CudaLauncher"] = _without_compiling(driver["CudaLauncher"])


def _make_ptx(source: str, metadata: dict[str, Any], *_: object) -> str:
    """Later stages need only the kernel's name."""
    metadata["name"] = re.findall(r'^define (?!internal|linkonce|private)[^@]*@"?([^"(]+)', source, re.MULTILINE)[0]
    return f".visible .entry {metadata['name']}()"


def _without_compiling(launcher: Any) -> Any:
    """Triton builds a C launcher for each signature. It is needed only where it allocates scratch space."""

    class Launcher(launcher):  # type: ignore[misc]
        def __init__(self, source: Any, metadata: Any) -> None:
            self._allocates = bool(getattr(metadata, "global_scratch_size", 0))
            if self._allocates:
                super().__init__(source, metadata)

        def __call__(self, *args: Any, **kwargs: Any) -> None:
            if self._allocates:
                super().__call__(*args, **kwargs)

    return Launcher
