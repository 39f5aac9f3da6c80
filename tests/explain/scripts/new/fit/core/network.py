"""``Net`` has moved here, and ``widen`` has a new name."""

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.Linear(1024, 1024, bias=False)
        self.register_buffer("table", torch.zeros(1 << 18))

    def expand(self, hidden):
        wide = hidden.repeat(1, 8)
        scaled = wide * 2
        return scaled.relu()

    def forward(self, batch):
        return self.expand(self.inner(batch))
