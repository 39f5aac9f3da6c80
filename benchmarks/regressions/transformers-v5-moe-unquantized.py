"""Load 2 of the 48 layers of Qwen3-30B-A3B as NF4, from a sparse file of zeros with one tensor an expert."""

import json
import os
import struct
import tempfile

import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, Qwen3MoeConfig

H, FF, LAYERS, VOCAB, EXPERTS = 2048, 768, 2, 151936, 128
shapes = {"model.embed_tokens.weight": (VOCAB, H), "model.norm.weight": (H,), "lm_head.weight": (VOCAB, H)}
for i in range(LAYERS):
    layer = {
        "self_attn.q_proj": (4096, H),
        "self_attn.k_proj": (512, H),
        "self_attn.v_proj": (512, H),
        "self_attn.o_proj": (H, 4096),
        "self_attn.q_norm": (128,),
        "self_attn.k_norm": (128,),
        "mlp.gate": (EXPERTS, H),
        "input_layernorm": (H,),
        "post_attention_layernorm": (H,),
    }
    for e in range(EXPERTS):
        layer.update(
            {
                f"mlp.experts.{e}.gate_proj": (FF, H),
                f"mlp.experts.{e}.up_proj": (FF, H),
                f"mlp.experts.{e}.down_proj": (H, FF),
            }
        )
    shapes.update({f"model.layers.{i}.{name}.weight": shape for name, shape in layer.items()})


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
    Qwen3MoeConfig(
        vocab_size=VOCAB,
        hidden_size=H,
        moe_intermediate_size=FF,
        num_hidden_layers=LAYERS,
        num_experts=EXPERTS,
        num_attention_heads=32,
        num_key_value_heads=4,
        head_dim=128,
        torch_dtype="bfloat16",
    ).save_pretrained(folder)
    write_shards(folder, shapes)
    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16)
    model = AutoModelForCausalLM.from_pretrained(
        folder, quantization_config=nf4, device_map={"": 0}, dtype=torch.bfloat16
    )
    print("GiB after loading:", torch.cuda.memory_allocated() / 2**30)
