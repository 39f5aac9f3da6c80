"""A compiled feed-forward block with its loss, trained under autocast: Inductor's buffers and autotuning."""

import torch
from torch import nn

model = nn.Sequential(nn.LayerNorm(512), nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 4096)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loss_of = torch.compile(lambda rows, labels: nn.functional.cross_entropy(model(rows), labels))
rows, labels = torch.randn(4096, 512, device="cuda"), torch.randint(4096, (4096,)).cuda()
for _ in range(2):
    with torch.autocast("cuda", torch.float16):
        loss = loss_of(rows, labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
