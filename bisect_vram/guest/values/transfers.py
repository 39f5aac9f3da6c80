"""Values on their way to and from the card, and operators whose result's shape depends on them."""

from __future__ import annotations

import math
import threading
from typing import Any

from . import budget, contents, costs, hollow, invented, notes, offloaded, operators, steps
from .contents import Content
from .dispatch import Args, Kwargs, Operator, Route
from .unpatched import torch

_ALWAYS_KEPT = 1 << 20
_MOST_UPLOADED = 512 << 20
"""Bytes of larger weights and inputs that are shadowed in host memory at one time."""

_BYTES = (torch.int8, torch.uint8)
"""Quantised weights and images, more often than indices."""

_ALWAYS_SCANNED = 1 << 16
"""Elements that are counted, compared or sorted whatever is left of the budget."""

_CHEAP = 1 << 22
_float_work_left = 1 << 29
"""Floats are mostly read to be logged or saved, so a process spends only so much on computing large ones."""


class _Unique(threading.local):
    count: int | None = None
    """While the kernel of ``unique`` runs, the answer to the one number that it reads."""


_unique = _Unique()


class _Upload(Content):
    __slots__ = ()
    held = 0

    def __init__(self, data: Any) -> None:
        super().__init__(hollow.extent(data), False, budget.claim(data))
        _Upload.held += self.size

    def __del__(self) -> None:
        type(self).held -= self.size


