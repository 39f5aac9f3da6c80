"""Loads a model and trains it. As ``new``, the experts are one 3-D parameter, and a metric keeps its graph."""

import copy

import fit
import torch

NEW = fit.steps.describe() == "new"


class Packed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(2 << 20, dtype=torch.uint8), requires_grad=False)


class Experts(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(8, 1024, 1024), requires_grad=False)


def load(model):
    """The staging buffer makes loading the peak of the run."""
    model.weight = torch.nn.Parameter(model.weight.to("cuda"), requires_grad=False)
    torch.empty(400 << 20, dtype=torch.uint8, device="cuda")
    return copy.deepcopy(model)


def widen(output):
    return output.repeat(1, 64 if NEW else 1).numel()


class Trainer:
    def __init__(self):
        self.model = torch.nn.Linear(1024, 1024, bias=False).cuda()
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.metrics = {"entropy": []}

    def train(self):
        for step in range(6):
            batch = torch.empty(512, 1024, device="cuda")
            padding = torch.empty(step + 1, 1 << 16, device="cuda")  # Longer each time, but no leak.
            output = self.model(batch)
            output.sum().backward()
            entropy = output.exp().sum()
            self.metrics["entropy"].append(entropy if NEW else 0.0)
            with torch.no_grad():
                widen(output)
            del batch, output, entropy
            self.optimizer.step()
            self.optimizer.zero_grad()
        return padding


experts = load(Experts() if NEW else Packed())
torch.cuda.nvtx.mark("loaded")
Trainer().train()
