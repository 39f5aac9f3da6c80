"""The few things that we ask NVML. Any of them may go unanswered on some platform."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pynvml

from .cards import Card


class NoAnswer(Exception):
    """Says why, in a phrase."""


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        raise NoAnswer("no NVIDIA driver is loaded") from None
    except (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError) as error:
        raise NoAnswer(f"NVML answered: {error}") from None


def versions() -> tuple[int, str]:
    """Starts NVML, for the life of the process. Returns the driver's CUDA version and its own."""
    with _asking():
        pynvml.nvmlInit()
        return pynvml.nvmlSystemGetCudaDriverVersion(), pynvml.nvmlSystemGetDriverVersion()


def boards() -> list[list[Card]]:
    """For each board that we may use: itself, or its MIG instances."""
    found, failure = [], None
    with _asking():
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                board = pynvml.nvmlDeviceGetHandleByIndex(index)
                capability = pynvml.nvmlDeviceGetCudaComputeCapability(board)
                found.append([_describe(handle, capability) for handle in _instances(board)])
            except pynvml.NVMLError as error:  # It has fallen off the bus, or belongs to another job.
                failure = error
        if failure and not found:
            raise failure
    return found


def _instances(board: Any) -> list[Any]:
    try:
        if pynvml.nvmlDeviceGetMigMode(board)[0] != pynvml.NVML_DEVICE_MIG_ENABLE:
            return [board]
    except pynvml.NVMLError:
        return [board]
    instances = []
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(board)):
        with suppress(pynvml.NVMLError_NotFound):
            instances.append(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(board, index))
    return instances


def _describe(handle: Any, capability: tuple[int, int]) -> Card:
    try:
        memory = _memory_info(handle)
        usable = memory.total - getattr(memory, "reserved", 0)
    except pynvml.NVMLError:  # Jetson and GB10 share the host's memory.
        usable = 0
    return Card(pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle), capability, usable)


def _memory_info(handle: Any) -> Any:
    """The second version, which drivers have since 510, gives apart what the driver reserves for itself."""
    try:
        return pynvml.nvmlDeviceGetMemoryInfo(handle, version=pynvml.nvmlMemory_v2)
    except pynvml.NVMLError:
        return pynvml.nvmlDeviceGetMemoryInfo(handle)


def used_memory(card: Card) -> int:
    with _asking():
        return int(_memory_info(pynvml.nvmlDeviceGetHandleByUUID(card.uuid)).used)


def processes(card: Card) -> dict[int, int | None]:
    """Bytes by process id; ``None`` on Windows and WSL."""
    with _asking():
        # The third version is missing before driver 510, and early 535 drivers give its entries another size.
        listed = pynvml.nvmlDeviceGetComputeRunningProcesses_v2(pynvml.nvmlDeviceGetHandleByUUID(card.uuid))
    return {process.pid: process.usedGpuMemory for process in listed}
