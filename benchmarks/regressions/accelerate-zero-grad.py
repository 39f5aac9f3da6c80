"""Three steps of a plain training loop."""

import torch
from accelerate import Accelerator

accelerator = Accelerator()
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(8)))
model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))
for _ in range(3):
    accelerator.backward(model(torch.randn(4096, 2048, device="cuda")).sum())
    optimizer.step()
    optimizer.zero_grad()
