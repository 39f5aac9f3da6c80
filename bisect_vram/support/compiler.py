"""Compiling a shared library with the system's C compiler, or with Zig's where that is missing or broken."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from . import cache
from .errors import Error
from .progress import Progress
from .tools import ToolError, run_tool

_ZIG = "ziglang>=0.13,<0.16"
_FLAGS = ["-std=gnu11", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wl,-Bsymbolic"]


def system_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "")) or ["cc"]


def compile_library(arguments: Sequence[str | Path], progress: Progress, what: str = "The virtual GPU") -> None:
    try:
        run_tool([*system_compiler(), *_FLAGS, *arguments, "-ldl"])
    except (ToolError, OSError, ValueError) as first:
        try:
            zig = _fetch_zig(progress)
            scratch = {f"ZIG_{scope}_CACHE_DIR": str(zig / "cache") for scope in ("GLOBAL", "LOCAL")}
            run_tool([zig / "ziglang" / "zig", "cc", *_FLAGS, *arguments, "-ldl"], env={**os.environ, **scratch})
        except Error as second:
            raise Error(
                f"{what} could not be compiled.\n{first}\n{second}",
                "Install a C compiler (gcc or clang, with the C library's headers), or name one in $CC.",
            ) from None


def _fetch_zig(progress: Progress) -> Path:
    def install(folder: Path) -> None:
        from . import index_settings, uv

        with progress.task("Downloading a C compiler (ziglang)"):
            uv.run(
                "pip",
                "install",
                f"--python={sys.executable}",
                f"--target={folder}",
                *index_settings.settings().uv_args(),
                _ZIG,
            )

    return cache.build_once(cache.area("virtual") / "zig", install)
