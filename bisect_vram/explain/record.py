"""What the recorder writes for each process. Stacks go by number; 0 is the empty one."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..guest.protocol import RECORD_FILE, SNAPSHOT_FILE, STEP_MOMENT

Frame = tuple[str, int, str]  # file, line, function


class BlockGroup(Struct):
    """Live blocks of one kind, allocated by one stack."""

    stack: int
    kind: str
    bytes: int
    parameter: int = 0  # of gradients and optimizer state: the stack that allocated their parameter
    near: int = 0  # of the backward pass: the stack that allocated the activation that it was using
    layer: tuple[str, str] | None = None  # the file and class of the module that owns the parameter
    sizes: list[tuple[int, int]] = []  # the sizes of block that count most, each with its total


class Segments(Struct):
    """Segments made by one stack, either all empty or all in use."""

    stack: int
    size: int
    cached: int
    count: int
    pins: list[BlockGroup]


class RecordedLink(Struct):
    """A link in a chain of references, with what is needed to find its line."""

    name: str
    file: str | None = None
    line: int | None = None
    form: str = ""  # variable, global, class; of a root without a name: exception, result, outside, cycle, tensor
    scopes: list[tuple[str, str]] = []  # files and names of the object's class and its bases
    attribute: str = ""
    key: str = ""  # the first subscript after the attribute, when that is a string
    cache: bool = False
    closure: bool = False
    ctx: bool = False  # it is that of a ``torch.autograd.Function``


class Deleted(Struct):
    """A variable that the script let go of, and how much of what it led to is still there."""

    name: str
    stack: int
    bytes: int
    model: bool = False  # it was a ``torch.nn.Module``


class Chain(Struct):
    root: RecordedLink
    links: list[RecordedLink]  # the first stands for the root, when that has a name
    bytes: int
    blocks: int
    stack: int  # of its largest block
    tensor: str = ""
    loop: list[RecordedLink] = []
    also: list[RecordedLink] = []
    items: int = 0  # if it leads through containers with a limit, such as a ``deque``: how many they hold
    most_items: int = 0  # and how many they may
    groups: list[BlockGroup] = []
    graph: bool = False  # its blocks were saved for a backward pass
    deleted: Deleted | None = None


class Moment(Struct):
    allocated: int = 0
    reserved: int = 0
    stack: int = 0  # what was running
    groups: list[BlockGroup] = []
    segments: list[Segments] = []
    chains: list[Chain] = []
    unreached: list[BlockGroup] = []  # blocks to which no Python object leads


class Look(Struct):
    """A moment at which ``measure`` took the holders."""

    why: str  # fullest, freeing, last line, or round (of a loop)
    stack: int
    moment: Moment
    call: str = ""  # of a freeing: what the script called
    round: int = 0  # the one that was beginning
    made: int = 0  # all the bytes that had been allocated by then, freed since or not
    backwards: int = 0  # the backward passes by then


class Saved(Struct):
    """What one attribute of one autograd function kept, as the largest backward pass began."""

    link: RecordedLink
    bytes: int
    tensors: int


class FailedRequest(Struct):
    stack: int
    requested: int | None = None
    capacity: int = 0
    allocated: int = 0
    reserved: int = 0


class Returned(NamedTuple):
    """A tensor that an operator returned."""

    file: str
    line: int
    size: int
    function: str  # the one of torch that the line called
    operator: str
    dtype: str
    shape: list[int]


class Kernel(NamedTuple):
    """The one that torch takes for the attention of a line."""

    file: str
    line: int
    name: str
    warnings: list[str]  # for the math kernel: what torch has against the others


class Remedy(Struct):
    emptied: int  # reserved bytes that ``empty_cache()`` returned
    collected: int  # allocated bytes that ``gc.collect()`` then freed
    returned: int  # reserved bytes returned in all, after a second ``empty_cache()``


class Record(Struct):
    moments: dict[str, Moment]  # by metric, and ``oom``
    frames: list[Frame]
    stacks: list[list[int]]  # innermost frame first
    imported: list[str] = []
    import_paths: list[str] = []
    remedies: dict[str, Remedy] = {}  # by mark; "" is the end of the script
    oom: FailedRequest | None = None
    problems: list[str] = []
    phases: list[Moment] = []  # the highest point of each phase, as far as the recorder saw it
    kernels: list[Kernel] = []  # added from a run that watched the operators, if one was made
    steps: list[int] = []  # those that have a moment of their own
    looks: list[Look] = []
    trained: list[int] = []  # stacks that allocated something for a graph which a backward pass then used
    saved: list[Saved] = []
    backwards: int = 0
    builds_graphs: bool = False  # a model with trainable weights was first called with gradients on

    def stack(self, number: int) -> list[Frame]:
        return [self.frames[frame] for frame in self.stacks[number]]

    def moment(self, metric: str) -> Moment | None:
        """The moment that explains a metric. Running out of memory stands in for the peak."""
        if metric == "per_step":
            return self.moments.get(STEP_MOMENT.format(self.steps[-1])) if self.steps else None
        name = {"growth": "residual", "process": "reserved"}.get(metric, metric)
        if (name in ("peak", "reserved") or name.startswith("peak@")) and "oom" in self.moments:
            name = "oom"
        return self.moments.get(name)

    def with_request(self, moment: Moment) -> list[BlockGroup]:
        """The request that failed is part of what the run needed."""
        if self.oom and self.oom.requested and moment is self.moments.get("oom"):
            return [*moment.groups, BlockGroup(self.oom.stack, "the failed request", self.oom.requested)]
        return moment.groups

    def figure(self, metric: str) -> int:
        moment = self.moment(metric) or Moment()
        if metric == "per_step" and len(self.steps) > 1:
            earlier = self.moments[STEP_MOMENT.format(self.steps[-2])]
            return (moment.allocated - earlier.allocated) // (self.steps[-1] - self.steps[-2])
        if metric == "per_step":
            return 0
        if metric.startswith("cached@"):
            return moment.reserved - moment.allocated
        return moment.reserved if is_about_segments(metric) else moment.allocated


def is_about_segments(metric: str) -> bool:
    return metric.partition("@")[0] in ("reserved", "cached", "process")


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob(RECORD_FILE.format("*")))


def snapshot_beside(record: Path) -> Path:
    return record.with_name(SNAPSHOT_FILE.format(record.stem.rpartition("-")[2]))


def read_all(folder: Path) -> dict[Path, Record]:
    """A damaged record is left out."""
    records = {}
    for path in files(folder):
        try:
            records[path] = msgspec.json.decode(path.read_bytes(), type=Record)
        except (OSError, msgspec.DecodeError):
            continue
    return records
