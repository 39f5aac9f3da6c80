"""A run sees the user's real files, and what it does to them ends with it. See docs/internals/isolation.md."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...guest.protocol import FILES_VARIABLE, Entry, Guest, IsolationPlan, ReadsSettings
from ...results.result import Measurement, Note
from ...support.errors import Error, InputError
from . import discarded
from .kept_writes import Downloads
from .mechanisms import Protection
from .static import is_static

#: NCCL and CUDA share memory through such files, which must stay in memory.
_SHARED_MEMORY = ("/dev/shm/nccl-", "/dev/shm/cuda")
_MPS_PIPES = "/tmp/nvidia-mps"  # where CUDA meets the server through which processes share a card
_REFUSAL = re.compile(
    r"Read-only file system|Permission denied|Invalid cross-device link|Value too large for|cannot be opened"
)
_CHILD_FAILED = re.compile(r"SIGSYS|Bad system call|status \d|rflags")  # Go ends its crash with the registers.
_CANNOT_WRITE = "cannot write here, with no overlays or Landlock to guard it; --writable / makes all writes real"
_REFUSAL_HINT = "If that was a write which could not be discarded, --writable PATH lets it through."


class Journal:
    """A folder for the preloaded library, laid out as ``csrc/files.h`` says."""

    def __init__(
        self,
        folder: Path,
        not_inputs: Sequence[str],
        writable: Sequence[str] = ("/",),
        downloads: Sequence[Downloads] = (),
        redirect_all: bool = False,
    ) -> None:
        self.folder, self.file, self.not_inputs = folder, folder / "journal", _prefixes(not_inputs)
        for name in ("shadow", "gone"):
            (folder / name).mkdir(parents=True)
        for name in ("journal", "began"):
            (folder / name).touch()
        kinds = {
            "w": [*_prefixes(["/proc", "/sys", *writable]), *_SHARED_MEMORY],
            "d": _prefixes(_real([cache.folder for cache in downloads])),
            "f": _fetched(downloads),
            "n": self.not_inputs,
        }
        prefixes = b"".join(os.fsencode(kind + prefix) + b"\0" for kind in kinds for prefix in kinds[kind])
        (folder / "rules").write_bytes(bytes([0, 0, redirect_all]) + prefixes + b"\0")

    @property
    def settings(self) -> ReadsSettings:
        return ReadsSettings(journal=str(self.file), not_inputs=self.not_inputs)

    def entries(self) -> list[tuple[str, str]] | None:
        """Each is a letter of ``protocol.Entry`` and a name. None if some were lost."""
        if (self.folder / "rules").read_bytes()[1]:
            return None
        return [(entry[0], entry[1:]) for entry in os.fsdecode(self.file.read_bytes()).split("\0") if entry]


class Isolation:
    """Of one run. Its ``writable`` places and ``downloads`` exist; ``places`` are where it is likely to write."""

    def __init__(
        self,
        protection: Protection,
        folder: Path,
        cwd: Path,
        *,
        writable: Sequence[str],
        downloads: Sequence[Downloads],
        places: Sequence[str],
        not_inputs: Sequence[str],
    ) -> None:
        self.protection, self.folder, self.plan = protection, folder, folder / "plan.json"
        self._shown: list[str] = []
        writable = _real([str(folder), *writable])
        if not protection.guards_all and "/" not in writable:
            raise Error(
                "A run's writes cannot be discarded here: there are no overlays, no Landlock and no C compiler.",
                "Install a C compiler, or add --writable / to let the script change any of your files.",
            )
        self.catches_raw_calls = protection.mechanism == "redirect" and "/" not in writable
        if not protection.library:  # Only the library can tell a download from a save over one.
            downloads = []
        self.journal = Journal(folder, not_inputs, writable, downloads, protection.mechanism != "overlay")
        (folder / "layers").mkdir()
        plan = IsolationPlan(
            mechanism="redirect" if "/" in writable else protection.mechanism,
            cwd=str(cwd),
            layers=str(folder / "layers"),
            writable=_real([*writable, *(cache.folder for cache in downloads)]),
            places=_real([str(cwd), *places, os.environ.get("CUDA_MPS_PIPE_DIRECTORY") or _MPS_PIPES]),
        )
        self.plan.write_text(json.dumps(plan))

    def variables(self) -> dict[str, str]:
        library = self.protection.library
        if library is None:
            return {}
        # LD_PRELOAD is split at spaces, and a bare name is looked up in LD_LIBRARY_PATH.
        found_by_name = {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": str(library.parent)}
        loading = found_by_name if " " in str(library) else {"LD_PRELOAD": str(library)}
        catching = {"BISECT_VRAM_CATCH_RAW_CALLS": "1"} if self.catches_raw_calls else {}
        return loading | catching | {FILES_VARIABLE: str(self.folder)}

    def show(self, made: Path, path: Path) -> None:
        """Move a file, link or folder to where the run, and nothing else, sees it at ``path``."""
        name = os.path.normpath(os.path.join(os.path.realpath(path.parent), path.name))
        shadow = self.folder / "shadow" / name.lstrip("/")
        if any(Path(name).is_relative_to(each) or Path(each).is_relative_to(name) for each in self._shown):
            raise InputError(f"Two stand-ins are at {name}, or one is inside the other.")
        shadow.parent.mkdir(parents=True, exist_ok=True)
        made.rename(shadow)
        self._shown.append(name)
        marker = 0xCBF29CE484222325  # What is really there is marked as gone, under the FNV-1a hash of its name.
        for byte in os.fsencode(name):
            marker = (marker ^ byte) * 0x100000001B3 % 2**64
        (self.folder / "gone" / f"{marker:016x}").write_bytes(os.fsencode(name))
        with (self.folder / "rules").open("r+b") as rules:
            rules.write(b"\1")

    def guests(self) -> list[Guest]:
        return [Guest("reads", self.journal.settings)] if self.protection.library else []

    def report(self, measurement: Measurement) -> None:
        """Add what the run wrote, and any caveat, to its measurement."""
        paths = [
            path for path in discarded.paths(self.folder) if not f"{path}/".startswith(tuple(_prefixes(self._shown)))
        ]
        measurement.discarded = paths[: discarded.MOST]
        measurement.notes += [discarded.note(paths)] if paths else []
        measurement.notes += [Note("isolation", self.protection.detour)] if self.protection.detour else []
        said = (
            measurement.reason if measurement.failed_in == "import" else f"{measurement.reason} {measurement.log_tail}"
        )
        if measurement.status != "failed":
            return
        if self.catches_raw_calls and _CHILD_FAILED.search(said or "") and (names := self._static_programs()):
            measurement.reason = f"{names} {_CANNOT_WRITE}: {measurement.reason}"
        elif _REFUSAL.search(said or ""):
            measurement.reason = f"{measurement.reason}. {_REFUSAL_HINT}"
        else:
            return
        measurement.failed_in, measurement.cacheable = None, False  # No other environment would cure it.

    def _static_programs(self) -> str:
        programs = {name for kind, name in self.journal.entries() or () if kind == Entry.PROGRAM}
        return " and ".join(sorted({os.path.basename(name) for name in programs if is_static(name)}))


def _real(paths: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(os.path.realpath, paths)))


def _fetched(downloads: Sequence[Downloads]) -> list[str]:
    return [os.path.join(os.path.realpath(cache.folder), name) for cache in downloads for name in cache.names]


def _prefixes(paths: Sequence[str]) -> list[str]:
    return [os.path.join(path, "") for path in paths]
