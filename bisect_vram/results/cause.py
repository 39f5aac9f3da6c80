"""The part of a result that says why. Paths are relative to site-packages, the source tree or the script's folder."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from ..support.sizes import format_size


class Link(Struct, kw_only=True):
    """One step in a chain of references, or one frame of a stack."""

    name: str
    file: str | None = None
    line: int | None = None


class Holder(Struct, kw_only=True):
    """Something that keeps tensors alive."""

    name: str
    bytes: int
    other_bytes: int = 0  # what it holds on the smaller side of the change
    tensors: int = 0
    chain: list[Link] = []  # from a root to the largest tensor
    cycle: bool = False  # only a reference cycle holds it
    outside_python: bool = False
    also: list[Link] = []  # other roots that reach the same tensors, and must let go too
    telling: int = 0  # the place in ``chain`` of the link after which it is named
    per_step: int = 0  # what it gains with each step, if it is a leak by the step
    step: int = 0  # then, the step at which it held ``bytes``

    @property
    def in_words(self) -> bool:
        """Whether its name is a description, and not code."""
        return self.cycle or self.outside_python or self.name.startswith("the ")


class Held(Struct, kw_only=True):
    """Who holds the memory at one moment of a run."""

    moment: str  # such as "at the script's last line"
    allocated: int
    holders: list[Holder]


class Allocation(Struct, kw_only=True):
    """Blocks of one size from one line. The names are absent for a kernel's own temporaries."""

    size: int
    count: int = 1
    function: str = ""  # the one of torch that the line called
    operators: list[str] = []  # those inside it that return a block of this size
    tensors: list[str] = []  # their dtypes and shapes, such as ``float32 [8, 512]``

    def __str__(self) -> str:
        size = (f"{self.count} × " if self.count > 1 else "") + format_size(self.size)
        return f"{size} of {' or '.join(self.tensors)}" if self.tensors else size


class Site(Struct, kw_only=True):
    """Bytes that one function allocated, alive at the cause's ``moment``. A single run fills ``after_bytes``."""

    function: str
    file: str | None = None
    line: int | None = None
    kind: str = "other"
    before_bytes: int = 0
    after_bytes: int = 0
    stack: list[Link] = []  # its callers, innermost first
    layer: bool = False  # ``function`` is the class of the modules that own these weights
    before_blocks: list[Allocation] = []  # the largest, where torch itself is what changed
    after_blocks: list[Allocation] = []


class Segment(Struct, kw_only=True):
    """A piece of reserved memory with free space in it."""

    size: int
    cached: int
    created_by: Link | None = None
    pinned_by: list[Site] = []  # empty when ``empty_cache()`` would return it
    count: int = 1  # segments from one call site are taken together, and the sizes are their sums


class OutOfMemory(Struct, kw_only=True):
    requested: int | None = None
    allocated: int = 0
    reserved: int = 0
    capacity: int = 0
    stack: list[Link] = []  # innermost first


class Hunk(Struct, kw_only=True):
    """Changed lines of the package, each beginning with ``+``, ``-`` or a space."""

    file: str
    function: str
    lines: list[str] = []
    line: int | None = None  # of the first of them, in the later version where it has the function
    key_lines: list[int] = []  # of a suspect: the places in ``lines`` of the few changed ones that matter most
    #: Where ``lines`` are left out: the dtypes that only its removed lines cast to, and those of only its added ones.
    casts: tuple[list[str], list[str]] = ([], [])


class Proof(Struct, kw_only=True):
    """Changed lines of one side that were laid over the other, and measured."""

    patch: str | None  # in the output folder; None where it is withheld, or ``--redact-source`` left it out
    hunks: list[Hunk]  # their paths are those of a checkout, and their lines are numbered as on ``applies_to``
    moved_bytes: int
    direction: Literal["regression", "fix"]  # what the patch does to the side that it applies to
    applies_to: str
    taken_from: str
    runs: int  # that the proof took
    smallest: bool = True  # false if the budget of runs ended the search for a smaller one
    withheld: str | None = None  # why there is no patch, such as "it would carry a secret from train.py"


class Advice(Struct, kw_only=True):
    """A remedy, and what it saved if it was run."""

    text: str
    saved_bytes: int
    measured: bool = True  # false if it follows from the recording, and no run has tried it
    setting: str = ""  # such as ``use_cache=False``, if it puts a changed default back


class Cause(Struct, kw_only=True):
    """Every list is in order of importance."""

    summary: str
    found: bool = True  # false when the summary only says why no cause can be given
    moment: str = "at the peak"  # when the holders, sites, kinds and segments were taken
    details: list[str] = []  # sentences that follow the summary: unlike phases, what fell, the attention kernel
    holders: list[Holder] = []
    sites: list[Site] = []
    kinds: dict[str, tuple[int, int]] = {}  # bytes before and after
    segments: list[Segment] = []
    oom: OutOfMemory | None = None
    hunks: list[Hunk] = []
    advice: list[Advice] = []
    snapshots: list[str] = []  # PyTorch snapshots, relative to the output folder
    notes: list[str] = []
    growing: list[Holder] = []  # those that hold more with each step, whatever the ``moment``
    cache_limit: int = 0  # if all of those are caches with a limit: what they would hold when full
    split: dict[str, int] = {}  # of ``measure``: its peak by kind, such as weights, activations or KV cache
    healthy: bool = False  # nothing leaked or failed, and the summary says what is largest at the peak
    held: list[Held] = []  # of ``measure``: near the peak, where the script tried to free memory, and at its last line
    culprit: Holder | None = None  # of ``measure``: the holder of the mistake that the summary begins with
    saved: list[Holder] = []  # the autograd functions that keep tensors for the backward pass
    proof: Proof | None = None
    not_proved: str | None = None  # why ``--prove`` gave no proof
