"""What kind of operator each is, and how to redo it on the CPU."""

from __future__ import annotations

import functools
import re
import threading
from typing import Any, Callable

from . import equivalents
from .dispatch import Args, Kwargs, Operator, Route, has_kernel, leaves
from .unpatched import torch

_PRODUCTS = re.compile(r"mm_?$|mv_?$|conv(?!ert)|attention|linalg_(?!vector|cross)|cdist|rnn|cholesky|solve|_fft|ctc")
_OVERWRITING = re.compile(
    r"(_foreach_)?(copy|zero)_|(fill|normal|uniform|random|bernoulli|exponential|geometric|cauchy|log_normal)_"
)
_SCATTERING = re.compile(r"(_index_put_impl|index_copy|index_fill|masked_fill|masked_scatter|put|scatter)_")
# Their schemas do not admit that they change these arguments.
_UNDECLARED = {
    "native_batch_norm": ("running_mean", "running_var"),
    "cudnn_batch_norm": ("running_mean", "running_var"),
    "batch_norm_update_stats": ("running_mean", "running_var"),
    "rrelu_with_noise": ("noise",),
}
_HALVES = (torch.float16, torch.bfloat16)

_NEVER_READING = re.compile(r"zero_|_foreach_\w+|_index_put_impl_")
"""Their kernels call many other operators, and no size or branch depends on what those compute, masks apart."""


class _Scratch(threading.local):
    active = False
    """While one of those kernels runs. Values are worked out for the operator itself, and not for its parts too."""


scratch = _Scratch()


class Traits:
    """What the value layer needs to know of an operator, worked out at its first call."""

    def __init__(self, op: Operator) -> None:
        self.op = op
        self.written = [s for s in op.slots if s.written or s.name in _UNDECLARED.get(op.name, ())]
        self.written_names = {slot.name for slot in self.written}
        overwrites = _OVERWRITING.fullmatch(op.name)
        self.overwritten = {s.name for s in self.written if s.is_out or (overwrites and s.position == 0)}
        self.read = [slot for slot in op.slots if slot.name not in self.overwritten]
        self.scatters = bool(_SCATTERING.fullmatch(op.name))
        self.never_reads = bool(_NEVER_READING.fullmatch(op.name))
        self.returns_new = any(result.alias_info is None for result in op.overload._schema.returns)
        self.is_product = bool(_PRODUCTS.search(op.name))
        self.equivalent = equivalents.BY_NAME.get(op.name)
        self.is_random = torch.Tag.nondeterministic_seeded in op.overload.tags and not self.equivalent
        self.widens = self.is_product or self.equivalent is not None or bool(re.search("norm|loss", op.name))
        on_cpu = any(has_kernel(op.qualified, key) for key in ("CPU", "CompositeExplicitAutograd"))
        self.computable = on_cpu or self.equivalent is not None

    def allocate(self, route: Route, args: Args, kwargs: Kwargs) -> Any:
        """Run the card's kernel."""
        if not self.never_reads or scratch.active or (self.scatters and any(map(_is_mask, args[1]))):
            return self.op.call(route, args, kwargs)
        scratch.active = True
        try:
            return self.op.call(route, args, kwargs)
        finally:
            scratch.active = False

    def compute(self, seed: int | None, arguments: dict[str, Any]) -> Any:
        """Redo the operator on CPU tensors."""
        if seed is None:
            return self._widening(arguments)
        if "generator" in self.op.names:
            return self._widening({**arguments, "generator": torch.Generator().manual_seed(seed)})
        state = torch.default_generator.get_state()
        try:
            torch.default_generator.manual_seed(seed)
            return self._widening(arguments)
        finally:
            torch.default_generator.set_state(state)

    def _widening(self, arguments: dict[str, Any]) -> Any:
        """The CPU lacks many half-precision kernels. Others are slow, or less exact than the card's."""
        scales = self.op.name.startswith(("mul", "div")) and isinstance(arguments.get("other"), (int, float))
        if not (self.widens or arguments.get("half_to_float") or scales):
            try:
                return self._call(arguments)
            except RuntimeError:
                if not any(tensor.dtype in _HALVES for tensor in leaves(list(arguments.values()))):
                    raise
        wide = {name: _widened(value) for name, value in arguments.items()}
        if "half_to_float" in wide:
            wide["half_to_float"] = False
        result = self._call(wide)
        for name in self.written_names & arguments.keys():
            for narrow, changed in zip(leaves(arguments[name]), leaves(wide[name])):
                if narrow is not changed:
                    narrow.copy_(changed)
        return result

    def _call(self, arguments: dict[str, Any]) -> Any:
        return self.equivalent(arguments) if self.equivalent else self.op.overload._op(**arguments)


def _is_mask(index: Any) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _widened(value: Any) -> Any:
    if isinstance(value, list):
        return [_widened(item) for item in value]
    if isinstance(value, torch.Tensor):
        return value.float() if value.dtype in _HALVES else value
    return torch.float32 if isinstance(value, torch.dtype) and value in _HALVES else value


traits_of: Callable[[Operator], Traits] = functools.lru_cache(maxsize=None)(Traits)
