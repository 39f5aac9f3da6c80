"""The virtual GPU as a device: a way to start a process."""

from __future__ import annotations

import platform
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from ...guest.protocol import Guest, StandInSettings
from ...results.result import DeviceInfo, Note
from ...support import cache
from ...support.errors import Error, InputError, NoBuild
from ...support.progress import Progress
from ...support.sizes import GIB, MIB
from ..base import Lease, context_allowance
from . import library, symbols
from .cards import CARDS, CardModel, find_card

MOST_CARDS = 16
_LEAST_ADDRESS_SPACE = 256 * GIB
_FIRST_FOR_BLACKWELL = Version("2.7.dev0")


def obstacle() -> tuple[str, str] | None:
    """What keeps the virtual GPU from running on this Linux machine, and what to do about it."""
    import resource

    if platform.machine() != "x86_64":
        why = f"it needs x86-64, and on {platform.machine()} most releases of torch are built without CUDA"
        return why, "Use --device cuda, or an x86-64 machine."
    if sys.maxsize < 2**32:
        return "this Python is 32-bit", "Use a 64-bit system."
    if 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] < _LEAST_ADDRESS_SPACE:
        return "address space is limited, and a card's memory is reserved as addresses", "Run `ulimit -v unlimited`."
    with suppress(OSError):
        if Path("/proc/sys/vm/overcommit_memory").read_text().strip() == "2":
            return "the kernel does not overcommit memory", "Run `sysctl vm.overcommit_memory=0`."
    return None


@dataclass
class VirtualLease:
    variables: dict[str, str]
    guests: list[Guest]
    folder: Path  # where the library keeps its ledger and its notes
    card: CardModel
    cuda: int | None  # the version that the environment's torch was built for
    shared: bool = False

    def poll(self, pids: Collection[int]) -> None:
        """The library keeps its own peak."""

    def process_peak(self) -> int | str:
        peak = int.from_bytes(self._read("ledger")[:8], sys.byteorder)
        return peak or "no process used the card"

    def notes(self) -> list[Note]:
        lines = sorted(set(self._read("notes").decode(errors="replace").splitlines()))
        notes = [Note(kind, message) for kind, _, message in (line.partition("\t") for line in lines)]
        unknown = [note.message for note in notes if note.kind == "unknown-call"]
        notes = [note for note in notes if note.kind != "unknown-call"]
        if unknown:
            message = f"The virtual GPU does not model these calls, so figures may be off: {', '.join(unknown)}."
            notes.append(Note("unknown-call", message))
        if self.cuda is None:
            notes.append(Note("no-cuda", "The environment has no CUDA build of torch, which the virtual GPU needs."))
        elif not self.card.runs_build(self.cuda):
            message = (
                f"This torch is built for CUDA {self.cuda // 1000}.{self.cuda % 1000 // 10} and has no kernels for "
                f"sm_{self.card.architecture}, so it would fail on a real card. Add --with 'torch>=2.8'."
            )
            notes.append(Note("no-kernels", message))
        return notes

    def _read(self, name: str) -> bytes:
        path = self.folder / name
        return path.read_bytes() if path.exists() else b""


class VirtualDevice:
    slots = None

    def __init__(self, name: str, capacity: int | None = None) -> None:
        self._card = find_card(name, capacity)
        self._capacity = capacity or self._card.memory
        self.info = DeviceInfo(
            kind="virtual",
            name=name,
            capacity=self._capacity,
            capability=self._card.capability,
            context=self._context(None),
        )

    def _context(self, cuda: int | None) -> int:
        """A card that was made smaller has a smaller context, down to what a capped physical card sets aside."""
        whole = self._card.context(cuda)
        share = whole * self._capacity // self._card.memory // MIB * MIB
        return min(whole, max(share, context_allowance(self._capacity)))

    @property
    def fingerprint(self) -> str:
        return cache.digest(self.info)

    def torch_backend(self, torch_version: str) -> str | None:
        """A card that is named by its architecture is a thought experiment, and takes any torch."""
        if self.info.name in CARDS and self._card.architecture >= 100 and Version(torch_version) < _FIRST_FOR_BLACKWELL:
            raise NoBuild(f"no build of torch {torch_version} has kernels for a real {self.info.name}")
        return None

    @contextmanager
    def lease(self, site_packages: list[Path], cards: int, progress: Progress) -> Iterator[Lease]:
        if not 1 <= cards <= MOST_CARDS:
            raise InputError(f"The virtual GPU has 1 to {MOST_CARDS} cards, not {cards}.")
        built = library.library_for(site_packages, progress)
        with tempfile.TemporaryDirectory(prefix="gpu-", dir=cache.area("scratch"), ignore_cleanup_errors=True) as name:
            folder = Path(name)
            cuda = symbols.cuda_version(site_packages)
            variables = {**_loader_variables(built), **self._card_variables(cards, folder, cuda)}
            guests = [Guest("values", None), Guest("standins", StandInSettings(asked=[]))]
            yield VirtualLease(variables, guests, folder, self._card, cuda)

    def _card_variables(self, cards: int, folder: Path, cuda: int | None) -> dict[str, str]:
        settings = {
            "NAME": f"Virtual {self._card.title}",
            "FOLDER": folder,
            "CAPACITY": self.info.capacity,
            "CONTEXT": self._context(cuda),
            "CARDS": cards,
            "ARCH": self._card.architecture,
            "PROCESSORS": self._card.processors,
            "THREADS": self._card.threads_per_processor,
            "SHARED_MEMORY": self._card.shared_memory,
            "MEMORY_CLOCK": self._card.memory_clock * 1000,
            "BUS_WIDTH": self._card.bus_width,
        }
        return {
            **{f"VIRTUAL_GPU_{name}": str(value) for name, value in settings.items()},
            "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(cards))),
            # Autotuning on made-up timings must reach neither a real card nor the next run, whose peak it would change.
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
            # With no machine code to make, a pool of compilers would take longer to start than it saves.
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }


def _loader_variables(built: Path) -> dict[str, str]:
    if {":", ";"} & set(str(built)):
        raise Error(f"The loader cannot use {built}.", "Set BISECT_VRAM_CACHE to a path without a colon or semicolon.")
    # LD_PRELOAD is split at spaces, and a bare name is looked up in LD_LIBRARY_PATH.
    preload = library.NAME if " " in str(built) else str(built / library.NAME)
    return {
        "LD_PRELOAD": preload,
        "LD_LIBRARY_PATH": str(built),
        "LIBRARY_PATH": str(built),  # Triton links its launcher against the driver.
        "TRITON_LIBCUDA_PATH": str(built),
        "TRITON_CACHE_DIR": str(built / "triton"),
    }
