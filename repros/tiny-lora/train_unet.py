"""Train a LoRA on a small random UNet for two steps, drop everything, and print what stays in VRAM.

python train_unet.py
"""

import gc

import torch
from diffusers import UNet2DConditionModel
from peft import LoraConfig

BATCH, SIDE, TEXT_WIDTH = 2, 64, 256


def mark(name):
    torch.cuda.nvtx.mark(name)
    print(f"{name}: {torch.cuda.memory_allocated():,} bytes allocated")


def train():
    unet = UNet2DConditionModel(
        block_out_channels=(64, 128),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=TEXT_WIDTH,
    )
    unet.requires_grad_(False)
    unet.add_adapter(LoraConfig(r=8, target_modules=["to_q", "to_k", "to_v", "to_out.0"]))
    unet.to("cuda").train()
    mark("loaded")

    optimizer = torch.optim.AdamW([weight for weight in unet.parameters() if weight.requires_grad])
    for timestep in (100, 500):
        latents = torch.randn(BATCH, 4, SIDE, SIDE, device="cuda")
        text = torch.randn(BATCH, 77, TEXT_WIDTH, device="cuda")
        torch.nn.functional.mse_loss(unet(latents, timestep, text).sample, latents).backward()
        optimizer.step()
        optimizer.zero_grad()
    mark("trained")


if __name__ == "__main__":
    torch.manual_seed(0)
    train()
    gc.collect()
    mark("freed")
