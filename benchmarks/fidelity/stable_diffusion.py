"""Stable Diffusion 1.4, phase by phase. fp16, 512 px, one image and guidance are inferred: the source omits them."""

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from support import report, unfilled
from transformers import CLIPTextConfig, CLIPTextModel

clip = CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12, projection_dim=768)
blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
vae = unfilled(lambda: AutoencoderKL(**blocks, block_out_channels=[128, 256, 512, 512], layers_per_block=2), torch.half)
text_encoder = unfilled(lambda: CLIPTextModel(clip), torch.half)
unet = unfilled(lambda: UNet2DConditionModel(cross_attention_dim=768), torch.half)
figures = {}


def end_phase(name):
    figures[f"{name}_peak"] = torch.cuda.max_memory_allocated()
    figures[f"{name}_reserved"] = torch.cuda.max_memory_reserved()
    torch.cuda.reset_peak_memory_stats()


with torch.no_grad():
    ids = torch.arange(77)[None].cuda()
    prompts = torch.cat([text_encoder(ids, position_ids=ids)[0] for _ in range(2)])
    end_phase("text")
    latents = torch.randn(1, 4, 64, 64, dtype=torch.half, device="cuda")
    for timestep in (900, 800):
        latents = latents - unet(torch.cat([latents] * 2), timestep, prompts).sample.chunk(2)[0]
    end_phase("denoise")
    vae.decode(latents)
    end_phase("decode")
report(figures)
