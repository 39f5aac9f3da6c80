"""Score a text with a small Llama in bfloat16, without labels."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(hidden_size=256, intermediate_size=512, num_hidden_layers=2, num_attention_heads=4)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
with torch.no_grad():
    model(torch.randint(0, 32000, (2, 1024), device="cuda"))
