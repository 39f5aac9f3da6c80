"""Runs out of memory long after an early, higher peak has left the allocator's history."""

import time

import torch


def spike():
    return torch.empty(7 << 30, dtype=torch.uint8, device="cuda").numel()


def cache_outputs(outputs):
    while True:
        outputs.append(torch.empty(3 << 30, dtype=torch.uint8, device="cuda"))


spike()
torch.cuda.reset_peak_memory_stats()
torch.cuda.memory._record_memory_history(False)
for _ in range(45):
    for _ in range(1000):
        torch.cuda.caching_allocator_delete(torch.cuda.caching_allocator_alloc(512, 0, 0))
    time.sleep(0.05)  # The pace of real operators, with room for a busy machine.
torch.cuda.empty_cache()
cache_outputs([])
