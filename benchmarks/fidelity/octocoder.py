"""A 15.5B multi-query model in bf16 generating 60 tokens. The prompt's 20 tokens are an estimate."""

import torch
from support import empty_checkpoint, report
from transformers import GPTBigCodeConfig, GPTBigCodeForCausalLM

sizes = {"vocab_size": 49152, "n_positions": 8192, "n_embd": 6144, "n_inner": 24576, "n_layer": 40, "n_head": 48}
config = GPTBigCodeConfig(**sizes, multi_query=True, activation_function="gelu", bos_token_id=0, eos_token_id=0)
with empty_checkpoint(GPTBigCodeForCausalLM, config, skip=["lm_head.weight"]) as path:
    model = GPTBigCodeForCausalLM.from_pretrained(path, device_map={"": 0}, torch_dtype=torch.bfloat16)
ids = torch.arange(1, 21)[None].cuda()
mask = torch.ones(1, 20, dtype=torch.long).cuda()
result = model.generate(ids, attention_mask=mask, max_new_tokens=60, eos_token_id=None, pad_token_id=0)
assert result.shape[1] == 80
report({"peak": torch.cuda.max_memory_allocated()})
