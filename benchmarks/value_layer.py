"""CPU-seconds of models at real widths, for what the virtual GPU's value layer costs. It is a repro:

bisect-vram measure benchmarks/value_layer.py --no-explain --fresh --with torch==2.8.0 --with transformers==4.57.1

With BISECT_VRAM_VALUES=off, add `-- steps` to stop after the training steps, since the rest needs values.
"""

import sys
import time

import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Qwen3MoeConfig, Qwen3MoeForCausalLM

LLAMA_8B = LlamaConfig(vocab_size=128256, intermediate_size=14336, num_key_value_heads=8)
EXPERTS = Qwen3MoeConfig(num_hidden_layers=2, num_experts=128)


def timed(name, action, times=1, parts=1):
    start = time.process_time()
    for _ in range(times):
        result = action()
    print(f"{name}: {(time.process_time() - start) / times / parts:.3f} CPU-s", flush=True)
    return result


def build(kind, config):
    with torch.device("cuda"):
        return kind(config)


def generate(model, tokens):
    model.eval().generate(ids[:, :32], max_new_tokens=tokens, min_new_tokens=tokens, do_sample=False, pad_token_id=0)


def step():
    model(ids, labels=ids).loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def experts():
    mixture = build(Qwen3MoeForCausalLM, EXPERTS)
    generate(mixture, 16)
    mixture.train()(ids, labels=ids).loss.backward()


torch.set_default_dtype(torch.bfloat16)
ids = torch.randint(5, 1000, (1, 512), device="cuda")
lora = LoraConfig(r=16, target_modules="all-linear")
model = timed("building a Llama with a LoRA", lambda: get_peft_model(build(LlamaForCausalLM, LLAMA_8B), lora))
optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
timed("its first two steps", step, times=2)
timed("a later step", step, times=10)
if "steps" not in sys.argv:
    timed("a generated token", lambda: generate(model, 20), parts=20)
    timed("two layers of 128 experts, generating and training", experts)
