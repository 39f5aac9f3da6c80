"""Live bytes by the function that allocated them, compared between two runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..results.cause import Link, Site
from . import operators
from .moves import counterpart
from .outline import MODULE
from .record import BlockGroup, Frame
from .side import Function, Side, top_level
from .suspects import Suspects

_MOST_SITES = 15
_MOST_CALLERS = 8
_NOTICEABLE = 0.005
_TELLING_IN_TORCH = ("torch/optim/", "torch/nn/parallel/", "torch/distributed/")
_MAYBE_WEIGHTS = ("parameters", "other")
BACKWARD = "the backward pass"

Groups = tuple[Sequence[BlockGroup], Sequence[BlockGroup]]  # of the earlier run, and of the later


class Key(NamedTuple):
    place: Function
    detail: str = ""  # ``backward``, ``layer``; or the text of the line, for a script's top level


_CUBLAS = Key(Function("", ""), "cuBLAS")


@dataclass
class _Tally:
    """What one site has alive in one run."""

    bytes: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    stacks: Counter[int] = field(default_factory=Counter)
    groups: list[BlockGroup] = field(default_factory=list)


def telling_frames(side: Side, stack: int, in_torch: bool = False) -> list[Frame]:
    """A stack without the frames that every stack has. Most of torch's count only when it is under test."""
    frames = side.record.stack(stack)
    telling = []
    for frame in frames:
        file = side.relative(frame[0])
        if top_level(file) == "torch":
            plumbing = file.endswith(("nn/modules/module.py", "optim/optimizer.py", "optim/lr_scheduler.py"))
            if plumbing or not (in_torch or file.startswith(_TELLING_IN_TORCH)):
                continue
        if frame[2] != "_" and not side.is_standard(frame[0]) and not side.passes_on(frame):
            telling.append(frame)
    return telling or frames[:1]


class _Tallies:
    def __init__(self, side: Side, in_torch: bool) -> None:
        self.side, self._in_torch = side, in_torch
        #: Layers whose parameters are charged to the function that copied them; with its stack, if it is this side's.
        self.copiers: dict[str, tuple[Key, int]] = {}
        self._frames: dict[int, list[Frame]] = {}

    def frames(self, stack: int) -> list[Frame]:
        if stack not in self._frames:
            self._frames[stack] = telling_frames(self.side, stack, self._in_torch)
        return self._frames[stack]

    def key(self, stack: int, backward: bool = False) -> Key:
        frames = self.frames(stack)
        if not frames:
            return Key(Function("", ""), "backward")
        place = self.side.place(frames[0])
        if backward:
            return Key(place, "backward")
        return Key(place, self.side.text(frames[0]) if place.function == MODULE else "")

    def maker(self, group: BlockGroup) -> Key:
        """What a parameter is charged to, and so what its gradients and optimizer state may be."""
        if group.layer and group.layer[1] in self.copiers:
            return self.copiers[group.layer[1]][0]
        if group.layer:
            return Key(Function(self.side.relative(group.layer[0]), group.layer[1]), "layer")
        return self.key(group.parameter or group.stack)

    def parameters(self, groups: Sequence[BlockGroup]) -> Counter[Key]:
        totals: Counter[Key] = Counter()
        for group in groups:
            if group.kind == "parameters":
                totals[self.maker(group)] += group.bytes
        return totals

    def made(self, groups: Sequence[BlockGroup]) -> Counter[Key]:
        totals: Counter[Key] = Counter()
        for group in groups:
            totals[self.key(group.stack)] += group.bytes
        return totals

    def count(self, groups: Sequence[BlockGroup], remade: set[Key]) -> dict[Key, _Tally]:
        tallies: dict[Key, _Tally] = defaultdict(_Tally)
        for group in groups:
            if group.kind == "parameters" or (group.parameter and self.maker(group) in remade):
                stack, key = group.parameter or group.stack, self.maker(group)
                if group.layer and group.layer[1] in self.copiers:
                    stack = self.copiers[group.layer[1]][1] or stack
            elif group.kind == "workspace" and not group.stack:
                stack, key = 0, _CUBLAS
            else:
                stack = group.stack or group.near
                key = self.key(stack, backward=not group.stack)
            tallies[key].bytes += group.bytes
            tallies[key].kinds[group.kind] += group.bytes
            tallies[key].stacks[stack] += group.bytes
            tallies[key].groups.append(group)
        return tallies

    def site(self, key: Key, tally: _Tally, other: _Tally, other_side: _Tallies) -> Site:
        """Shown at the line that grew most. Lines are matched by their text, since their numbers shift."""
        growth: Counter[str] = Counter()
        for each, counted, sign in ((self, tally, 1), (other_side, other, -1)):
            for stack, size in counted.stacks.items():
                growth[each.line_text(stack)] += sign * size
        stack = max(tally.stacks, key=lambda stack: (growth[self.line_text(stack)], tally.stacks[stack]))
        links = [self.side.link(frame) for frame in self.frames(stack)[: _MOST_CALLERS + 1]]
        first = links[0] if links else Link(name="")
        function = "the cuBLAS library" if key == _CUBLAS else first.name
        if key.detail == "backward":
            near = "the script" if function == "<module>" else function
            function = f"{BACKWARD} near {near}" if near else BACKWARD
        kinds = tally.kinds - other.kinds or tally.kinds
        named = [kind for kind, size in kinds.most_common(3) if size >= kinds.total() / 5]
        if key.detail == "layer":
            file, outline = key.place.file, self.side.outline(key.place.file)
            line = outline.scopes[key.place.function].start if outline and self.side.has(key.place) else None
            return Site(
                function=key.place.function, file=file, line=line, kind=", ".join(named), stack=links, layer=True
            )
        return Site(function=function, file=first.file, line=first.line, kind=", ".join(named), stack=links[1:])

    def line_text(self, stack: int) -> str:
        return "".join(map(self.side.text, self.frames(stack)[:1]))


