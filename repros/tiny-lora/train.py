"""Train a LoRA on a small random Llama for two steps, drop everything, and print what stays in VRAM.

python train.py
"""

import gc
import tempfile

import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

VOCABULARY, TOKENS = 8192, 256


def mark(name):
    torch.cuda.nvtx.mark(name)
    print(f"{name}: {torch.cuda.memory_allocated():,} bytes allocated")


def train(output):
    config = LlamaConfig(
        vocab_size=VOCABULARY, hidden_size=256, intermediate_size=704, num_hidden_layers=2, num_attention_heads=4
    )
    lora = LoraConfig(r=8, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    model = get_peft_model(LlamaForCausalLM(config), lora).cuda()
    mark("loaded")

    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(VOCABULARY, (4, TOKENS))]
    arguments = TrainingArguments(
        output_dir=output,
        max_steps=2,
        per_device_train_batch_size=2,
        optim="adamw_torch",
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    Trainer(model=model, args=arguments, train_dataset=rows).train()
    mark("trained")


def main():
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as output:
        train(output)
    gc.collect()
    mark("freed")


if __name__ == "__main__":
    main()
