"""Encode 49 frames with CogVideoX's VAE."""

import torch
from diffusers import AutoencoderKLCogVideoX

with torch.device("cuda"):
    vae = AutoencoderKLCogVideoX(layers_per_block=1).half()
with torch.no_grad():
    vae.encode(torch.randn(1, 3, 49, 128, 192, device="cuda", dtype=torch.float16))
