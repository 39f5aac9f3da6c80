"""Tensors of many sizes, made and freed in a fixed random order: the allocator alone."""

import random

import torch

chance = random.Random(0)
held = {}
for _ in range(500):
    held[chance.randrange(40)] = torch.empty(int(2 ** chance.uniform(8, 26)), dtype=torch.uint8, device="cuda")
