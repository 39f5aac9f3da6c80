# /// script
# dependencies = ["torch==2.4.0", "numpy<2"]
# ///
import torch
from model import Model

model = Model().to("cuda", torch.bfloat16)
hidden = torch.randn(8192, 1024, device="cuda", dtype=torch.bfloat16)
model(hidden, torch.randint(0, 32000, (8192,), device="cuda")).backward()
