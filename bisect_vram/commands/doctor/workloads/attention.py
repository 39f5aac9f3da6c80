"""Attention in fp16, forward and backward, with the kernel that PyTorch chooses for each kind of mask and head."""

import torch
from torch.nn.functional import scaled_dot_product_attention


def attend(name: str, width: int, masked: bool = False, **options: float) -> None:
    query = torch.randn(2, 8, 2048, width, dtype=torch.half, device="cuda", requires_grad=True)
    mask = torch.zeros(2, 1, 2048, 2048, dtype=torch.half, device="cuda") if masked else None
    scaled_dot_product_attention(query, query, query, mask, **options).sum().backward()
    del query, mask
    torch.cuda.nvtx.mark(name)


attend("causal", 64, is_causal=True)
attend("masked", 64, masked=True)
attend("dropout", 128, dropout_p=0.1)
attend("wide", 512)
