"""What an exception from the script means."""

from __future__ import annotations

import os
import re
import traceback
from typing import Any, Iterator

from .lazy_imports import unmasked
from .patching import hide_our_frames

#: PyTorch's own allocator says this, and counts each time that it does.
_COUNTED_OOM = "CUDA out of memory"
_OTHER_OOMS = re.compile(
    r"(CUDA (driver )?error|\[CUDA\]|Cuda failure( 2)?):? '?out of memory"  # the runtime, the driver, Triton, NCCL
    r"|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY"
    r"|CU[A-Z]+_(STATUS_)?ALLOC_FAILED|CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"
    r"|^Allocation on device\b"  # backend:cudaMallocAsync
    # To word its message the allocator asks NVML who uses the card, which Jetson and MIG do not answer.
    r"|NVML_SUCCESS == .{1,200} INTERNAL ASSERT FAILED at .{1,200}CUDACachingAllocator\.cpp"
)
_NETWORK_TYPES = re.compile(r"Connect|Timeout|HTTP|SSL|URLError|gaierror|Offline|LocalEntryNotFound|Network")
_FOLDERS = re.compile(r"(?<![\w:/.])/(?:[^\s/'\"]+/)+")
_OOM_DETAILS = re.compile(r"(Tried to allocate [\d.]+ \w+).*")
#: Errors that the same code raises again when it is given the same files.
_OF_THE_CODE = (
    ImportError, SyntaxError, NameError, AttributeError, TypeError, ValueError, LookupError, ArithmeticError,
    AssertionError, NotImplementedError, StopIteration, FileNotFoundError, FileExistsError, IsADirectoryError,
    NotADirectoryError,
)  # fmt: skip


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _is_oom(error: BaseException) -> bool:
    return type(error).__name__ == "OutOfMemoryError" or ran_out(error)


def will_repeat(error: BaseException) -> bool:
    """Whether it is known to come from the code, and not from the machine or the network."""
    # Loading a compiled module also fails for want of RAM.
    native = any(isinstance(link, ImportError) and str(link.path).endswith(".so") for link in _chain(error))
    known = all(isinstance(link, _OF_THE_CODE) or _is_oom(link) for link in _chain(error))
    return known and not native and not is_network(error)


def is_network(error: BaseException) -> bool:
    return any(_NETWORK_TYPES.search(kind.__name__) for link in _chain(error) for kind in type(link).__mro__)


def ran_out(error: BaseException) -> bool:
    """Whether the device did, by the error's own words: a script may raise the type to test its handler."""
    return _COUNTED_OOM in _message(error) or ran_out_uncounted(error)


def ran_out_uncounted(error: BaseException) -> bool:
    """Whether it did so in a way that PyTorch's count of failed allocations leaves out."""
    return bool(_OTHER_OOMS.search(_message(error)))


def _message(error: BaseException) -> str:
    try:
        return " ".join(str(error).split())
    except Exception:
        return ""


def summary(error: BaseException) -> str:
    """Its type and message, short and without this machine's folders."""
    message = _FOLDERS.sub("", _OOM_DETAILS.sub(r"\1", _message(error)))
    return f"{type(error).__name__}: {message[:200]}" if message else type(error).__name__


def summaries(error: BaseException) -> list[str]:
    return [summary(link) for link in _chain(error)]


def _in_library(path: str) -> bool:
    return f"{os.sep}site-packages{os.sep}" in path


def describe(error: BaseException) -> dict[str, Any]:
    error = unmasked(error)
    chain = list(_chain(error))
    for link in chain:
        hide_our_frames(link)
    oom = next(filter(_is_oom, chain), None)
    frames = [frame for link in chain for frame in traceback.extract_tb(link.__traceback__)]
    shown = oom or error
    reason = f"{type(shown).__name__}: {_message(shown)[:600]}"
    places, raised_at = traceback.extract_tb(shown.__traceback__), ""
    if oom:
        reason = re.sub(r" If reserved.*", "", reason)
    elif places:
        path = places[-1].filename
        short = path.rpartition(f"site-packages{os.sep}")[2] if _in_library(path) else os.path.basename(path)
        raised_at = f"{short}:{places[-1].lineno}"
        reason += f" (at {raised_at})"
    importing = any(frame.name == "<module>" and _in_library(frame.filename) for frame in frames)
    missing = [link.name for link in chain if isinstance(link, ModuleNotFoundError) and link.name]
    return {
        "status": "oom" if oom else "failed",
        "reason": reason,
        "error": type(shown).__name__,
        "raised_at": raised_at,
        "transient": not oom and not will_repeat(error),
        "failed_in": (
            None
            if oom
            else "import"
            if importing or any(isinstance(link, ImportError) for link in chain)
            else "library"
            if any(_in_library(frame.filename) for frame in frames)
            else "script"
        ),
        "missing_module": missing[-1] if missing else None,
    }
