"""Redoes an operator on the CPU: at once if it is small, else only when its result is asked for.

Most large results, such as a four-dimensional attention mask, are never asked for, and so cost nothing.
"""

from __future__ import annotations

import mmap
from collections import Counter
from typing import Any, Callable, Iterator, NamedTuple

from . import budget, contents, invented, notes
from .contents import Content, View
from .costs import Cost
from .dispatch import leaves
from .unpatched import torch

_GUARDS_ARE_CONTEXTS = hasattr(torch._C._DisableAutocast, "__enter__")

_KEPT_BYTES = 32 << 20
"""Larger results are kept only once they have been needed twice."""

MOST_WORK = 1 << 32
"""Elements read and written to answer one question."""

STEP_BYTES = 4 << 10
"""About what Python takes to remember a step."""

_CONVERTING_AS_THEY_GO = (
    "aten::copy_",
    "aten::where",
    "aten::masked_",
    "aten::index",
    "aten::_index",
    "aten::scatter",
    "aten::gather",
)

# As work: Python's own time to run a step, to look at one, and to list the allocator's blocks.
_RUNNING, _VISITING, _SWEEPING = 1 << 16, 1 << 12, 1 << 26


class Target(NamedTuple):
    """A block that a step writes. The view's content is what was there before."""

    view: View
    size: int
    result: int | None
    """Its place among the operator's results, or ``None`` for an argument changed in place."""


class OperatorCall:
    """A call of ``function``, with a ``View`` for each tensor among its arguments."""

    def __init__(
        self, name: str, function: Callable[..., Any], arguments: dict[str, Any], targets: list[Target], cost: Cost
    ) -> None:
        self.name = name
        self.function = function
        self.arguments = arguments
        self.targets = targets
        self.work, self.scratch = cost
        self.size = sum(target.size for target in targets)
        self.inputs = [view.content for view in (*views(list(arguments.values())), *(t.view for t in targets))]
        earlier = self.waits_for()
        self.depth: int = 1 + max((step.depth for step in earlier), default=0)
        self.path_work: int = self.work + max((step.path_work for step in earlier), default=0)
        self.made_up = any(content is None or content.made_up for content in self.inputs)
        self.results: list[Any] | None = None
        self.ran_before = False
        self._claim = budget.Claim(STEP_BYTES)

    def waits_for(self) -> list[OperatorCall]:
        return [content.step for content in self.inputs if content and content.step and content.step.results is None]

    def overwrites(self) -> OperatorCall | None:
        """The earlier step whose only result this one changes in place, and does not also read."""
        view, _, result = self.targets[0]
        earlier = view.content.step if view.content and result is None else None
        return earlier if earlier and len(earlier.targets) == 1 and self.waits_for().count(earlier) == 1 else None

    def scratch_bytes(self) -> int:
        """Includes the copies that the CPU makes of operands to bring them to one type."""
        operands = [*views(list(self.arguments.values())), *(target.view for target in self.targets)]
        widest = max(contents.width_of(view.dtype) for view in operands)
        if self.name.startswith(_CONVERTING_AS_THEY_GO):
            return self.scratch
        return self.scratch + sum(view.elements * widest for view in operands if contents.width_of(view.dtype) < widest)

    def run(self, ready: dict[OperatorCall, list[Any]], in_place: bool = False) -> list[Any]:
        """A flat tensor for each target, or ``None`` where there is no answer.

        ``in_place`` says that nothing else needs the result that this step overwrites, which saves copying it.
        """
        try:
            with OnCpu():
                return self._run(ready, in_place)
        except _Unknown:
            pass
        except Exception as error:
            lacks_kernel = isinstance(error, NotImplementedError) or "not implemented for" in str(error)
            if not (self.made_up or lacks_kernel):
                notes.failed(self.name, error)
        return [None] * len(self.targets)

    def _run(self, ready: dict[OperatorCall, list[Any]], in_place: bool) -> list[Any]:
        changed = {}
        for view, size, result in self.targets:
            if result is None:
                before = _data(view.content, ready)
                if before is None:
                    changed[view.address] = _zeros(size, view.dtype)
                else:
                    changed[view.address] = before if in_place and view is self.targets[0].view else before.clone()

        arguments = {name: _thawed(value, changed, ready) for name, value in self.arguments.items()}
        results = list(leaves(self.function(arguments)))
        return [
            changed[view.address] if i is None else _laid_out(results[i], view, size) if i < len(results) else None
            for view, size, i in self.targets
        ]

    def keep(self, results: list[Any]) -> None:
        for data in results:
            if data is not None:
                budget.claim(data)
        self.results, self.arguments, self.inputs, self.targets = results, {}, [], []


class Written(NamedTuple):
    """An argument that the operator changes."""

    view: View


class _Unknown(Exception):
    """An earlier step gave no answer."""


def _thawed(value: Any, changed: dict[int, Any], ready: dict[OperatorCall, list[Any]]) -> Any:
    """As a closure that calls itself, this would be a reference cycle, and keep every result until a collection."""
    if isinstance(value, Written):
        return value.view.over(changed[value.view.address]) if value.view.elements else _tensor(value.view, {})
    if isinstance(value, View):
        return _tensor(value, ready)
    return [_thawed(item, changed, ready) for item in value] if isinstance(value, list) else value


def views(value: Any) -> Iterator[View]:
    if isinstance(value, View):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from views(item)


