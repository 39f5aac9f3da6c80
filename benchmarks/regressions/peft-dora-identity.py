"""One DoRA step on a projection as wide as Llama-3-8B's last one."""

import torch
from peft import LoraConfig, get_peft_model

base = torch.nn.Sequential(torch.nn.Linear(14336, 4096, bias=False, device="cuda"))
model = get_peft_model(base, LoraConfig(target_modules=["0"], use_dora=True))
model(torch.randn(1, 256, 14336, device="cuda")).sum().backward()
