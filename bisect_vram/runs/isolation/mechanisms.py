"""Which way of guarding the user's files works on this machine."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

from msgspec import Struct

from ...guest.protocol import IsolationPlan, Mechanism
from ...support import cache
from ...support.compiler import compile_library
from ...support.errors import Error, InputError
from ...support.processes import supervise
from ...support.progress import Progress
from ..scratch import scratch_folder

VARIABLE = "BISECT_VRAM_ISOLATION"
_SOURCES = Path(__file__).parent / "csrc"
_LIBRARY = "libbisectvramfiles.so"
_found: dict[tuple[str, Path], Protection] = {}
_finding = threading.Lock()


class Protection(Struct, frozen=True):
    mechanism: Mechanism
    library: Path | None  # None on a machine that has no compiler and can fetch none
    detour: str = ""  # says why a better mechanism was passed over, if one hid the card

    @property
    def guards_all(self) -> bool:
        """Whether anything keeps a run's writes from the user's files."""
        return self.mechanism != "redirect" or self.library is not None


def wanted() -> str:
    name = os.environ.get(VARIABLE) or "auto"
    if name not in ("auto", *get_args(Mechanism)):
        raise InputError(f"{VARIABLE} must be auto, {', '.join(get_args(Mechanism))}, not {name!r}.")
    return name


def available(progress: Progress) -> Protection:
    """The best that works, or the one that the user names."""
    key = wanted(), cache.root()
    with _finding:
        if key not in _found:
            _found[key] = Protection(next(_working()), library(progress))
        elif (built := _found[key].library) and not _is_intact(built.parent):
            _found[key] = Protection(_found[key].mechanism, library(progress))
        return _found[key]


def others(mechanism: Mechanism) -> Iterator[Mechanism]:
    """Those that may be used in its place, best first."""
    return (other for other in _working() if other != mechanism)


def _working() -> Iterator[Mechanism]:
    order: list[Mechanism] = ["landlock", "overlay"] if _mounts_on_demand() else ["overlay", "landlock"]
    for mechanism in order:
        if wanted() in ("auto", mechanism):
            reason = obstacle(mechanism)
            if reason is None:
                yield mechanism
            elif wanted() == mechanism:
                raise Error(f"{VARIABLE}={mechanism} does not work here: {reason}.", "Unset it to use what does.")
    if wanted() in ("auto", "redirect"):
        yield "redirect"


def _mounts_on_demand() -> bool:
    """As clusters mount their shares. A mount that is made later does not appear in a run's own namespace."""
    with suppress(OSError):
        mounts = [line.split() for line in Path("/proc/self/mounts").read_bytes().splitlines()]
        return any(kind == b"autofs" and not at.startswith((b"/proc", b"/boot", b"/efi")) for _, at, kind, *_ in mounts)
    return False


def obstacle(mechanism: Mechanism) -> str | None:
    """Tries it: a process overwrites a file of ours that it was not given, which must stay as it was."""
    with scratch_folder() as (folder, _):
        layers, kept, plan, said = folder / "layers", folder / "kept", folder / "plan.json", bytearray()
        layers.mkdir()
        kept.write_text("kept")
        plan.write_text(
            json.dumps(IsolationPlan(mechanism=mechanism, cwd="/", layers=str(layers), writable=[], places=[]))
        )
        code = "import sys\ntry: open(sys.argv[1], 'w')\nexcept OSError: pass"
        command = [sys.executable, "-I", "-S", "-c", code, str(kept)]
        if supervise(command, env=os.environ, isolation=plan, on_output=lambda data, _: said.extend(data)):
            return said.decode(errors="replace").strip().rpartition("\n")[2] or "the attempt was killed"
        return None if kept.read_text() == "kept" else "a write went through"


def library(progress: Progress) -> Path | None:
    def build(folder: Path) -> None:
        # At -O2 the stand-in for dlopen ends in a jump, as it must.
        options = ["-O2", f'-DLIBRARY_NAME="{_LIBRARY}"', *sorted(_SOURCES.glob("*.c")), "-o", folder / _LIBRARY]
        with progress.task("Compiling the library that watches files"):
            compile_library([*map(str, options)], progress, "The library that watches files")
        (folder / "checksum").write_bytes(_checksum(folder))

    folder = cache.area("virtual") / cache.digest(cache.digest_files(_SOURCES), platform.machine(), platform.libc_ver())
    if ":" not in str(folder):  # The loader splits its lists of paths there.
        with suppress(Error):
            return cache.build_once(folder, build, _is_intact) / _LIBRARY
    progress.say("There is no working C compiler, so what a run reads cannot be known, and no run is cached.")
    return None


def _checksum(folder: Path) -> bytes:
    return hashlib.sha256((folder / _LIBRARY).read_bytes()).digest()


def _is_intact(folder: Path) -> bool:
    """The loader skips a damaged preload with a mere warning."""
    try:
        return (folder / "checksum").read_bytes() == _checksum(folder)
    except OSError:
        return False
