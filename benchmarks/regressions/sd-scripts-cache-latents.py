"""Cache the latents of eight pictures, each in a different bucket, with Stable Diffusion's VAE."""

import torch
from diffusers import AutoencoderKL
from library import train_util
from PIL import Image

vae = AutoencoderKL(
    block_out_channels=(128, 256, 512, 512),
    layers_per_block=2,
    down_block_types=("DownEncoderBlock2D",) * 4,
    up_block_types=("UpDecoderBlock2D",) * 4,
).to("cuda", torch.float16)
for size in [(384, 512), (448, 512), (512, 512), (512, 576), (512, 640), (576, 640), (640, 640), (640, 704)]:
    info = train_util.ImageInfo("picture", 1, "a picture", False, "picture.png")
    info.image = Image.new("RGB", size, "grey")
    info.bucket_reso = info.resized_size = size
    train_util.cache_batch_latents(vae, False, [info], False, False)
