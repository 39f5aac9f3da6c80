"""The Qwen-Image VAE (3D convolutions) in fp16: one cold call for each argument, such as decode_512x512."""

import sys

import torch
from diffusers import AutoencoderKLQwenImage
from support import fresh, report, unfilled


@torch.inference_mode()
def measure(job):
    fresh()
    operation, size = job.split("_")
    height, width = map(int, size.split("x"))
    vae = unfilled(AutoencoderKLQwenImage, torch.half)
    shape = (1, 16, 1, height // 8, width // 8) if operation == "decode" else (1, 3, 1, height, width)
    data = torch.randn(shape, dtype=torch.half, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    getattr(vae, operation)(data)
    growth = torch.cuda.max_memory_reserved() - before
    return {f"{job}_peak": torch.cuda.max_memory_allocated(), f"{job}_reserved_growth": growth}


report({name: value for job in sys.argv[1:] for name, value in measure(job).items()})
