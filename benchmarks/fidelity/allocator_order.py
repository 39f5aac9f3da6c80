"""Reserved bytes depend on the order of requests, unless segments are expandable."""

import torch
from support import fresh, report


def reserved_after(*rounds):
    fresh()
    for count, mib in rounds:
        held = [torch.empty(mib << 20, dtype=torch.uint8, device="cuda") for _ in range(count)]
        del held
    return torch.cuda.memory_reserved()


small, large = (8, 16), (4, 32)
figures = {"small_first": reserved_after(small, large), "large_first": reserved_after(large, small)}
torch.cuda.memory._set_allocator_settings("expandable_segments:True")
report({**figures, "expandable": reserved_after(small, large)})
