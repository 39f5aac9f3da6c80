# /// script
# dependencies = ["torch==2.4.0", "transformers==4.41.2", "accelerate==0.31.0", "peft"]
# ///
"""Two steps of LoRA training on a Llama as wide as the 7B model, with four layers."""

import argparse

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=4)
parser.add_argument("--rank", type=int, default=16)
parser.add_argument("--lr", type=float, default=1e-4)
args = parser.parse_args()

config = LlamaConfig(num_hidden_layers=4)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, torch_dtype=torch.bfloat16)
model = get_peft_model(model, LoraConfig(r=args.rank, target_modules="all-linear"))
optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr)

tokens = torch.randint(0, 32000, (args.batch_size, 2048), device="cuda")
for _ in range(2):
    loss = model(input_ids=tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