class OnCpu:
    """A context in which to compute, unseen by the script's autocast and autograd."""

    def __enter__(self) -> None:
        # In torch 2.0 these act while they exist; later they are context managers.
        self._guards = [torch._C._AutoDispatchBelowAutograd(), torch._C._DisableAutocast()]
        for guard in self._guards if _GUARDS_ARE_CONTEXTS else ():
            guard.__enter__()

    def __exit__(self, *error: object) -> None:
        while self._guards:
            if _GUARDS_ARE_CONTEXTS:
                self._guards[-1].__exit__(*error)
            self._guards.pop()


def _zeros(size: int, dtype: Any) -> Any:
    """Large ones come straight from the kernel, and take neither time nor RAM until they are written."""
    width = contents.width_of(dtype)
    count = -(-size // width)
    if size <= _KEPT_BYTES:
        return torch.zeros(count, dtype=dtype)
    return torch.frombuffer(mmap.mmap(-1, count * width, mmap.MAP_PRIVATE), dtype=dtype)


def _data(content: Content | None, ready: dict[OperatorCall, list[Any]]) -> Any:
    if content is None or content.step is None:
        return content and content.data
    results = content.step.results or ready[content.step]
    if results[content.index] is None:
        raise _Unknown
    return results[content.index]


def _tensor(view: View, ready: dict[OperatorCall, list[Any]]) -> Any:
    if view.content is None:
        return invented.values(view.shape, view.dtype)
    data = _data(view.content, ready)
    if data is not None:
        return view.over(data)
    if view.elements <= 1 << 16:
        return torch.zeros(view.shape, dtype=view.dtype)
    return torch.zeros((), dtype=view.dtype).expand(view.shape)


def _laid_out(result: Any, view: View, size: int) -> Any:
    """The block that holds ``result`` where the card's kernel would have put it."""
    if result.numel() != view.elements:
        return None  # by-products, such as saved statistics, differ between devices
    count = size // contents.width_of(view.dtype)
    plain = not (view.offset or result.storage_offset() or view.conjugate or result.is_conj() or result.is_neg())
    if plain and count == view.elements and (result.dtype, result.stride()) == (view.dtype, view.stride):
        return result.as_strided((count,), (1,))
    data = torch.zeros(count, dtype=view.dtype)
    view.over(data).copy_(result.reshape(view.shape))
    return data


def backlog(content: Content) -> list[OperatorCall] | None:
    """The steps still to run for this content, in an order in which they can. ``None`` if they are too many."""
    order: dict[OperatorCall, None] = {}
    stack = [content.step] if content.step and content.step.results is None else []
    while stack:
        budget.spend(_VISITING)
        if budget.work_left < 0:
            budget.work_left = 0
            return None
        waiting = [step for step in stack[-1].waits_for() if step not in order]
        if waiting:
            stack.extend(waiting)
        else:
            order[stack.pop()] = None
    return list(order)


class Plan:
    """How a backlog is run, and the work and the most RAM that it will take."""

    def __init__(self, order: list[OperatorCall]) -> None:
        self.needs = {step: step.waits_for() for step in order}
        uses = Counter(earlier for step in order for earlier in self.needs[step])
        self.last_use = {earlier: step for step in order for earlier in self.needs[step]}
        self.overwritten = {x for x in map(OperatorCall.overwrites, order) if x and uses[x] == 1}
        self.work = self.ram = live = 0
        for step in order:
            new = step.size - (step.targets[0].size if self.runs_in_place(step) else 0)
            self.work += _RUNNING + step.work + new // 8
            self.ram = max(self.ram, live + new + step.scratch_bytes())
            live += step.size - sum(earlier.size for earlier in self._done_with(step))

    def runs_in_place(self, step: OperatorCall) -> bool:
        return step.overwrites() in self.overwritten

    def _done_with(self, step: OperatorCall) -> set[OperatorCall]:
        return {earlier for earlier in self.needs[step] if self.last_use[earlier] is step}

    def run(self, keep_last: bool) -> dict[OperatorCall, list[Any]]:
        """Gives the last step's results."""
        ready: dict[OperatorCall, list[Any]] = {}
        for step in self.needs:
            ready[step] = step.results or step.run(ready, self.runs_in_place(step))
            wanted = step.size <= _KEPT_BYTES or step.ran_before or (keep_last and step not in self.last_use)
            wanted = wanted and step not in self.overwritten and budget.kept + self.ram + step.size <= budget.MOST_RAM
            if wanted and contents.has_room(step.size, needed=False):
                step.keep(ready[step])
            step.ran_before = True
            for earlier in self._done_with(step):
                del ready[earlier]
        return ready


def afford(work: int, ram: int, needed: bool = True) -> bool:
    """Take work from the budget, if it has that and the RAM. The user is told when ``needed`` values are refused."""
    if work <= budget.work_left - _SWEEPING and ram <= budget.MOST_RAM < ram + budget.kept:
        budget.spend(_SWEEPING)
        contents.sweep()
    lacking = "work" if work > budget.work_left else "RAM" if ram + budget.kept > budget.MOST_RAM else None
    if not lacking:
        budget.spend(work)
    elif needed:
        notes.over_budget(lacking)
    return not lacking


def evaluate(view: View, needed: bool = True, keep: bool = False) -> Any:
    """The view's values as a CPU tensor, which must not be changed. ``None`` if they are unknown or cost too much."""
    if view.content is None:
        return None
    order, ready = backlog(view.content), {}
    if order is None or sum(step.work for step in order) > MOST_WORK:
        if needed:
            notes.over_budget("work")
        return None
    if order:
        plan = Plan(order)
        if not afford(plan.work, plan.ram, needed):
            return None
        ready = plan.run(keep)
    try:
        return _tensor(view, ready)
    except _Unknown:
        return None
