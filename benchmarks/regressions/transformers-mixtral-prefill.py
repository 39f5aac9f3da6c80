"""Two new tokens from two long prompts, on two layers of the family's default shape."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

config = AutoConfig.for_model("mixtral", num_hidden_layers=2)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
ids = torch.randint(10, 1000, (2, 4096), device="cuda")
mask = torch.ones_like(ids)
mask[1, :100] = 0
model.generate(ids, attention_mask=mask, max_new_tokens=2, do_sample=False, pad_token_id=0)
