"""One picture from FLUX, as its model card shows it."""

import torch
from diffusers import FluxPipeline

pipe = FluxPipeline.from_pretrained("black-forest-labs/FLUX.1-dev", torch_dtype=torch.bfloat16).to("cuda")
image = pipe("a lighthouse at dusk", height=1024, width=1024, num_inference_steps=4).images[0]
image.save("lighthouse.png")
