"""Dispatch a model with tied embeddings, and with its middle offloaded."""

import torch
from accelerate import dispatch_model

model = torch.nn.Sequential(torch.nn.Embedding(32000, 512), torch.nn.Linear(512, 512), torch.nn.Linear(512, 32000))
model[2].weight = model[0].weight
model = dispatch_model(model, {"0": 0, "1": "cpu", "2": 0})
with torch.no_grad():
    model(torch.zeros(1, 16, dtype=torch.long, device="cuda"))
