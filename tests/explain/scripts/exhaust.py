"""Runs out of memory long after an early, higher peak has left the allocator's history."""

import sys

import torch


def spike():
    return torch.empty(7 << 30, dtype=torch.uint8, device="cuda").numel()


def cache_outputs(outputs):
    while True:
        outputs.append(torch.empty(3 << 30, dtype=torch.uint8, device="cuda"))


spike()
torch.cuda.reset_peak_memory_stats()
torch.cuda.memory._record_memory_history(False)
# No other thread gets the GIL from here on, as on a machine that is too busy to run one.
sys.setswitchinterval(1000)
for _ in range(45_000):
    torch.cuda.caching_allocator_delete(torch.cuda.caching_allocator_alloc(512, 0, 0))
torch.cuda.empty_cache()
cache_outputs([])
