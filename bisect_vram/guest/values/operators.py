"""Runs each CUDA operator for its allocations, then works out what its results would have held."""

from __future__ import annotations

import functools
import zlib
from typing import Any, Callable

from ..output import note
from . import budget, contents, costs, invented, notes, steps
from .contents import Blank, Content, View, blocks
from .costs import Cost
from .dispatch import Args, Kwargs, Operator, Route, leaves
from .hollow import extent
from .steps import OperatorCall, Target, Written
from .traits import Traits, scratch, traits_of
from .unpatched import torch

_AT_ONCE = 1 << 16
"""Operators on tensors of up to this many elements are redone at once."""

_MOST_EXTRA_AT_ONCE = 1 << 21
"""Unless they take this much more work than reading and writing them, as attention over a long sequence does."""

_LARGEST_PRODUCT = 1 << 18
"""Matrix products and the like are never redone on larger tensors."""

_LARGEST_GUESS = 1 << 24
"""Flags and integers are never derived from stand-ins for larger tensors."""

_LARGEST_BLOCK = 1 << 30

_LONGEST_CHAIN, _LONGEST_COSTLY_CHAIN = 200, 20_000
"""After this many unread steps, floats are given up and integers are computed: later, if they are costly to keep."""

_COSTLY_BYTES = 32 << 20


