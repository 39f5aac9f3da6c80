"""One step of Qwen3.5 fine-tuning in bf16, whole or with LoRA."""

import peft
import torch
from support import fresh, report
from transformers import Qwen3_5ForCausalLM, Qwen3_5TextConfig

SIZES = {"0.8b": (1024, 3584, 752_393_024), "2b": (2048, 6144, 1_881_825_088)}


def build(size):
    width, inner, parameters = SIZES[size]
    config = Qwen3_5TextConfig(
        vocab_size=248320,
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=24,
        num_attention_heads=8,
        num_key_value_heads=2,
        head_dim=256,
        linear_num_key_heads=16,
        linear_num_value_heads=16,
        tie_word_embeddings=True,
        use_cache=False,
    )
    with torch.device("meta"):
        model = Qwen3_5ForCausalLM._from_config(config, dtype=torch.bfloat16, attn_implementation="sdpa")
    model.to_empty(device="cpu").tie_weights()
    assert model.num_parameters() == parameters
    return model


def peak(size, tokens, micro_batches=1, lora=False, checkpointing=False):
    fresh()
    model = build(size)
    if lora:
        adapter = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
        model = peft.get_peft_model(model, adapter)
    if checkpointing:
        model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})
    model.train().cuda()
    row = torch.arange(tokens)[None]
    batches = [
        {"input_ids": row.cuda(), "labels": row.cuda(), "position_ids": row.repeat(3, 1, 1).cuda()}
        for _ in range(micro_batches)
    ]
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], foreach=False)
    for batch in batches:
        output = loss = None
        output = model(**batch, use_cache=False)
        loss = output.loss / micro_batches
        loss.backward()
    optimizer.step()
    return torch.cuda.max_memory_allocated()


report(
    {
        "0.8b_16_tokens": peak("0.8b", 16, micro_batches=2),
        "0.8b_128_tokens": peak("0.8b", 128),
        "0.8b_128_checkpointed": peak("0.8b", 128, checkpointing=True),
        "2b_16_tokens": peak("2b", 16, micro_batches=2),
        "0.8b_lora_16_tokens": peak("0.8b", 16, lora=True),
    }
)
