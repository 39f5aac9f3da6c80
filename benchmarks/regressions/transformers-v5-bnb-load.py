"""Load a bfloat16 checkpoint of the shape of Phi-4 as NF4. It is a sparse file of zeros."""

import json
import os
import struct
import tempfile

import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, Phi3Config

H, FF, LAYERS, VOCAB, KV = 5120, 17920, 40, 100352, 1280
shapes = {"model.embed_tokens.weight": (VOCAB, H), "model.norm.weight": (H,), "lm_head.weight": (VOCAB, H)}
for i in range(LAYERS):
    for name, shape in {
        "self_attn.qkv_proj": (H + 2 * KV, H),
        "self_attn.o_proj": (H, H),
        "mlp.gate_up_proj": (2 * FF, H),
        "mlp.down_proj": (H, FF),
        "input_layernorm": (H,),
        "post_attention_layernorm": (H,),
    }.items():
        shapes[f"model.layers.{i}.{name}.weight"] = shape


def write_shards(folder, shapes, per_shard=5 << 30):
    groups, used = [{}], 0
    for name, shape in shapes.items():
        size = 2 * torch.Size(shape).numel()
        if used + size > per_shard:
            groups.append({})
            used = 0
        groups[-1][name] = {"dtype": "BF16", "shape": list(shape), "data_offsets": [used, used + size]}
        used += size
    where = {}
    for n, group in enumerate(groups, 1):
        file = f"model-{n:05}-of-{len(groups):05}.safetensors"
        head = json.dumps({"__metadata__": {"format": "pt"}, **group}).encode()
        head += b" " * (-len(head) % 8)
        with open(os.path.join(folder, file), "wb") as out:
            out.write(struct.pack("<Q", len(head)) + head)
            out.truncate(8 + len(head) + max(t["data_offsets"][1] for t in group.values()))
        where.update(dict.fromkeys(group, file))
    with open(os.path.join(folder, "model.safetensors.index.json"), "w") as out:
        json.dump({"metadata": {}, "weight_map": where}, out)


with tempfile.TemporaryDirectory() as folder:
    Phi3Config(
        vocab_size=VOCAB,
        hidden_size=H,
        intermediate_size=FF,
        num_hidden_layers=LAYERS,
        num_attention_heads=40,
        num_key_value_heads=10,
        pad_token_id=100349,
        torch_dtype="bfloat16",
    ).save_pretrained(folder)
    write_shards(folder, shapes)
    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16)
    model = AutoModelForCausalLM.from_pretrained(folder, quantization_config=nf4, device_map="auto")
    print(
        "GiB after loading:", torch.cuda.memory_allocated() / 2**30, "peak:", torch.cuda.max_memory_allocated() / 2**30
    )
