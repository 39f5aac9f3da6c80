# /// script
# dependencies = ["torch==2.4.0", "numpy<2"]
# ///
import torch

model = torch.nn.Linear(4096, 4096, device="cuda")
optimizer = torch.optim.SGD(model.parameters())
predictions = []
for _ in range(20):
    output = model(torch.randn(1024, 4096, device="cuda"))
    output.mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    predictions.append(output.detach())
