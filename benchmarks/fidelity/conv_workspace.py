"""The bytes that one warmed-up operation needs beyond its inputs and its result."""

from functools import partial

import torch
from support import report


def scratch(operation, dtype, *shapes):
    torch.cuda.empty_cache()
    inputs = [torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
    for _ in range(3):
        operation(*inputs)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = operation(*inputs)
    return torch.cuda.max_memory_allocated() - before - result.nbytes


convolve = partial(torch.nn.functional.conv2d, padding=1)
report(
    {
        "bf16": scratch(convolve, torch.bfloat16, (2, 64, 128, 128), (64, 64, 3, 3)),
        "fp32": scratch(convolve, torch.float32, (2, 64, 128, 128), (64, 64, 3, 3)),
        "fp32_wide": scratch(convolve, torch.float32, (4, 128, 64, 64), (128, 128, 3, 3)),
        "matmul": scratch(torch.mm, torch.float32, (1024, 1024), (1024, 1024)),
    }
)
