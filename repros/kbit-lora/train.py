"""Train a LoRA on a 4-bit model for two steps, drop everything, and print what stays in VRAM.

python train.py meta-llama/Meta-Llama-3-8B
"""

import argparse
import gc
import inspect
import tempfile

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from trl import SFTConfig, SFTTrainer

SENTENCES = ["Hello, how are you?", "I am fine, thank you!"]


def mark(name):
    torch.cuda.nvtx.mark(name)
    print(f"{name}: {torch.cuda.memory_allocated():,} bytes allocated")


def accepted(function, **options):
    """The options that this release knows: several have been renamed."""
    return {name: value for name, value in options.items() if name in inspect.signature(function).parameters}


def train(checkpoint, output):
    quantization = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=False,
        bnb_4bit_compute_dtype=torch.float16,
    )
    model = AutoModelForCausalLM.from_pretrained(
        checkpoint, quantization_config=quantization, torch_dtype=torch.float16, device_map={"": 0}
    )
    model = get_peft_model(model, LoraConfig(r=32, task_type="CAUSAL_LM"))
    mark("loaded")

    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    tokenizer.pad_token = tokenizer.eos_token
    # trl's defaults for precision and checkpointing have changed over time, so they are spelled out.
    config = SFTConfig(
        output_dir=output,
        max_steps=2,
        per_device_train_batch_size=1,
        optim="paged_adamw_32bit",
        fp16=True,
        bf16=False,
        dataset_text_field="text",
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **accepted(SFTConfig, max_seq_length=512, max_length=512, gradient_checkpointing=False),
    )
    keyword = "processing_class" if accepted(SFTTrainer.__init__, processing_class=None) else "tokenizer"
    dataset = Dataset.from_dict({"text": SENTENCES})
    SFTTrainer(model=model, args=config, train_dataset=dataset, **{keyword: tokenizer}).train()
    mark("trained")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a causal language model: a folder or a Hub name")
    with tempfile.TemporaryDirectory() as output:
        train(parser.parse_args().model, output)
    gc.collect()
    torch.cuda.empty_cache()
    mark("freed")


if __name__ == "__main__":
    main()
