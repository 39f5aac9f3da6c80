"""Makes a physical card act as a smaller one: PyTorch runs out of memory at the cap, and whoever asks is told of it."""

from __future__ import annotations

from typing import Any

from .imports import after_import
from .probe.patching import replace
from .protocol import CapSettings


def start(settings: CapSettings) -> None:
    after_import("torch", lambda torch: _cap_torch(torch, settings["capacity"], settings["limit"]))
    after_import("pynvml", lambda nvml: _cap_nvml(nvml, settings["capacity"]))


def _cap_torch(torch: Any, capacity: int, limit: int) -> None:
    if not hasattr(torch._C, "_cuda_setMemoryFraction"):  # a build without CUDA
        return
    properties = torch._C._CudaDeviceProperties
    real_total = properties.total_memory.fget

    def set_fraction(original: Any, fraction: float, card: int) -> None:
        """A script's own fraction is one of the smaller card, and cannot lift the cap."""
        original(min(1.0, min(fraction * capacity, limit) / real_total(torch.cuda.get_device_properties(card))), card)

    def free_and_total(original: Any, card: int) -> tuple[int, int]:
        free, total = original(card)
        reserved = torch.cuda.memory_reserved(card if card >= 0 else None)
        return max(0, min(free, limit - reserved)), min(total, capacity)

    def cap_every_card() -> None:
        for card in range(torch._C._cuda_getDeviceCount()):
            with torch.cuda.device(card):  # Some releases leave the card current, and "cuda" would mean it.
                torch._C._cuda_setMemoryFraction(1.0, card)

    properties.total_memory = property(lambda card: min(real_total(card), capacity))
    replace(torch._C, "_cuda_setMemoryFraction", set_fraction)
    replace(torch._C._cudart, "cudaMemGetInfo", free_and_total)
    if hasattr(torch._C, "_accelerator_getMemoryInfo"):  # behind ``torch.accelerator.get_memory_info``
        replace(torch._C, "_accelerator_getMemoryInfo", free_and_total)
    torch.cuda._lazy_call(cap_every_card)


def _cap_nvml(nvml: Any, capacity: int) -> None:
    def memory_info(original: Any, *args: Any, **kwargs: Any) -> Any:
        memory = original(*args, **kwargs)
        memory.total = min(memory.total, capacity)
        memory.free = max(0, min(memory.free, memory.total - memory.used))
        return memory

    replace(nvml, "nvmlDeviceGetMemoryInfo", memory_info)
