"""A process that has used cuBLAS and cuDNN, and waits for NVML to read it: the CUDA context's size."""

import time

import torch
from torch import nn

model = nn.Sequential(nn.Conv2d(8, 8, 3), nn.Flatten(), nn.Linear(8, 8)).cuda()
model(torch.randn(2, 8, 3, 3, device="cuda")).sum().backward()
torch.cuda.synchronize()
time.sleep(1)
print("multiprocessors:", torch.cuda.get_device_properties(0).multi_processor_count)