def allocate(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    tensor = op.call(route, args, kwargs)
    blocks[tensor.data_ptr()] = Blank(extent(tensor))
    return tensor


def resize(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """A tensor that grows moves to a new block, and takes its old bytes along."""
    address = contents.address_of(args[0])
    before = blocks.get(address) if address else Blank()
    tensor = op.call(route, args, kwargs)
    if tensor.numel() and contents.address_of(tensor) != address:
        size = contents.reach(tensor)
        blocks[contents.address_of(tensor)] = Blank(size) if type(before) is Blank else size
        if isinstance(before, Content):
            old = View(before, address, torch.uint8, (before.size,), (1,), 0, False, False)
            new = View(Content(size, False), 0, torch.uint8, (size,), (1,), 0, False, False)
            step = OperatorCall(op.qualified, _padded, {"old": old, "size": size}, [Target(new, size, 0)], Cost(size))
            contents.record(tensor, Content(size, step.made_up, step=step))
    return tensor


def _padded(arguments: dict[str, Any]) -> Any:
    old = arguments["old"][: arguments["size"]]
    return torch.cat([old, old.new_zeros(arguments["size"] - len(old))])


def run(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """The handler of most operators. With full-size models nearly every call has unknown inputs and float results."""
    traits = traits_of(op)
    budget.work_left += budget.WORK_PER_OPERATOR
    if scratch.active:
        return _run_blindly(traits, route, args, kwargs)
    known = traits.computable and _has_inputs(traits, args, kwargs)
    changed = op.tensors(traits.written, args, kwargs) if traits.written else None
    if changed:
        return _run_in_place(traits, route, args, kwargs, changed, known)

    seed = _seed(traits, args, kwargs) if traits.is_random else None
    result = traits.allocate(route, args, kwargs)
    created = [result] if type(result) is torch.Tensor else list(leaves(result))
    discrete = False
    for tensor in created:
        if tensor.is_cuda and not tensor.is_sparse:
            blocks[contents.address_of(tensor)] = contents.reach(tensor)
            discrete = invented.is_discrete(tensor.dtype)
    if known:
        _derive(traits, _frozen(traits, args, kwargs), [], created, seed)
    elif discrete:
        _guess(traits, _frozen(traits, args, kwargs), [], created, seed)
    return result


def _run_blindly(traits: Traits, route: Route, args: Args, kwargs: Kwargs) -> Any:
    result = traits.op.call(route, args, kwargs)
    for tensor in (*traits.op.tensors(traits.written, args, kwargs), *leaves(result)):
        if tensor.is_cuda and not tensor.is_sparse and tensor.numel():
            contents.forget(tensor)
    return result


def _has_inputs(traits: Traits, args: Args, kwargs: Kwargs) -> bool:
    inputs = traits.op.tensors(traits.read, args, kwargs)
    for tensor in inputs:
        entry = blocks.get(contents.address_of(tensor))
        unknown = not isinstance(entry, Content) and tensor.is_cuda and tensor.numel()
        if unknown and not (traits.scatters and tensor is args[0] and type(entry) is Blank):
            return False
    return not traits.is_product or all(map(_worth_multiplying, inputs))


def _worth_multiplying(tensor: Any) -> bool:
    """Hollow weights would give ties, and send every token to the same expert. Stand-ins do better."""
    content = contents.content_of(tensor)
    return tensor.numel() <= _LARGEST_PRODUCT and not (content and content.made_up)


def _run_in_place(traits: Traits, route: Route, args: Args, kwargs: Kwargs, changed: list[Any], known: bool) -> Any:
    """Arguments are frozen before the call, since a kernel may change them through other operators."""
    if not (known or traits.returns_new or invented.is_discrete(changed[-1].dtype)):
        result = traits.allocate(route, args, kwargs)
        for tensor in changed:
            if tensor.is_cuda and tensor.numel():
                contents.forget(tensor)
        return result
    wanted = known or invented.is_discrete(changed[-1].dtype)
    arguments = _frozen(traits, args, kwargs) if wanted else {}
    before = [(contents.address_of(tensor), blocks.get(contents.address_of(tensor))) for tensor in changed]
    seed = _seed(traits, args, kwargs) if traits.is_random else None
    result = traits.allocate(route, args, kwargs)

    created = [x for x in leaves(result) if not any(x is y for y in changed)] if traits.returns_new else []
    for tensor in created:
        blocks[contents.address_of(tensor)] = contents.reach(tensor)
    for tensor, (address, entry) in zip(changed, before):
        now = contents.address_of(tensor)
        if tensor.is_cuda and tensor.numel():
            blocks[now] = entry if now == address and entry is not None else Blank(contents.reach(tensor))

    targets = _rewritten(traits, arguments, args, kwargs) if wanted else None
    for tensor in changed:
        if tensor.is_cuda and tensor.numel():
            contents.forget(tensor)
    if targets is not None:
        (_derive if known else _guess)(traits, arguments, targets, created, seed)
    return result


def _frozen(traits: Traits, args: Args, kwargs: Kwargs) -> dict[str, Any]:
    named = {**dict(zip(traits.op.names, traits.op.with_tensors(args))), **kwargs}
    return {name: _freeze(value) for name, value in named.items()}


def _freeze(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return contents.freeze(value)
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return [_freeze(item) for item in value] if isinstance(value, (list, tuple)) else value


def _rewritten(traits: Traits, arguments: dict[str, Any], args: Args, kwargs: Kwargs) -> list[Target] | None:
    """Mark the arguments that were written, and give their blocks. ``None`` if the rest of one is unknown."""
    targets: dict[int, Target] = {}
    for slot in traits.written:
        marked = []
        for tensor in traits.op.tensors([slot], args, kwargs):
            address, size = contents.address_of(tensor), contents.size_of(tensor)
            fresh = slot.name in traits.overwritten and contents.fills_block(tensor)
            blank = type(blocks.get(address)) is Blank and (slot.name in traits.overwritten or traits.scatters)
            content = Content(size, False) if fresh or blank else contents.content_of(tensor)
            if content is None or not tensor.is_cuda:
                return None
            view = contents.view_of(tensor, content)
            marked.append(Written(view))
            if view.elements:
                targets.setdefault(address, Target(view, size, None))
        if marked:
            arguments[slot.name] = marked if isinstance(arguments[slot.name], list) else marked[0]
    return list(targets.values())


def _seed(traits: Traits, args: Args, kwargs: Kwargs) -> int:
    """Follows the card's generator, so that seeding and restoring it work. The draws are not the card's own."""
    generator = kwargs.get("generator") or next((x for x in args if isinstance(x, torch.Generator)), None)
    if generator is None:
        torch.cuda.init()
        tensors = [x for x in traits.op.tensors(traits.op.slots, args, kwargs) if x.is_cuda]
        generator = torch.cuda.default_generators[tensors[0].device.index if tensors else torch.cuda.current_device()]
    return zlib.crc32(bytes(generator.get_state()[-16:].tolist()))


def _derive(
    traits: Traits, arguments: dict[str, Any], targets: list[Target], created: list[Any], seed: int | None
) -> None:
    for index, tensor in enumerate(created):
        if tensor.is_cuda and not tensor.is_sparse and tensor.numel():
            size = contents.reach(tensor)
            targets.append(Target(contents.view_of(tensor, Content(size, False)), size, index))
    if not targets or len({view.address for view, _, _ in targets}) < len(targets):
        return  # nothing to fill, or results that share a block
    if _writes_zeros(traits, arguments, targets):
        blocks.update((view.address, view.content) for view, _, _ in targets if view.content)
        return
    sizes = [view.elements for view in (*steps.views(list(arguments.values())), *(x.view for x in targets))]
    largest_block = max(size for _, size, _ in targets)
    largest = max(*sizes, largest_block // 8)
    if largest_block > _LARGEST_BLOCK or (traits.is_product and largest > _LARGEST_PRODUCT):
        return
    extra = costs.extra(traits.op.name, traits.is_product, traits.is_random, arguments, sizes)
    cost = Cost(sum(sizes) + extra.work, extra.scratch)
    step = OperatorCall(traits.op.qualified, functools.partial(traits.compute, seed), arguments, targets, cost)
    if step.depth == 1 and largest <= _AT_ONCE and extra.work <= _MOST_EXTRA_AT_ONCE:
        if contents.has_room(step.size):
            for (view, size, _), data in zip(targets, step.run({})):
                if data is not None:
                    blocks[view.address] = Content(size, step.made_up, budget.claim(data))
    elif step.path_work <= steps.MOST_WORK and contents.has_room(steps.STEP_BYTES):
        _defer(step)


def _defer(step: OperatorCall) -> None:
    targets = step.targets
    if step.depth > _LONGEST_CHAIN and not invented.is_discrete(targets[0].view.dtype):
        return
    for index, (view, size, _) in enumerate(targets):
        blocks[view.address] = content = Content(size, step.made_up, step=step, index=index)
    if step.depth > (_LONGEST_COSTLY_CHAIN if step.size > _COSTLY_BYTES else _LONGEST_CHAIN):
        steps.evaluate(view._replace(content=content), keep=True)
        if step.results is None:  # Otherwise every later step would try the whole chain again.
            blocks.update((view.address, size) for view, size, _ in targets)


def _writes_zeros(traits: Traits, arguments: dict[str, Any], targets: list[Target]) -> bool:
    """Whether zeros go over zeros, as in ``zeros_like``: true at any size, and free."""
    if traits.op.name not in ("zero_", "_foreach_zero_"):
        return False
    return all(view.content and view.content.is_zero for view, _, _ in targets)


def _guess(
    traits: Traits, arguments: dict[str, Any], targets: list[Target], created: list[Any], seed: int | None
) -> None:
    """Give plausible values to flags and integers that come from unknown inputs."""
    inputs = list(steps.views(list(arguments.values())))
    outputs = [target.view for target in targets] + [contents.view_of(tensor, None) for tensor in created]
    if not outputs or not inputs:
        return
    name, last = traits.op.name, outputs[-1]
    if name in invented.CHOOSERS and (len(outputs) > 1 or name in ("argmax", "argmin", "multinomial")):
        size = contents.reach(created[-1]) if created else targets[-1].size
        _invent(last, size, functools.partial(_choose, name, inputs[0].shape, arguments.get("dim"), last.shape))
    elif name == "all" and inputs[0].content is None and created:
        # As in isfinite(x).all(): like any() of unknown flags, it finds nothing amiss.
        _invent(last, contents.reach(created[-1]), lambda _: torch.ones(last.shape, dtype=last.dtype))
    elif traits.computable and not traits.is_product and all(invented.is_discrete(view.dtype) for view in outputs):
        largest = max((view.elements for view in inputs if view.content is None), default=0)
        if largest <= _LARGEST_GUESS:
            _derive(traits, arguments, targets, created, seed)


def _choose(name: str, source: tuple[int, ...], dim: int | None, shape: tuple[int, ...], _: Any) -> Any:
    several = name in ("topk", "sort", "multinomial")
    dim = -1 if dim is None and (several or not name.startswith("arg")) else dim
    options = source[dim] if source and dim is not None else torch.Size(source).numel()
    return invented.choices(shape, dim if several else None, options)


def _invent(view: View, size: int, function: Callable[[Any], Any]) -> None:
    if view.elements:
        target = Target(view._replace(content=None), size, 0)
        step = OperatorCall("stand-in", function, {}, [target], Cost(3 * view.elements, 2 * size))
        blocks[view.address] = Content(size, True, step=step)


def check_overflow(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """The gradient scaler's check. Unknown gradients are taken to be finite, so the optimizer steps."""
    gradients, found, scale = args
    flag = contents.content_of(found)
    known = all(contents.content_of(tensor) for tensor in (*gradients, found, scale))
    result = run(op, route, args, kwargs) if known else op.call(route, args, kwargs)
    if not known or contents.content_of(found) is None:
        for gradient in gradients:
            contents.forget(gradient)
        if flag is not None:
            contents.record(found, Content(flag.size, True, flag.data, flag.step, flag.index))
    return result


def convolve(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    if torch._C._get_cudnn_benchmark():
        note("estimate", "The workspace of cudnn.benchmark's search is left out.")
    return run(op, route, args, kwargs)


def repeat_interleave(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """Like ``bincount``, it reads its result's length from the card."""
    content = contents.content_of(args[0])
    if kwargs.get("output_size") is None and (content is None or content.made_up):
        notes.shaped(op.name)
    return run(op, route, args, kwargs)
