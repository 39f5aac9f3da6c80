"""CPU versions of operators that exist for CUDA only. Each gives the leading results; the others stay unknown."""

from __future__ import annotations

from typing import Any, Callable

from .unpatched import torch


def _convolution(a: dict[str, Any], transposed: bool = False) -> Any:
    padding = a.get("output_padding", [0] * len(a["padding"]))
    geometry = a["stride"], a["padding"], a["dilation"], transposed, padding, a.get("groups", a["self"].shape[1])
    return torch.convolution(a["self"], a["weight"], a.get("bias"), *geometry)


def _batch_norm(a: dict[str, Any]) -> Any:
    parameters = a["weight"], a["bias"], a["running_mean"], a["running_var"]
    return torch.native_batch_norm(
        a["input"], *parameters, a["training"], a["exponential_average_factor"], a["epsilon"]
    )


def _attention(a: dict[str, Any]) -> Any:
    """Without dropout, whose draws would not be the card's either."""
    query, key, value = a["query"], a["key"], a["value"]
    key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.transpose(-1, -2) * (a.get("scale") or query.shape[-1] ** -0.5)
    if a.get("attn_bias") is not None:
        scores = scores + a["attn_bias"]
    if a.get("is_causal"):
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -torch.inf)
    return scores.softmax(-1).nan_to_num(0.0) @ value


def _rms_norm(a: dict[str, Any]) -> Any:
    x = a["input"]
    eps = torch.finfo(x.dtype).eps if a["eps"] is None else a["eps"]
    scale = (x.square().mean(list(range(-len(a["normalized_shape"]), 0)), keepdim=True) + eps).rsqrt()
    return (x * scale if a["weight"] is None else x * scale * a["weight"]), scale


def _histogram(a: dict[str, Any]) -> Any:
    """The CPU's takes no integers, and experts' tokens are counted with it."""
    source = a["self"] if a["self"].is_floating_point() else a["self"].double()
    counts = torch.histc(source, a.get("bins", 100), a.get("min", 0), a.get("max", 0))
    return a["out"].copy_(counts) if "out" in a else counts


def _update_scale(a: dict[str, Any]) -> Any:
    scale, tracker = a["self"], a["growth_tracker"]
    if a["found_inf"].item():
        scale.mul_(a["scale_backoff_factor"])
        tracker.zero_()
    elif tracker.add_(1).item() == a["growth_interval"]:
        scale.mul_(a["scale_growth_factor"])
        tracker.zero_()
    return scale


BY_NAME: dict[str, Callable[[dict[str, Any]], Any]] = {
    "cudnn_convolution": _convolution,
    "cudnn_convolution_transpose": lambda a: _convolution(a, transposed=True),
    "_conv_depthwise2d": _convolution,
    "conv_depthwise3d": _convolution,
    "cudnn_batch_norm": _batch_norm,
    "cudnn_grid_sampler": lambda a: torch.grid_sampler_2d(a["self"], a["grid"], 0, 0, True),
    "_scaled_dot_product_efficient_attention": _attention,
    "_scaled_dot_product_flash_attention": _attention,
    "_scaled_dot_product_cudnn_attention": _attention,
    "_fused_rms_norm": _rms_norm,
    "histc": _histogram,
    "_amp_update_scale_": _update_scale,
}
