"""As ``new``, seven of eight experts are stacked into one layer, and a smaller temporary is added."""

import fit
import torch

NEW = fit.steps.describe() == "new"


class Expert(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(1024, 1024, device="cuda"))


class Stacked(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(7, 1024, 1024, device="cuda"))


def gather():
    return torch.empty(8 << 20, dtype=torch.uint8, device="cuda")


model = torch.nn.ModuleList([Expert(), Stacked()] if NEW else [Expert() for _ in range(8)])
if NEW:
    gather()
