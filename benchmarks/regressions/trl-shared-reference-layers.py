"""Make a reference model that shares 6 of 8 layers with a Llama-3.2-1B-shaped policy, and print what it costs."""

import torch
from transformers import AutoModelForCausalLM, LlamaConfig
from trl.experimental.utils import create_reference_model

config = LlamaConfig(
    vocab_size=128256,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=8,
    num_attention_heads=32,
    num_key_value_heads=8,
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
print("policy", torch.cuda.memory_allocated() >> 20, "MiB")
reference = create_reference_model(model, num_shared_layers=6)
print("with the reference", torch.cuda.memory_allocated() >> 20, "MiB")
