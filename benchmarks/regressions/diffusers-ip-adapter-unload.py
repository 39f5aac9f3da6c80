"""A pipeline of Stable Diffusion 1.5's shape: load an IP-Adapter, unload it, then denoise a 768-pixel picture."""

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel

with torch.device("cuda"):
    unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768).half()
    vae = AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
    ).half()
pipe = StableDiffusionPipeline(
    vae=vae,
    text_encoder=None,
    tokenizer=None,
    unet=unet,
    scheduler=DDIMScheduler(),
    safety_checker=None,
    feature_extractor=None,
    requires_safety_checker=False,
)

projection = {
    "proj.weight": torch.zeros(3072, 1024),
    "proj.bias": torch.zeros(3072),
    "norm.weight": torch.ones(768),
    "norm.bias": torch.zeros(768),
}
cross = [unet.get_submodule(name.removesuffix(".processor")) for name in unet.attn_processors if "attn2" in name]
keys = {
    f"{2 * i + 1}.to_{kind}_ip.weight": torch.zeros(layer.to_k.weight.shape)
    for i, layer in enumerate(cross)
    for kind in "kv"
}
pipe.load_ip_adapter(
    {"image_proj": projection, "ip_adapter": keys}, subfolder="", weight_name="", image_encoder_folder=None
)
pipe.unload_ip_adapter()

text = torch.randn(1, 77, 768, device="cuda", dtype=torch.float16)
pipe(prompt_embeds=text, negative_prompt_embeds=text, height=768, width=768, num_inference_steps=2)
