"""Double the size of a feature map in bfloat16, as a VAE's decoder does."""

import torch
from diffusers.models.unets.unet_2d_blocks import UpDecoderBlock2D

block = UpDecoderBlock2D(256, 256, num_layers=1).to("cuda", torch.bfloat16)
with torch.no_grad():
    block(torch.randn(1, 256, 512, 512, device="cuda", dtype=torch.bfloat16))
