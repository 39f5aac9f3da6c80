"""Load a 4-bit model, prepare it for training, and print what the allocator still caches.

python prepare.py meta-llama/Meta-Llama-3-8B
"""

import argparse

import torch
from peft import prepare_model_for_kbit_training
from transformers import AutoModelForCausalLM, BitsAndBytesConfig


def mark(name):
    torch.cuda.nvtx.mark(name)
    print(f"{name}: {torch.cuda.memory_allocated():,} bytes allocated, {torch.cuda.memory_reserved():,} reserved")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a causal language model: a folder or a Hub name")
    quantization = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=False,
        bnb_4bit_compute_dtype=torch.float16,
    )
    model = AutoModelForCausalLM.from_pretrained(
        parser.parse_args().model, quantization_config=quantization, torch_dtype=torch.float16, device_map={"": 0}
    )
    mark("loaded")
    model = prepare_model_for_kbit_training(model)
    mark("prepared")


if __name__ == "__main__":
    main()
