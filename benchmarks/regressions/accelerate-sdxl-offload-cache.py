"""SDXL at 1024 px in fp16 with enable_model_cpu_offload. What nvidia-smi shows is the complaint."""

import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, StableDiffusionXLPipeline, UNet2DConditionModel

unet = UNet2DConditionModel(
    sample_size=128,
    block_out_channels=(320, 640, 1280),
    cross_attention_dim=2048,
    attention_head_dim=(5, 10, 20),
    down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
    up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
    transformer_layers_per_block=(1, 2, 10),
    use_linear_projection=True,
    addition_embed_type="text_time",
    addition_time_embed_dim=256,
    projection_class_embeddings_input_dim=2816,
).half()
vae = AutoencoderKL(
    block_out_channels=(128, 256, 512, 512),
    down_block_types=("DownEncoderBlock2D",) * 4,
    up_block_types=("UpDecoderBlock2D",) * 4,
    layers_per_block=2,
    sample_size=1024,
    scaling_factor=0.13025,
).half()
pipe = StableDiffusionXLPipeline(
    vae=vae,
    unet=unet,
    scheduler=EulerDiscreteScheduler(),
    text_encoder=None,
    text_encoder_2=None,
    tokenizer=None,
    tokenizer_2=None,
)
pipe.enable_model_cpu_offload()
words, pooled = torch.zeros(1, 77, 2048).half(), torch.zeros(1, 1280).half()
pipe(
    prompt_embeds=words,
    pooled_prompt_embeds=pooled,
    negative_prompt_embeds=words,
    negative_pooled_prompt_embeds=pooled,
    num_inference_steps=1,
)
print(torch.cuda.max_memory_reserved() / 2**30, "GiB reserved at most")
