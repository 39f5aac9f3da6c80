"""Load one LoRA after another into a Stable Diffusion pipeline, and move each to the CPU once it is used."""

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel

torch.set_default_dtype(torch.half)
with torch.device("cuda"):
    unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    text = CLIPTextModel(CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12))
    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    )
torch.set_default_dtype(torch.float)
pipe = StableDiffusionPipeline(
    vae, text, None, unet, DDIMScheduler(steps_offset=1, clip_sample=False), None, None, requires_safety_checker=False
)

lora = {}
for name, layer in unet.named_modules():
    if name.endswith(("to_q", "to_k", "to_v", "to_out.0")):
        lora[f"unet.{name}.lora_A.weight"] = torch.zeros(128, layer.in_features, dtype=torch.half)
        lora[f"unet.{name}.lora_B.weight"] = torch.zeros(layer.out_features, 128, dtype=torch.half)

for n in range(5):
    pipe.load_lora_weights(dict(lora), adapter_name=f"lora{n}")
    pipe.set_adapters([f"lora{n}"])
    pipe(
        prompt_embeds=torch.zeros(1, 77, 768).half().cuda(),
        guidance_scale=1,
        num_inference_steps=1,
        height=512,
        width=512,
        output_type="latent",
    )
    pipe.set_lora_device([f"lora{n}"], "cpu")
    torch.cuda.empty_cache()
    print(n, torch.cuda.memory_allocated() >> 20, "MiB")
