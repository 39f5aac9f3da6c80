"""One denoising call of Krea 2's transformer (2 of 28 blocks) at 1024 pixels, with a padded prompt."""

import torch
from diffusers import Krea2Transformer2DModel

with torch.device("cuda"):
    model = Krea2Transformer2DModel(num_layers=2).to(torch.bfloat16)
like = {"device": "cuda", "dtype": torch.bfloat16}
mask = torch.arange(512, device="cuda")[None] < 40
with torch.no_grad():
    model(
        torch.randn(1, 4096, 64, **like),
        torch.randn(1, 512, 12, 2560, **like),
        torch.ones(1, **like),
        torch.zeros(4608, 3, device="cuda"),
        encoder_attention_mask=mask,
    )
