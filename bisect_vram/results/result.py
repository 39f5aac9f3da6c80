"""What a command found: the content of ``result.json``. Reports are made from this alone.

Saved results must open in every later release: add fields with defaults, and never rename or remove one.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from statistics import median_low
from typing import Literal

from msgspec import Struct, field

from ..support.sizes import MIB
from .cause import Cause
from .fit import Fit, Fitting, Vary
from .matrix import MatrixInfo
from .tests import Test
from .triage import Triage
from .work import Phase, Work

FORMAT = 1
BEARING = "made-up-values"  # the kind of the note that says whether made-up values bear on the verdict
TRY_A_GPU = "Check this on a real GPU: the virtual one fills tensors with placeholder values"

#: ``absent``: the release lacks what a scenario of the survey is about.
Status = Literal["ok", "oom", "failed", "unresolved", "timeout", "absent"]
Direction = Literal["regression", "fix"]
#: For each package that differs between two environments: its two versions, with None where it is absent.
Moves = dict[str, tuple[str | None, str | None]]


def moves_between(before: Mapping[str, str], after: Mapping[str, str], but: Collection[str] = ()) -> Moves:
    moves = {name: (before.get(name), after.get(name)) for name in sorted({*before, *after}) if name not in but}
    return {name: move for name, move in moves.items() if move[0] != move[1]}


class Threshold(Struct, frozen=True):
    """A change counts when it reaches both."""

    fraction: float = 0.02
    bytes: int = 4 * MIB
    stated: bool = False  # the user asked for the default's percentage, and so for no ``ceiling``

    @property
    def ceiling(self) -> float:
        """The most that the percentage may come to. On a large run, the default one would hide a gibibyte."""
        return 256 * MIB if self.fraction == Threshold().fraction and not self.stated else math.inf

    def is_reached(self, a: float, b: float) -> bool:
        """The fraction is taken of the smaller figure, so that undoing a change is always a change."""
        share = min(self.fraction * min(abs(a), abs(b)), self.ceiling)
        return a != b and abs(a - b) >= max(self.bytes, share)

    def of(self, metric: str) -> Threshold:
        """A leak counts when 1,024 steps of it would."""
        return Threshold(self.fraction, self.bytes // 1024) if metric == "per_step" else self


class DeviceInfo(Struct, kw_only=True, frozen=True):
    kind: Literal["virtual", "physical"]
    name: str
    capacity: int = 0
    capability: str = ""  # such as "8.0"
    driver: str | None = None
    context: int = 0  # of a virtual card: what is set aside for each process's CUDA context

    def __str__(self) -> str:
        return f"virtual {self.name}" if self.kind == "virtual" else self.name


class Note(Struct, frozen=True):
    """A caveat. ``kind`` is a stable word for programs; the message is for people."""

    kind: str
    message: str


class Mark(Struct, frozen=True):
    name: str
    seconds: float
    allocated: int
    reserved: int


class HubCommit(Struct, frozen=True):
    """The commit that a run got when it asked the Hub for a branch or tag."""

    name: str  # such as ``org/model``, ``org/model@fp16`` or ``datasets/org/data``; without an ``@``, it is ``main``
    commit: str
    endpoint: str = ""  # the Hub's address, or nothing if the run only looked at what was downloaded already


class StandIn(Struct, kw_only=True, frozen=True):
    """A model or a data set that a run asked for, and got a made-up one of the same shape in place of."""

    name: str  # a Hub id or a path, as the script gives it
    source: str  # as ``--model`` or ``--data`` takes it, or a description
    kind: Literal["model", "data"] = "model"
    assumed: bool = False  # the user did not ask for it
    size: str = ""  # such as "8.03B parameters"
    build: str = ""  # a name for the files of a model


class OutOfMemory(Struct, kw_only=True, frozen=True):
    """The moment at which PyTorch's allocator could not meet a request."""

    asked: int
    in_use: int
    in_pieces: int  # reserved and unused, though no one piece was large enough
    phase: Phase | None = None
    step: int = 0  # in training, the optimizer step that was under way; otherwise, how many were done
    place: str | None = None  # the user's line, as ``train.py:12``


