"""Asks torch which kernel it takes for a call of ``scaled_dot_product_attention``, and why it takes no fused one."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import Any

_KERNELS = {0: "math", 1: "flash", 2: "memory-efficient", 3: "cuDNN"}


def choice(torch: Any, args: Any, kwargs: Any) -> tuple[str, list[str]]:
    """The kernel's name, with torch's warnings if it is the math one. The name is empty if torch does not say."""

    def cast(value: Any) -> Any:
        """Autocast has yet to do this when the call is seen."""
        casts = torch.is_autocast_enabled() and isinstance(value, torch.Tensor) and value.is_floating_point()
        return value.to(torch.get_autocast_gpu_dtype()) if casts and value.dtype != torch.float64 else value

    backends = torch.backends.cuda
    # cuDNN's kernel may rank below the math one, and would then stand in for it. Early releases lack it.
    fallbacks = [name for name in ("math", "cudnn") if getattr(backends, f"{name}_sdp_enabled", bool)()]
    kernel = ""
    with warnings.catch_warnings(record=True) as said, suppress(RuntimeError, TypeError):
        warnings.simplefilter("ignore")
        args, kwargs = [cast(each) for each in args], {name: cast(each) for name, each in kwargs.items()}
        kernel = _KERNELS.get(torch._fused_sdp_choice(*args, **kwargs), "")
        if kernel == "math":  # With no kernel left, torch gives its reasons against each, and then raises.
            warnings.simplefilter("always")
            for name in fallbacks:
                getattr(backends, f"enable_{name}_sdp")(False)
            torch._fused_sdp_choice(*args, **kwargs)
    for name in fallbacks:
        getattr(backends, f"enable_{name}_sdp")(True)
    return kernel, [str(each.message) for each in said]
