"""Redoes an operator on the CPU: at once if it is small, else only when its result is asked for.

Most large results, such as a four-dimensional attention mask, are never asked for, and so cost nothing.
"""

from __future__ import annotations

from typing import Any, Callable, Iterator, NamedTuple

import torch

from . import contents, invented, notes
from .contents import Content, View
from .dispatch import leaves

_GUARDS_ARE_CONTEXTS = hasattr(torch._C._DisableAutocast, "__enter__")

_KEPT_BYTES = 32 << 20
"""Larger results are computed again when next needed."""

MOST_WORK = 1 << 32
"""Elements read and written to answer one question."""


class Target(NamedTuple):
    """A block that a step writes. The view's content is what was there before."""

    view: View
    size: int
    result: int | None
    """Its place among the operator's results, or ``None`` for an argument changed in place."""


class OperatorCall:
    """A call of ``function``, with a ``View`` for each tensor among its arguments."""

    def __init__(
        self, name: str, function: Callable[..., Any], arguments: dict[str, Any], targets: list[Target], work: int
    ) -> None:
        self.name = name
        self.function = function
        self.arguments = arguments
        self.targets = targets
        self.work = work
        self.inputs = [view.content for view in (*views(list(arguments.values())), *(t.view for t in targets))]
        earlier = self.waits_for()
        self.depth: int = 1 + max((step.depth for step in earlier), default=0)
        self.path_work: int = work + max((step.path_work for step in earlier), default=0)
        self.made_up = any(content is None or content.made_up for content in self.inputs)
        self.results: list[Any] | None = None

    def waits_for(self) -> list[OperatorCall]:
        return [content.step for content in self.inputs if content and content.step and content.step.results is None]

    def run(self, ready: dict[OperatorCall, list[Any]]) -> list[Any]:
        """A flat tensor for each target, or ``None`` where there is no answer."""
        try:
            with OnCpu():
                return self._run(ready)
        except _Unknown:
            pass
        except Exception as error:
            lacks_kernel = isinstance(error, NotImplementedError) or "not implemented for" in str(error)
            if not (self.made_up or lacks_kernel):
                notes.failed(self.name, error)
        return [None] * len(self.targets)

    def _run(self, ready: dict[OperatorCall, list[Any]]) -> list[Any]:
        changed = {}
        for view, size, result in self.targets:
            if result is None:
                before = _data(view.content, ready)
                changed[view.address] = _zeros(size, view.dtype) if before is None else before.clone()

        def thaw(value: Any) -> Any:
            if isinstance(value, Written):
                return value.view.over(changed[value.view.address]) if value.view.elements else _tensor(value.view, {})
            if isinstance(value, View):
                return _tensor(value, ready)
            return [thaw(item) for item in value] if isinstance(value, list) else value

        results = list(leaves(self.function({name: thaw(value) for name, value in self.arguments.items()})))
        return [
            changed[view.address] if i is None else _laid_out(results[i], view, size) if i < len(results) else None
            for view, size, i in self.targets
        ]

    def keep(self, results: list[Any]) -> None:
        self.results, self.arguments, self.inputs, self.targets = results, {}, [], []


class Written(NamedTuple):
    """An argument that the operator changes."""

    view: View


class _Unknown(Exception):
    """An earlier step gave no answer."""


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
    return torch.zeros(-(-size // contents.width_of(dtype)), dtype=dtype)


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


def backlog(content: Content) -> list[OperatorCall]:
    """The steps still to run for this content, in an order in which they can."""
    order: dict[OperatorCall, None] = {}
    stack = [content.step] if content.step and content.step.results is None else []
    while stack:
        waiting = [step for step in stack[-1].waits_for() if step not in order]
        if waiting:
            stack.extend(waiting)
        else:
            order[stack.pop()] = None
    return list(order)


def evaluate(view: View, most_work: int = MOST_WORK) -> Any:
    """The view's values as a CPU tensor, which must not be changed. ``None`` if they are unknown or cost too much."""
    if view.content is None:
        return None
    order = backlog(view.content)
    if sum(step.work for step in order) > most_work:
        return None
    needs = {step: step.waits_for() for step in order}
    last_use = {earlier: step for step in order for earlier in needs[step]}
    ready: dict[OperatorCall, list[Any]] = {}
    for step in order:
        ready[step] = step.results or step.run(ready)
        size = sum(target.size for target in step.targets)
        if size <= _KEPT_BYTES:
            step.keep(ready[step])
            contents.hold(size)
        for earlier in needs[step]:
            if last_use[earlier] is step:
                ready.pop(earlier, None)
    try:
        return _tensor(view, ready)
    except _Unknown:
        return None
