"""One layer of each kind that cuDNN treats differently, in fp32 and fp16, with a peak for each pass."""

import copy

import torch
from torch import nn

LAYERS = {
    "3x3": nn.Conv2d(64, 64, 3, padding=1),
    "1x1": nn.Conv2d(32, 16, 1),
    "strided": nn.Conv2d(64, 128, 1, stride=2),
    "grouped": nn.Conv2d(48, 48, 3, padding=1, groups=6),
    "depthwise": nn.Conv2d(64, 64, 5, padding=2, groups=64),
    "rgb": nn.Conv2d(3, 32, 3, padding=1),
    "narrow": nn.Conv2d(6, 6, 3, padding=1),
}

for bits, dtype in ((32, torch.float), (16, torch.half)):
    for name, original in LAYERS.items():
        layer = copy.deepcopy(original).to("cuda", dtype)
        images = torch.randn(64, layer.in_channels, 56, 56, dtype=dtype, device="cuda", requires_grad=True)
        result = layer(images)
        torch.cuda.nvtx.mark(f"{name}-fp{bits}-forward")
        result.backward(torch.ones_like(result))
        del layer, images, result
        torch.cuda.nvtx.mark(f"{name}-fp{bits}-backward")
