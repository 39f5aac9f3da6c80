"""A model too large for one card, spread by device_map="auto"; then 4-bit and 8-bit layers, and a paged optimizer."""

import json
import tempfile

import bitsandbytes as bnb
import torch
from transformers import LlamaConfig, LlamaForCausalLM

sizes = {"vocab_size": 512, "hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8}
with torch.device("meta"):
    blank = LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=16))
with tempfile.TemporaryDirectory() as folder:
    blank.to_empty(device="cpu").save_pretrained(folder)
    # Left to itself, accelerate fills a card to the last byte, with no room for the allocator's rounding.
    room = {card: int(0.65 * torch.cuda.mem_get_info(card)[0]) for card in range(torch.cuda.device_count())}
    model = LlamaForCausalLM.from_pretrained(folder, device_map="auto", max_memory={**room, "cpu": "1GiB"})
    places = sorted({str(place) for place in model.hf_device_map.values()})
    with torch.no_grad():
        logits = list(model(torch.arange(8)[None].cuda()).logits.shape)
del model
torch.cuda.empty_cache()

weights = {}
for layer in (bnb.nn.Linear4bit(1024, 1024), bnb.nn.Linear8bitLt(1024, 1024, has_fp16_weights=False)):
    layer.cuda()(torch.ones(16, 1024, dtype=torch.half, device="cuda"))
    weights[type(layer).__name__] = layer.weight.nbytes


def outside_torch():
    free, total = torch.cuda.mem_get_info()
    return total - free - torch.cuda.memory_reserved()


weight = torch.nn.Parameter(torch.empty(1024, 1024, device="cuda"))
weight.grad, before = torch.empty_like(weight), outside_torch()
bnb.optim.PagedAdamW32bit([weight]).step()
print(json.dumps({"places": places, "logits": logits, "weights": weights, "paged": outside_torch() - before}))
