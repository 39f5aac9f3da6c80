"""The part of a result that says why. Paths are relative to site-packages, the source tree or the script's folder."""

from __future__ import annotations

from msgspec import Struct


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


class Site(Struct, kw_only=True):
    """Bytes alive at the peak that one function allocated."""

    function: str
    file: str | None = None
    line: int | None = None
    kind: str = "other"
    before_bytes: int = 0
    after_bytes: int = 0


class Segment(Struct, kw_only=True):
    """A piece of reserved memory with free space in it."""

    size: int
    cached: int
    created_by: Link | None = None
    pinned_by: list[Site] = []  # empty when ``empty_cache()`` would return it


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


class Advice(Struct, kw_only=True):
    """A remedy that was run, and what it saved."""

    text: str
    saved_bytes: int


class Cause(Struct, kw_only=True):
    summary: str
    holders: list[Holder] = []
    sites: list[Site] = []
    kinds: dict[str, tuple[int, int]] = {}  # bytes at the peak, before and after
    segments: list[Segment] = []
    oom: OutOfMemory | None = None
    hunks: list[Hunk] = []
    advice: list[Advice] = []
    snapshots: list[str] = []  # PyTorch snapshots, relative to the output folder
    notes: list[str] = []
