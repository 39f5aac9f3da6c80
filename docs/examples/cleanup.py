# /// script
# dependencies = ["torch==2.4.0", "numpy<2"]
# ///
import gc

import torch

model = torch.nn.Linear(8192, 8192, device="cuda")
optimizer = torch.optim.AdamW(model.parameters())
model(torch.randn(16, 8192, device="cuda")).sum().backward()
optimizer.step()

del model
gc.collect()
torch.cuda.empty_cache()
