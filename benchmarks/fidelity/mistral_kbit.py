"""Mistral-7B-v0.3 in NF4: the reserved bytes that prepare_model_for_kbit_training adds."""

import peft
import torch
from support import empty_checkpoint, report
from transformers import BitsAndBytesConfig, MistralConfig, MistralForCausalLM

nf4 = BitsAndBytesConfig(
    load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=torch.bfloat16
)
with empty_checkpoint(MistralForCausalLM, MistralConfig(vocab_size=32768, sliding_window=None)) as path:
    model = MistralForCausalLM.from_pretrained(path, quantization_config=nf4, device_map={"": 0}, dtype=torch.bfloat16)
before = torch.cuda.memory_reserved()
model = peft.prepare_model_for_kbit_training(model)
report({"reserved_growth": torch.cuda.memory_reserved() - before})
