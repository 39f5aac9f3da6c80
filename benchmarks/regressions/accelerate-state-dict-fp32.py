"""Take the state of a float16 model, as for saving it."""

import torch
from accelerate import Accelerator

accelerator = Accelerator()
layers = [torch.nn.Linear(2048, 2048, device="cuda", dtype=torch.float16) for _ in range(8)]
model = accelerator.prepare(torch.nn.Sequential(*layers))
print(len(accelerator.get_state_dict(model)), "tensors")
