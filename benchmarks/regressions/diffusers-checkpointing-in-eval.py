"""Take a gradient through a frozen UNet in eval mode, with gradient checkpointing on."""

import torch
from diffusers import UNet2DConditionModel

with torch.device("cuda"):
    unet = UNet2DConditionModel(block_out_channels=(64, 128, 256, 256), cross_attention_dim=128)
    latents, text = torch.randn(4, 4, 64, 64, requires_grad=True), torch.randn(4, 77, 128)
unet.requires_grad_(False).eval().enable_gradient_checkpointing()
unet(latents, 10, text).sample.sum().backward()