class Measurement(Struct, kw_only=True):
    """One run of a repro. Over several processes, each metric is the worst rank's."""

    status: Status
    metrics: dict[str, int] = {}
    reason: str | None = None  # why the status is not ``ok``
    failed_in: Literal["import", "library", "script"] | None = None  # where the exception was raised
    error: str = ""  # its type
    raised_at: str = ""  # its file and line. Only a library's file has a folder.
    missing_module: str | None = None
    missing_input: str | None = None  # a model or a data set that it failed for want of
    lower_bound: bool = False  # out of memory cut the run short
    needed: int = 0  # out of memory: what was allocated then, plus the request that failed
    out_of_memory: OutOfMemory | None = None
    work: Work | None = None
    tests: list[Test] = []  # of pytest
    discarded: list[str] = []  # the paths that it wrote, renamed or deleted, all of which was undone
    absent: dict[str, str] = {}  # metrics that could not be taken, and why
    workspace: int = 0  # cuBLAS workspaces left at the end; not part of ``residual``
    paged: int = 0  # the state of paged optimizers, which is managed memory and so part of no metric
    hub_commits: list[HubCommit] = []
    stand_ins: list[StandIn] = []
    used_device: bool = False
    not_imported: list[str] = []  # installed packages that the script is known not to have imported
    ranks: list[dict[str, int]] = []  # each process's metrics, when there are several
    timeline: list[tuple[float, int, int]] = []  # seconds, allocated, reserved
    #: Step, phase, peak and reserved. A long run has one for the highest of each few steps.
    by_step: list[tuple[int, Phase, int, int]] = []
    marks: list[Mark] = []
    notes: list[Note] = []
    seconds: float = 0.0
    forked: bool = False  # torch had been imported ahead of the script
    host_ram: int = 0  # the most that one process held, without mapped files
    real_host_ram: int = 0  # of a whole run: the same, if the tensors whose values are made up took their room
    cacheable: bool = True  # false when the network or the machine may have decided the outcome
    disturbed: bool = False  # a bad download, a kill or the like cut it short, so it says nothing about the code
    variables: dict[str, str] = {}  # the user's variables that the script read, if they are numbers or switches
    log_tail: str = ""  # the end of the output of a run that is not ``ok``

    @property
    def ran(self) -> bool:
        """It gave figures. Running out of device memory is a result, not a failure."""
        return self.status in ("ok", "oom")

    @property
    def message(self) -> str:
        """The ``reason``, without where it was raised."""
        return (self.reason or "").removesuffix(f" (at {self.raised_at})")

    @property
    def raised_by(self) -> str | None:
        """The folder of the library whose code raised the error; None for the script's own."""
        folder, slash, _ = self.raised_at.partition("/")
        return folder if slash else None

    @property
    def figures(self) -> dict[str, int]:
        """Its metrics, where the peak of a run that ran out of memory counts the request that failed."""
        return self.metrics | {"peak": self.needed} if self.needed > self.metrics.get("peak", 0) else self.metrics

    @property
    def idle(self) -> bool:
        """It ended well without putting anything on the device."""
        return self.status == "ok" and not self.used_device


class Commit(Struct, kw_only=True, frozen=True):
    hash: str
    subject: str = ""
    date: str = ""
    url: str | None = None
    pull_request: str | None = None  # a link


class Point(Measurement, kw_only=True):
    """A repro measured in one environment."""

    repro: str
    label: str
    package: str | None = None  # the package of which ``label`` is a version
    date: str | None = None
    yanked: bool = False
    commit: Commit | None = None
    python: str = ""
    packages: dict[str, str] = {}
    tags: dict[str, str] = {}  # by hash: the tag of each package that is on no index, if its commit has one
    moved: Moves = {}  # held packages that had to give way: from, to
    repeats: list[dict[str, int]] = []  # the figures of further runs
    log: str | None = None  # relative to the output folder
    cell: dict[str, str] = {}  # in a matrix or a fit: the value on each axis

    @property
    def runs(self) -> list[dict[str, int]]:
        """The figures of its first run, then those of its repeats."""
        return [super().figures, *self.repeats]

    @property
    def figures(self) -> dict[str, int]:
        """The middle figure of its runs, which is the one that a change states."""
        runs = self.runs
        return {metric: median_low(run[metric] for run in runs if metric in run) for metric in runs[0]}