def copy(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    target, source = args[:2]
    if not isinstance(source, torch.Tensor) or not target.numel():
        return operators.run(op, route, args, kwargs)
    if target.is_cuda and target.dtype == source.dtype == torch.uint8 and target.dim() == 1:
        # Whole storages are copied like this, by torch.load and deepcopy. No operator saw them allocated.
        size = target.untyped_storage().nbytes()
        if size != contents.size_of(target):
            contents.blocks[contents.address_of(target)] = size
    if not target.is_cuda:
        op.call(route, args, kwargs)
        _download(target, source)
    elif source.is_cuda and target.dtype.is_floating_point and contents.is_unknown(source):
        # A cast of activations or weights: with a full-size model, the commonest call of all.
        budget.work_left += budget.WORK_PER_OPERATOR
        op.call(route, args, kwargs)
        contents.forget(target)
    elif source.shape == target.shape and contents.fills_block(target):
        if source.is_cuda:
            return _duplicate(op, route, args, kwargs)
        op.call(route, args, kwargs)
        _upload(target, source)
    elif not source.is_cuda and hollow.extent(source) > _ALWAYS_KEPT and not _worth_keeping(source):
        op.call(route, args, kwargs)
        contents.forget(target)
    else:
        operators.run(op, route, args, kwargs)
    return target


def _duplicate(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    target, source = args[:2]
    content = contents.content_of(source)
    if content is not None:
        plain = not (source.is_conj() or source.is_neg() or target.is_conj() or target.is_neg())
        same = plain and (source.dtype, source.stride()) == (target.dtype, target.stride())
        if content.is_zero or (same and contents.fills_block(source)):
            op.call(route, args, kwargs)
            contents.record(target, Content(hollow.extent(target), content.made_up) if content.is_zero else content)
            return target
    return operators.run(op, route, args, kwargs)


def _upload(target: Any, source: Any) -> None:
    size = hollow.extent(target)
    if hollow.is_large(source) and hollow.is_zero(source):
        stands_in = not invented.is_discrete(source.dtype) and hollow.is_hollow(source)
        contents.record(target, Content(size, stands_in))
    elif _has_room_for(target):
        with steps.OnCpu():
            data = torch.empty(target.numel(), dtype=target.dtype, device="cpu")
            contents.view_of(target, None).over(data).copy_(source)
        contents.record(target, _Upload(data))
    else:
        contents.forget(target)


def _has_room_for(tensor: Any) -> bool:
    size = hollow.extent(tensor)
    wanted = size <= _ALWAYS_KEPT or _worth_keeping(tensor)
    # Asked even for a tensor that is not wanted, since asking makes room once earlier uploads have been freed.
    return contents.has_room(size, needed=wanted) and wanted


def _worth_keeping(tensor: Any) -> bool:
    """Masks and ids always are."""
    is_index = invented.is_discrete(tensor.dtype) and tensor.dtype not in _BYTES
    return is_index or _Upload.held + hollow.extent(tensor) <= _MOST_UPLOADED


def fetch(tensor: Any, decisive: bool = True) -> tuple[Any, bool]:
    """A tensor's values on the CPU (``None`` if unknown), and whether they are made up."""
    global _float_work_left
    view = contents.view_of(tensor, contents.content_of(tensor))
    if view.content is None:
        return None, True
    if not decisive:
        work = sum(step.work for step in steps.backlog(view.content) or ())
        if work > _CHEAP:
            if view.content.made_up or work > _float_work_left:
                return None, True
            _float_work_left -= work
    values = steps.evaluate(view, needed=decisive)
    return values, values is None or view.content.made_up


def fetch_or_invent(tensor: Any, decisive: bool = True) -> tuple[Any, bool]:
    if not tensor.is_cuda:
        return tensor, False
    values, made_up = fetch(tensor, decisive)
    return invented.values(tensor.shape, tensor.dtype) if values is None else values, made_up


def _download(target: Any, source: Any) -> None:
    discrete = invented.is_discrete(source.dtype)
    is_weight = hollow.is_large(target) and (not discrete or source.dtype in _BYTES)
    content = contents.content_of(source)
    with steps.OnCpu():
        if content is not None and content.is_zero:
            values, made_up = None, content.made_up
        elif is_weight:
            values, made_up = fetch(source, decisive=False)
        else:
            values, made_up = fetch_or_invent(source, decisive=discrete)
        if values is None:
            hollow.clear(target)
            if made_up and is_weight:
                offloaded.arrived(target)
        else:
            target.copy_(values)
    if made_up and is_weight:
        notes.read_in_bulk()
    elif made_up:
        notes.read(discrete and source.dtype not in _BYTES, "was copied to the host, where it may steer control flow")


def item(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    op.call(route, args, kwargs)
    if _unique.count is not None:
        return _unique.count
    discrete = invented.is_discrete(args[0].dtype)
    values, made_up = fetch_or_invent(args[0], decisive=discrete)
    if made_up:
        notes.read(discrete)
    return values.item()


def equal(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    op.call(route, args, kwargs)
    if args[0].shape != args[1].shape:
        return False
    (left, left_made_up), (right, right_made_up) = (_scanned(x, costs.Cost(x.numel())) for x in args)
    if left_made_up or right_made_up:
        notes.read(True)
    if _is_uniform(left) and _is_uniform(right):
        left, right = _corner(left), _corner(right)
    return torch.equal(left, right)


def _is_uniform(values: Any) -> bool:
    """Whether it is one value spread over a shape, as large stand-ins and zeros are. Those need no scanning."""
    return values.numel() > 1 and not any(values.stride())


def _corner(values: Any) -> Any:
    return values.as_strided((1,) * values.dim(), values.stride())


def _scanned(tensor: Any, cost: costs.Cost) -> tuple[Any, bool]:
    """Like ``fetch_or_invent``, for a caller that goes through all the values at this ``cost``."""
    values, made_up = fetch_or_invent(tensor)
    if values.numel() <= _ALWAYS_SCANNED or _is_uniform(values) or steps.afford(*cost):
        return values, made_up
    return invented.values((), tensor.dtype).expand(tensor.shape), True


def _deciding_shape(op: Operator, tensor: Any, cost: costs.Cost) -> tuple[Any, bool]:
    values, made_up = _scanned(tensor, cost)
    if made_up:
        notes.shaped(op.name)
    if values.dtype in (torch.float16, torch.bfloat16):
        values = _corner(values).float().expand(values.shape) if _is_uniform(values) else values.float()
    return values, made_up


def _count_nonzero(values: Any) -> int:
    return int(values.numel() * bool(_corner(values)) if _is_uniform(values) else values.count_nonzero())


def _scratch(source: Any, copies: bool, indices: int = 0) -> Any:
    """What a kernel that cannot be run holds meanwhile: a dense copy of its input, and 64-bit indices."""
    size = copies * source.numel() * source.element_size() + 8 * indices
    return torch.empty(size, dtype=torch.uint8, device=source.device) if size else None


def nonzero(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """Its kernel would size the result by a count that nothing has computed, so we allocate in its place."""
    source, out = args[0], kwargs.get("out")
    values, made_up = _deciding_shape(op, source, costs.Cost(2 * source.numel()))
    scratch = _scratch(source, copies=not source.is_contiguous())
    with steps.OnCpu():
        found = values.nonzero() if values.numel() <= _ALWAYS_SCANNED else None
        count = _count_nonzero(values) if found is None else len(found)
        shape = (count, source.dim())
        if out is not None and out.shape == shape:
            result = out
        else:
            # The card writes one dimension after another.
            result = torch.empty(shape[::-1], dtype=torch.long, device=source.device).t()
        size = result.numel()
        if size and (found is not None or steps.afford(4 * size, 3 * 8 * size)):
            found = values.nonzero() if found is None else found
            # A copy between unlike layouts would take a buffer on the card.
            result.copy_(torch.empty_like(result, device="cpu").copy_(found))
        elif size:
            contents.forget(result)
        result = result if out is None or result is out else out.set_(result)
    del scratch
    if made_up:
        contents.doubt(result)
    return result


def unique(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    source = args[0]
    values, made_up = _deciding_shape(op, source, costs.sorting(source.numel()))
    dim = dict(zip(op.names, args)).get("dim")
    with steps.OnCpu():
        if _is_uniform(values):
            found = _unique_of_uniform(op, values, dim, args, kwargs)
        else:
            found = op.overload(values, *args[1:], **kwargs)
    # The kernels for flags and for rows read their counts past PyTorch, and cannot be run.
    if dim is not None or source.dtype == torch.bool:
        if dim is None:
            scratch = _scratch(source, copies=not source.is_contiguous())
        else:  # The rows' order, the buffer of their sort, and a place for each row.
            scratch = _scratch(source, not source.movedim(dim, 0).is_contiguous(), 3 * source.shape[dim])
        results = [
            torch.empty(x.shape, dtype=x.dtype if i else source.dtype, device=source.device)
            for i, x in enumerate(found)
        ]
        del scratch
    else:
        _unique.count = found[0].numel()
        try:
            results = op.call(route, args, kwargs)
        finally:
            _unique.count = None
    with steps.OnCpu():
        for result, answer in zip(results, found):
            if result is not None and result.numel() and result.shape == answer.shape:
                contents.blocks[contents.address_of(result)] = contents.Blank(contents.reach(result))
                result.copy_(answer.to(result.dtype))
                if made_up:
                    contents.doubt(result)
    return tuple(results)


def _unique_of_uniform(op: Operator, values: Any, dim: int | None, args: Args, kwargs: Kwargs) -> list[Any]:
    """The answer for one element or row, with its inverse and its count scaled to all of them."""
    one, shape = (_corner(values), values.shape) if dim is None else (values.narrow(dim, 0, 1), (values.shape[dim],))
    distinct, inverse, *counts = op.overload(one, *args[1:], **kwargs)
    return [distinct, inverse.expand(shape) if inverse.numel() else inverse, *(x * math.prod(shape) for x in counts)]


def coalesce(op: Operator, route: Route, args: Args, kwargs: Kwargs) -> Any:
    """Its kernel would count a sparse tensor's entries from memory that nothing has written."""
    source = args[0]
    indices, values, sizes = source._indices(), source._values(), source.shape[: source.sparse_dim()]
    if len(values) < 2 or not sizes:
        return op.call(route, args, kwargs)
    strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
    flat = sum(row * stride for row, stride in zip(indices, strides))
    distinct, places = torch.unique(flat, return_inverse=True)
    indices = torch.stack([distinct // stride % size for stride, size in zip(strides, sizes)])
    sums = values.new_zeros(len(distinct), *values.shape[1:]).index_add_(0, places, values)
    return torch.sparse_coo_tensor(indices, sums, source.shape, check_invariants=False)._coalesced_(True)
