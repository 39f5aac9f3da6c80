"""What the sweeps share inside the measured environment."""

import contextlib
import gc
import json
import signal
import sys
import warnings
from pathlib import Path

import torch

warnings.simplefilter("ignore")
settings = json.loads(Path(sys.argv[1]).read_text())
bare = settings.get("bare")
"""Without the value layer: for each case, the parts whose allocations are wanted."""

_journal = Path(sys.argv[2])
results = dict(map(json.loads, _journal.read_text().splitlines()))
_transfers = sys.modules.get("_bisect_vram.values.transfers")
_SECONDS_A_CASE = 300


def record(name, result):
    results[name] = result
    with _journal.open("a") as file:
        file.write(json.dumps([name, result]) + "\n")


def attempt(name, case):
    """Run a case once. If it kills the process or hangs, the journal says so and the next process passes over it."""
    if name not in results and (bare is None or name in bare):
        record(name, {"failure": "the process died or hung"})
        signal.alarm(_SECONDS_A_CASE)
        record(name, case())
        signal.alarm(0)


def reason(error):
    return f"{type(error).__name__}: {str(error).strip().splitlines()[0][:160] if str(error).strip() else ''}"


def tensors(value):
    if isinstance(value, torch.Tensor):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
    return [tensor for item in items for tensor in tensors(item)]


def is_made_up(tensor):
    return tensor.is_cuda and _transfers.fetch(tensor)[1]


@contextlib.contextmanager
def counting_allocations(found, key):
    """Put the allocator's figures in ``found``, unless values were read: without the layer those would be garbage."""
    reads = []
    if _transfers:
        fetch = _transfers.fetch
        _transfers.fetch = lambda *args, **kwargs: reads.append(None) or fetch(*args, **kwargs)
    gc.disable()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()
    try:
        yield
        after, held = torch.cuda.memory_stats(), before["allocated_bytes.all.current"]
        if not reads:
            found[key] = {
                "count": after["allocation.all.allocated"] - before["allocation.all.allocated"],
                "peak": after["allocated_bytes.all.peak"] - held,
                "kept": after["allocated_bytes.all.current"] - held,
            }
    finally:
        gc.enable()
        if _transfers:
            _transfers.fetch = fetch
