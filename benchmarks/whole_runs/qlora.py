"""A LoRA on Llama-3-8B in 4 bits, over rows of uneven length."""

import random

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from trl import SFTConfig, SFTTrainer

NAME = "meta-llama/Meta-Llama-3-8B"
four_bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16)
model = AutoModelForCausalLM.from_pretrained(NAME, quantization_config=four_bits, torch_dtype=torch.bfloat16)
tokenizer = AutoTokenizer.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token
chance = random.Random(0)
rows = Dataset.from_list([{"input_ids": [7] * chance.randint(100, 700)} for _ in range(400)])
settings = SFTConfig(
    output_dir="out",
    max_steps=40,
    per_device_train_batch_size=2,
    gradient_checkpointing=False,
    report_to=[],
)
lora = LoraConfig(r=32, task_type="CAUSAL_LM")
SFTTrainer(model=model, args=settings, train_dataset=rows, processing_class=tokenizer, peft_config=lora).train()
