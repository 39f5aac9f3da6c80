"""Which handler each operator gets."""

from __future__ import annotations

import atexit
import re
import weakref
from typing import Any

from ..imports import after_import
from . import foreign, hollow, offloaded, operators, saving, scalars, transfers
from .dispatch import CPU, GPU, OTHER_GPU_LAYOUTS, Handler, has_kernel, hide_from_dynamo, intercept
from .unpatched import torch

# They write no values, or none in dense tensors.
_UNTOUCHED = re.compile(
    r"as_strided|view|view_as_(complex|real)|_reshape_alias|unfold|set_|record_stream|is_pinned|_pin_memory|is_set_to"
    r"|dense_dim|_fused_sdp_choice|_use_\w+_ctc_loss|_efficientzerotensor|_cudnn_init_dropout_state|_assert_async"
    r"|_chunk_grad_outputs_efficient_attention|\w*(sparse|nested|quantize|jagged)\w*"
)

_ON_GPU: dict[str, Handler] = {
    "empty": operators.allocate,
    "empty_strided": operators.allocate,
    "resize_": operators.resize,
    "copy_": transfers.copy,
    "_local_scalar_dense": transfers.item,
    "equal": transfers.equal,
    "nonzero": transfers.nonzero,
    "_unique": transfers.unique,
    "_unique2": transfers.unique,
    "unique_dim": transfers.unique,
    "unique_consecutive": transfers.unique,
    "unique_dim_consecutive": transfers.unique,
    "repeat_interleave": operators.repeat_interleave,
    "cudnn_convolution": operators.convolve,
    "bincount": operators.repeat_interleave,
    "_amp_foreach_non_finite_check_and_unscale_": operators.check_overflow,
}
_ON_GPU_BY_OVERLOAD: dict[str, Handler] = {
    "aten::pow.Scalar": scalars.power,
    "aten::pow.Scalar_out": scalars.power,
    "aten::isin.Scalar_Tensor": scalars.search,
    "aten::isin.Scalar_Tensor_out": scalars.search,
    "aten::bucketize.Scalar": scalars.search,
    "aten::searchsorted.Scalar": scalars.search,
    "aten::searchsorted.Scalar_out": scalars.search,
}
_ON_CPU: dict[str, Handler] = {
    "aten::copy_": hollow.copy,
    "aten::cat": hollow.concatenate,
    "aten::zero_": hollow.zero,
    "aten::fill_.Scalar": hollow.zero,
    "aten::uniform_": hollow.initialise,
    "aten::normal_": hollow.initialise,
}


def install() -> None:
    for qualified in dict.fromkeys(("aten::copy_", *_with_cuda_kernels("aten"))):
        name = qualified[len("aten::") :].partition(".")[0]
        if not _UNTOUCHED.fullmatch(name):
            intercept(qualified, _handlers(qualified, name))
    for qualified in _with_cuda_kernels("c10d"):
        if "barrier" not in qualified and "check" not in qualified:
            intercept(qualified, {GPU: foreign.collective})
    intercept("aten::_coalesce", dict.fromkeys(OTHER_GPU_LAYOUTS, transfers.coalesce))
    atexit.register(_keep_operators)
    hollow.patch_truncated_normal()
    saving.patch_torch()
    after_import("safetensors.torch", saving.patch_safetensors)
    after_import("bitsandbytes.functional", foreign.patch_bitsandbytes)
    after_import("triton.runtime.jit", foreign.patch_triton)
    after_import("torch._dynamo.eval_frame", hide_from_dynamo)
    after_import("torch._inductor.runtime.triton_heuristics", foreign.patch_inductor)
    after_import("torchvision", _intercept_torchvision)


def _keep_operators() -> None:
    """As Python ends, torch would take back each library's operators one by one, which is slow and serves nothing."""
    for finalizer, call in list(weakref.finalize._registry.items()):  # type: ignore[attr-defined]
        if getattr(call.func, "__module__", None) == "torch.library":
            finalizer.atexit = False


def _with_cuda_kernels(namespace: str) -> list[str]:
    names = torch._C._dispatch_get_all_op_names()
    return [name for name in names if name.startswith(namespace + "::") and has_kernel(name, "CUDA")]


def _handlers(qualified: str, name: str) -> dict[int, Handler]:
    handlers: dict[int, Handler] = dict.fromkeys(OTHER_GPU_LAYOUTS, foreign.opaque)
    handlers[GPU] = _ON_GPU_BY_OVERLOAD.get(qualified) or _ON_GPU.get(name, operators.run)
    if qualified in _ON_CPU:
        handlers[CPU] = _ON_CPU[qualified]
    elif offloaded.IN_LISTS.fullmatch(name):
        handlers[CPU] = offloaded.step
    elif offloaded.ELEMENTWISE.fullmatch(name):
        handlers[CPU] = offloaded.elementwise
    return handlers


def _intercept_torchvision(_: Any) -> None:
    for qualified in _with_cuda_kernels("torchvision"):
        intercept(qualified, {GPU: foreign.opaque})
