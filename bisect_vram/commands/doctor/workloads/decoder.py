"""An image decoder like a diffusion model's, run once in fp16 at 1024 px: cuDNN's largest workspaces."""

import torch
from torch import nn

layers = [nn.Conv2d(4, 512, 3, padding=1)]
for inputs, outputs in ((512, 256), (256, 128), (128, 128)):
    layers += [nn.Upsample(scale_factor=2), nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(32, outputs)]
model = nn.Sequential(*layers, nn.SiLU(), nn.Conv2d(128, 3, 3, padding=1)).half().cuda()
with torch.no_grad():
    model(torch.randn(1, 4, 128, 128, dtype=torch.half, device="cuda"))