def size_of(groups: Sequence[BlockGroup]) -> int:
    return sum(group.bytes for group in groups)


def totals(side: Side, groups: Sequence[BlockGroup]) -> Counter[Key]:
    return Counter({key: tally.bytes for key, tally in _Tallies(side, in_torch=False).count(groups, set()).items()})


def of_one(side: Side, groups: Sequence[BlockGroup]) -> list[Site]:
    counter = _Tallies(side, in_torch=False)
    sites = []
    for key, tally in sorted(counter.count(groups, set()).items(), key=lambda item: -item[1].bytes)[:_MOST_SITES]:
        sites.append(counter.site(key, tally, _Tally(), counter))
        sites[-1].after_bytes = tally.bytes
    return sites


def compare(
    sides: tuple[Side, Side],
    groups: Groups,
    sign: int,
    suspects: Suspects,
    weight: float = 1.0,
) -> list[Site]:
    """The sites that moved with the change (``sign`` is +1 for a rise), then those that moved against it.

    Where a function makes parameters of another size than before, their gradients and optimizer state follow from
    that, so they are charged to it and not to the optimizer.
    """
    counters = [_Tallies(side, in_torch=suspects.differs("torch/")) for side in sides]
    differing = _without_same_weights(counters, groups)
    _find_copiers(counters, groups, differing)
    groups = differing
    moved = _moved(counters, groups)
    parameters = [counter.parameters(each) for counter, each in zip(counters, groups, strict=True)]
    parameters[0] = Counter({moved.get(key, key): size for key, size in parameters[0].items()})
    remade = {key for key in parameters[0] | parameters[1] if parameters[0][key] != parameters[1][key]}
    if parameters[0].total() == parameters[1].total():
        remade = set()
    remade |= {old for old, new in moved.items() if new in remade}
    before, after = (counter.count(each, remade) for counter, each in zip(counters, groups, strict=True))
    before = {moved.get(key, key): tally for key, tally in before.items()}
    pairs = {key: (before.get(key, _Tally()), after.get(key, _Tally())) for key in before | after}
    _drop_lookalikes(pairs)

    growth = {key: sign * (new.bytes - old.bytes) for key, (old, new) in pairs.items()}
    total = sum(size for size in growth.values() if size > 0) or 1
    handed_over = _handed_over(pairs, sign)
    explained = {key: abs(size) if size < 0 else max(0, size - handed_over[key]) for key, size in growth.items()}
    ranked = sorted(
        (key for key in growth if abs(growth[key]) > total * _NOTICEABLE),
        key=lambda key: (growth[key] < 0, -explained[key], -abs(growth[key])),
    )
    against = [key for key in ranked if growth[key] < 0][: _MOST_SITES // 3]
    sites = []
    for key in [key for key in ranked if growth[key] > 0][: _MOST_SITES - len(against)] + against:
        tallies = pairs[key]
        larger = int(tallies[1].bytes > tallies[0].bytes)
        site = counters[larger].site(key, tallies[larger], tallies[1 - larger], counters[1 - larger])
        site.before_bytes, site.after_bytes = tallies[0].bytes, tallies[1].bytes
        if key.detail != "layer" and any(side.returned for side in sides):
            site.before_blocks, site.after_blocks = (
                operators.allocations(side, tally.groups) for side, tally in zip(sides, tallies, strict=True)
            )
        sites.append(site)
        share = weight * min(1.0, explained[key] / total) * (1 if growth[key] > 0 else 0.3)
        if key.detail == "layer":
            suspects.functions[Function(key.place.file, f"{key.place.function}.__init__")] += share
            share /= 2  # A loader that changed its dtype remains a suspect.
        suspects.add_gains(
            (sides[larger], tallies[larger].stacks), (sides[1 - larger], tallies[1 - larger].stacks), share
        )
    return sites


def _without_same_weights(counters: list[_Tallies], groups: Groups) -> Groups:
    """Leaves out the weights of a function that has as much alive on both sides, whichever layer has them now.

    A weight that is soon replaced may be known as one in only one of the runs, so ``other`` blocks count too.
    """
    sides = list(zip(counters, groups, strict=True))
    before, after = (counter.made([g for g in each if g.kind in _MAYBE_WEIGHTS]) for counter, each in sides)
    makers = {counter.key(group.stack) for counter, each in sides for group in each if group.kind == "parameters"}
    same = {key for key in makers if before[key] == after[key]}
    old, new = (
        [group for group in each if group.kind not in _MAYBE_WEIGHTS or counter.key(group.stack) not in same]
        for counter, each in sides
    )
    return old, new


def _find_copiers(counters: list[_Tallies], groups: Groups, differing: Groups) -> None:
    """Where a layer of both runs has more in one because its weights were copied or cast, finds who did that."""
    layers, unlike = [_by_layer(each) for each in groups], [_by_layer(each) for each in differing]
    for layer in layers[0].keys() & layers[1].keys():
        if not (gain := size_of(unlike[1][layer]) - size_of(unlike[0][layer])):
            continue
        (less, old), (more, new) = [(each, made[layer]) for each, made in zip(counters, layers, strict=True)][
            :: 1 if gain > 0 else -1
        ]
        # Stacks are numbered as they first appear, so the first maker made the weights and later ones copied them.
        stacks = {more.key(group.stack): group.stack for group in sorted(new, key=lambda group: group.stack)}
        before, after = less.made(old), more.made(new)
        first, *later = stacks
        gaining = [key for key in stacks if after[key] > before[key]]
        if set(gaining) == before.keys() == after.keys():
            continue  # The layer itself is larger.
        if gaining == [first] and later and _sizes(new) <= _sizes(old):
            gaining = later  # The first weights are still alive beside their copies.
        if gaining and (gaining[-1] != first or first not in before):
            more.copiers[layer], less.copiers[layer] = (gaining[-1], stacks[gaining[-1]]), (gaining[-1], 0)


def _by_layer(groups: Sequence[BlockGroup]) -> dict[str, list[BlockGroup]]:
    layers = defaultdict(list)
    for group in groups:
        if group.layer and group.kind == "parameters":
            layers[group.layer[1]].append(group)
    return layers


def _sizes(groups: Sequence[BlockGroup]) -> set[int]:
    return {size for group in groups for size, _ in group.sizes}


def _moved(counters: list[_Tallies], groups: Groups) -> dict[Key, Key]:
    """The later key of each earlier one whose function was moved or renamed."""
    old, new = (counter.count(each, set()) for counter, each in zip(counters, groups, strict=True))
    moved: dict[Key, Key] = {}
    for key in old:
        if key not in new and key.place.file:
            place = counterpart(key.place, counters[0].side, counters[1].side)
            if place and place != key.place and Key(place, key.detail) not in moved.values():
                moved[key] = Key(place, key.detail)
    return moved


def _handed_over(pairs: dict[Key, tuple[_Tally, _Tally]], sign: int) -> dict[Key, int]:
    """The weights that each site only took over from others, as when experts are stacked. They explain no change."""
    growth = {key: sign * (new.kinds["parameters"] - old.kinds["parameters"]) for key, (old, new) in pairs.items()}
    gained = sum(size for size in growth.values() if size > 0)
    lost = gained - sum(growth.values())
    return {key: size * min(lost, gained) // gained if size > 0 else 0 for key, size in growth.items()}


def _drop_lookalikes(pairs: dict[Key, tuple[_Tally, _Tally]]) -> None:
    """A site that vanished and one that appeared with the very same bytes of each kind are one, rewritten."""
    gone = {tuple(sorted(old.kinds.items())): key for key, (old, new) in pairs.items() if not new.bytes}
    for key, (old, new) in list(pairs.items()):
        if not old.bytes and (twin := gone.pop(tuple(sorted(new.kinds.items())), None)):
            del pairs[key], pairs[twin]


def kinds(before: Sequence[BlockGroup], after: Sequence[BlockGroup]) -> dict[str, tuple[int, int]]:
    totals: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for total, groups in zip(totals, (before, after), strict=True):
        for group in groups:
            total[group.kind] += group.bytes
    return {kind: (totals[0][kind], totals[1][kind]) for kind, _ in (totals[0] | totals[1]).most_common()}


def split(groups: Sequence[BlockGroup]) -> dict[str, int]:
    """In the words that people use for a model's memory."""
    totals = dict.fromkeys(("weights", "gradients", "optimizer state", "activations", "other"), 0)
    for group in groups:
        kind = {"parameters": "weights", "buffers": "weights", "workspace": "other"}.get(group.kind, group.kind)
        totals[kind] = totals.get(kind, 0) + group.bytes
    return totals
