"""Values on their way to and from the card, and operators whose result's shape depends on them."""

from __future__ import annotations

import threading
from typing import Any

import torch

from . import contents, hollow, invented, notes, operators, steps
from .contents import Content
from .dispatch import Args, Kwargs, Operator

_ALWAYS_KEPT = 1 << 20
_MOST_UPLOADED = 512 << 20
"""Bytes of larger weights and inputs that are shadowed in host memory at one time."""

_BYTES = (torch.int8, torch.uint8)
"""Quantised weights and images, more often than indices."""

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
        super().__init__(hollow.extent(data), False, data)
        _Upload.held += self.size

    def __del__(self) -> None:
        type(self).held -= self.size


def copy(op: Operator, keys: Any, args: Args, kwargs: Kwargs) -> Any:
    target, source = args[:2]
    if not isinstance(source, torch.Tensor) or not target.numel():
        return operators.run(op, keys, args, kwargs)
    if target.is_cuda and target.dtype == source.dtype == torch.uint8 and target.dim() == 1:
        # Whole storages are copied like this, by torch.load and deepcopy. No operator saw them allocated.
        size = target.untyped_storage().nbytes()
        if size != contents.size_of(target):
            contents.blocks[contents.address_of(target)] = size
    if not target.is_cuda:
        op.call(keys, args, kwargs)
        _download(target, source)
    elif source.shape == target.shape and contents.fills_block(target):
        if source.is_cuda:
            return _duplicate(op, keys, args, kwargs)
        op.call(keys, args, kwargs)
        _upload(target, source)
    elif not source.is_cuda and hollow.extent(source) > _ALWAYS_KEPT and not _worth_keeping(source):
        op.call(keys, args, kwargs)
        contents.forget(target)
    else:
        operators.run(op, keys, args, kwargs)
    return target


def _duplicate(op: Operator, keys: Any, args: Args, kwargs: Kwargs) -> Any:
    target, source = args[:2]
    content = contents.content_of(source)
    if content is not None:
        plain = not (source.is_conj() or source.is_neg() or target.is_conj() or target.is_neg())
        same = plain and (source.dtype, source.stride()) == (target.dtype, target.stride())
        if content.is_zero or (same and contents.fills_block(source)):
            op.call(keys, args, kwargs)
            contents.record(target, Content(hollow.extent(target), content.made_up) if content.is_zero else content)
            return target
    return operators.run(op, keys, args, kwargs)


def _upload(target: Any, source: Any) -> None:
    size = hollow.extent(target)
    if hollow.is_large(source) and hollow.is_zero(source):
        stands_in = not invented.is_discrete(source.dtype) and hollow.is_hollow(source)
        contents.record(target, Content(size, stands_in))
    elif size <= _ALWAYS_KEPT or _worth_keeping(target):
        with steps.OnCpu():
            data = torch.empty(target.numel(), dtype=target.dtype, device="cpu")
            contents.view_of(target, None).over(data).copy_(source)
        contents.record(target, _Upload(data))
        contents.hold(size)
    else:
        contents.forget(target)
        contents.hold(size)  # so that room is made once earlier uploads have been freed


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
        work = sum(step.work for step in steps.backlog(view.content))
        if work > _CHEAP:
            if view.content.made_up or work > _float_work_left:
                return None, True
            _float_work_left -= work
    values = steps.evaluate(view)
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
        else:
            target.copy_(values)
    if made_up and not is_weight:
        notes.read(discrete and source.dtype not in _BYTES, "was copied to the host, where it may steer control flow")


def item(op: Operator, keys: Any, args: Args, kwargs: Kwargs) -> Any:
    op.call(keys, args, kwargs)
    if _unique.count is not None:
        return _unique.count
    discrete = invented.is_discrete(args[0].dtype)
    values, made_up = fetch_or_invent(args[0], decisive=discrete)
    if made_up:
        notes.read(discrete)
    return values.item()


def equal(op: Operator, keys: Any, args: Args, kwargs: Kwargs) -> Any:
    op.call(keys, args, kwargs)
    if args[0].shape != args[1].shape:
        return False
    (left, left_made_up), (right, right_made_up) = map(fetch_or_invent, args)
    if left_made_up or right_made_up:
        notes.read(True)
    return torch.equal(left, right)


def _deciding_shape(op: Operator, tensor: Any) -> tuple[Any, bool]:
    values, made_up = fetch_or_invent(tensor)
    if made_up:
        notes.shaped(op.name)
    return values.float() if values.dtype in (torch.float16, torch.bfloat16) else values, made_up


def nonzero(op: Operator, keys: Any, args: Args, kwargs: Kwargs) -> Any:
    """Its kernel would size the result by a count that nothing has computed, so it is left out."""
    values, made_up = _deciding_shape(op, args[0])
    with steps.OnCpu():
        found = values.nonzero()
        out = kwargs.get("out")
        if out is not None and out.shape == found.shape:
            result = out.copy_(found)
        else:
            # The card writes one dimension after another.
            result = found.t().contiguous().to(args[0].device).t()
            result = result if out is None else out.set_(result)
    if made_up:
        contents.doubt(result)
    return result


def unique(op: Operator, keys: Any, args: Args, kwargs: Kwargs) -> Any:
    source = args[0]
    values, made_up = _deciding_shape(op, source)
    with steps.OnCpu():
        found = op.overload(values, *args[1:], **kwargs)
    # The kernels for flags and for rows read their counts past PyTorch, and cannot be run.
    by_row = dict(zip(op.names, args)).get("dim") is not None
    if by_row or source.dtype == torch.bool:
        results = [
            torch.empty(x.shape, dtype=x.dtype if i else source.dtype, device=source.device)
            for i, x in enumerate(found)
        ]
    else:
        _unique.count = found[0].numel()
        try:
            results = op.call(keys, args, kwargs)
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
