"""One QLoRA step on SmolLM2-135M with four sequences of 1,024 tokens and no gradient checkpointing."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

four_bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16)
model = AutoModelForCausalLM.from_pretrained(
    "HuggingFaceTB/SmolLM2-135M-Instruct", quantization_config=four_bits, torch_dtype=torch.bfloat16
)
model = get_peft_model(model, LoraConfig(target_modules=["q_proj", "v_proj"]))
optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad])
ids = torch.randint(0, 49152, (4, 1024), device="cuda")
model(input_ids=ids, labels=ids).loss.backward()
optimizer.step()
