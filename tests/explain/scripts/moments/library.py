"""Published twice: as it is, and with each ``False`` made ``True``."""

import torch

LATER = False
cache = []


def block(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(8 << 20, device="cuda"))


def merge(model):
    """Both releases copy the weight, and the later one keeps the original too."""
    if LATER:
        model.original = model.weight
    model.weight = torch.nn.Parameter(model.weight.data.clone())
    block(40)


def index():
    return [torch.empty(60 << 20, dtype=torch.uint8, device="cuda")]


def prepare():
    if LATER:
        return index()
    cache.append(block(20))


class Attention(torch.nn.Module):
    def __init__(self, heads, flatten=False, verbose=False):
        super().__init__()
        self.flatten = flatten

    def forward(self, query):
        query = query[0] if self.flatten else query
        return torch.nn.functional.scaled_dot_product_attention(query, query, query)
