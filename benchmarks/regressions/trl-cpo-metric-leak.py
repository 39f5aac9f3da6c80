"""CPO with QLoRA on GPT-2 for four steps between two log lines. Memory is said to climb with every step."""

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from trl import CPOConfig, CPOTrainer

tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
tokenizer.pad_token = tokenizer.eos_token
nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16)
model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2", quantization_config=nf4)
pairs = Dataset.from_dict(
    {
        "prompt": ["Say something kind. "] * 24,
        "chosen": ["You did well today. " * 90] * 24,
        "rejected": ["That was no good. " * 90] * 24,
    }
)
args = CPOConfig(
    output_dir="out",
    per_device_train_batch_size=4,
    max_steps=4,
    logging_steps=100,
    max_length=512,
    max_prompt_length=32,
    remove_unused_columns=False,
    save_strategy="no",
    report_to=[],
)
CPOTrainer(
    model=model, args=args, train_dataset=pairs, tokenizer=tokenizer, peft_config=LoraConfig(task_type="CAUSAL_LM")
).train()