class Change(Struct, kw_only=True):
    repro: str
    package: str
    metric: str
    direction: Direction
    before: str
    after: str
    before_bytes: int
    after_bytes: int
    untested: list[str] = []
    kind: Literal["step", "drift", "variant"] = "step"  # ``variant``: before and after are variants of the repro
    lower_bound: Literal["before", "after"] | None = None  # the side that ran out of memory
    confirmed: bool = False  # both sides were run again, and agreed
    also_moved: Moves = {}  # what else differs across the boundary and may have a part in the change
    #: ``alone``: nothing else differs. ``package``: a control cleared the others. ``others``: a control showed that
    #: they did it. ``together``: it takes both. ``inseparable``: no control could be run.
    attribution: Literal["alone", "package", "others", "together", "inseparable"] = "alone"
    control: str | None = None  # what the control was and showed, in a sentence
    commit: Commit | None = None  # the commit that did it
    within: tuple[str, str] | None = None  # for a pair of commits: the release pair that it narrows
    arguments: list[str] = []  # for a variant that ``blame`` made: the flags in which the two sides differ
    steps: tuple[int, int] | None = None  # optimizer steps of its lower and higher side, if the lower took fewer
    cause: Cause | None = None
    #: For a test that was not searched itself: the metric of one that was and that moved alike, or else "".
    like: str | None = None


class Scan(Struct, kw_only=True):
    """One search: a repro over one line of candidates."""

    repro: str
    package: str
    metrics: list[str]  # those judged
    candidates: list[str]  # labels, oldest first
    #: ``inconclusive``: too noisy. ``no-device``: the script never used the GPU. ``no-answer``: too little ran.
    #: ``absent``: fewer than two of the candidates have this scenario of the survey.
    outcome: Literal["changed", "unchanged", "inconclusive", "no-device", "no-answer", "absent"]
    not_looked_at: list[str] = []
    within: tuple[str, str] | None = None  # the boundary of another scan that this one narrows
    reason: str | None = None  # for an outcome that is no verdict
    newly_failing: list[str] = []  # the ids of a suite's tests
    unsteady: list[str] = []  # those that rose or failed in the suite's run, and not when they ran again


class ReproInfo(Struct, kw_only=True):
    name: str
    description: str = ""
    command: str = ""  # the script and its arguments
    source: str | None = None  # the script's text
    metrics: list[str] = []  # those judged


class Gate(Struct, kw_only=True):
    """A ``--max`` limit."""

    metric: str
    limit: int
    bytes: int | None
    passed: bool


class Blame(Struct, kw_only=True):
    """What ``blame`` understood, and the smallest set of version changes, or of arguments, that moves the metric."""

    between: Literal["environments", "arguments"] = "environments"

    good: dict[str, str]
    bad: dict[str, str]
    culprits: Moves = {}  # good version, bad version
    arguments: list[str] = []  # the flags to blame; ``good`` and ``bad`` then hold the words of each that differs
    cleared: list[str] = []
    metric: str | None = None
    outcome: Literal["changed", "unchanged", "inconclusive", "no-device", "no-answer"] = "no-answer"
    reason: str | None = None


class Comparison(Struct, kw_only=True):
    """The labels of the two sides of ``compare``. Each side's points have its commit."""

    base: str
    head: str


class Counts(Struct, kw_only=True):
    """Runs that the answer rests on, whether made now or taken from the cache."""

    measurements: int = 0  # confirmation included
    controls: int = 0
    recordings: int = 0
    cached: int = 0  # how many of all these came from the cache


class Result(Struct, kw_only=True):
    format: int = FORMAT
    kind: Literal["run", "measure", "blame", "matrix", "fit"] = "run"
    device: DeviceInfo
    points: list[Point] = []
    changes: list[Change] = []
    scans: list[Scan] = []
    controls: list[Point] = []
    repros: list[ReproInfo] = []
    cause: Cause | None = None  # of ``measure``: what holds the memory of its one point
    gates: list[Gate] = []
    blame: Blame | None = None
    vary: Vary | None = None
    fits: list[Fit] = []
    fitting: Fitting | None = None  # of ``fit`` without ``--vary``
    matrix: MatrixInfo | None = None
    triage: Triage | None = None
    comparison: Comparison | None = None
    stand_ins: list[StandIn] = []  # those of all its points
    threshold: Threshold = Threshold()
    notes: list[Note] = []
    counts: Counts = field(default_factory=Counts)
    command: list[str] = []  # the words that repeat it
    as_of: str | None = None
    created: str = ""
    version: str = ""  # of bisect-vram
