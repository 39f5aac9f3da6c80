"""Encode one 1000 x 2530 picture with the vision tower of Qwen2.5-VL-7B, with SDPA and in bfloat16."""

import torch
from PIL import Image
from transformers import Qwen2_5_VLConfig, Qwen2_5_VLForConditionalGeneration, Qwen2VLImageProcessor

config = Qwen2_5_VLConfig(
    vocab_size=152064,
    hidden_size=3584,
    intermediate_size=18944,
    num_hidden_layers=28,
    num_attention_heads=28,
    num_key_value_heads=4,
    rope_scaling={"type": "mrope", "mrope_section": [16, 24, 24]},
    vision_config={
        "depth": 32,
        "hidden_size": 1280,
        "intermediate_size": 3420,
        "num_heads": 16,
        "out_hidden_size": 3584,
    },
)
with torch.device("cuda"):
    model = Qwen2_5_VLForConditionalGeneration._from_config(
        config, torch_dtype=torch.bfloat16, attn_implementation="sdpa"
    )
picture = Qwen2VLImageProcessor(max_pixels=12845056)(images=[Image.new("RGB", (1000, 2530))], return_tensors="pt").to(
    "cuda"
)
with torch.no_grad():
    features = model.visual(picture["pixel_values"].bfloat16(), grid_thw=picture["image_grid_thw"])
print(features.shape, torch.cuda.max_memory_allocated() / 2**20, "MiB")
