import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(1024, 32000)

    def forward(self, hidden, labels):
        logits = self.head(hidden)
        return torch.nn.functional.cross_entropy(logits, labels)
