"""Attention scores of four heads, mixed by a 3x3 convolution in bf16: the steady peak of a forward and backward pass.

Each argument is a sequence length.
"""

import sys

import torch
from support import fresh, report


def mix(convolution, scores):
    size = scores.shape[-1]
    causal = torch.ones(size, size, dtype=torch.bool, device="cuda").tril()
    low, nothing = scores.new_tensor(-1e9), scores.new_tensor(0.0)
    masked = scores.masked_fill(~causal, low)
    weights = masked.softmax(-1)
    mixed = convolution(weights)
    return mixed.masked_fill(~causal, nothing)


def peak(size):
    # The source also holds the weights of the fused kernel that it compares with.
    convolution, _fused = (torch.nn.Conv2d(4, 4, 3, padding=1, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    scores = torch.randn(2, 4, size, size, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    upstream = torch.randn_like(scores)
    for _ in range(3):
        torch.cuda.reset_peak_memory_stats()
        mix(convolution, scores).backward(upstream, retain_graph=True)
    return torch.cuda.max_memory_allocated()


figures = {}
for length in sys.argv[1:]:
    fresh()
    figures[length] = peak(int(length))
report(figures)
