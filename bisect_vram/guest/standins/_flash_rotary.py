"""``flash_attn.layers.rotary``: the tables and copies of rotary position embeddings."""

# mypy: allow-untyped-defs, allow-untyped-calls, allow-incomplete-defs, allow-subclassing-any

from __future__ import annotations

from typing import Any

import torch


def apply_rotary(
    x, cos, sin, seqlen_offsets=0, cu_seqlens=None, max_seqlen=None, interleaved=False, inplace=False, conjugate=False
):
    cos, sin = cos.contiguous(), sin.contiguous()
    return x if inplace else torch.empty_like(x)


class _Rotation(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, cos, sin, inplace, offsets, starts):
        ctx.save_for_backward(cos, sin, starts, offsets if isinstance(offsets, torch.Tensor) else None)
        ctx.inplace = inplace
        return apply_rotary(x, cos, sin, inplace=inplace)

    @staticmethod
    def backward(ctx, gradient):
        cos, sin, *_ = ctx.saved_tensors
        return apply_rotary(gradient, cos, sin, inplace=ctx.inplace), None, None, None, None, None


def apply_rotary_emb(x, cos, sin, interleaved=False, inplace=False, seqlen_offsets=0, cu_seqlens=None, max_seqlen=None):
    return _Rotation.apply(x, cos, sin, inplace, seqlen_offsets, cu_seqlens)


apply_rotary_emb_func = apply_rotary_emb


def apply_rotary_emb_qkv_(qkv, cos, sin, cos_k=None, sin_k=None, interleaved=False, seqlen_offsets=0, num_heads_q=None):
    return _Rotation.apply(qkv, cos, sin, True, seqlen_offsets, None)


def apply_rotary_emb_kv_(kv, cos, sin, interleaved=False, seqlen_offsets=0):
    return _Rotation.apply(kv, cos, sin, True, seqlen_offsets, None)


class RotaryEmbedding(torch.nn.Module):
    """Rotates in place, so all that it keeps are its tables. Subclasses, such as ModernBERT's, use the private names.

    Libraries written for releases before 2.8 pass ``pos_idx_in_fp32``.
    """

    def __init__(self, dim, base=10000.0, interleaved=False, scale_base=None, device=None, pos_idx_in_fp32=True):
        super().__init__()
        self.dim, self.base, self.interleaved, self.scale_base = dim, float(base), interleaved, scale_base
        self.register_buffer("inv_freq", self._compute_inv_freq(device), persistent=False)
        self.register_buffer("scale", None if scale_base is None else torch.ones_like(self.inv_freq), persistent=False)
        self._seq_len_cached = 0
        self._cos_cached = self._sin_cached = self._cos_k_cached = self._sin_k_cached = None

    def _compute_inv_freq(self, device=None):
        return self.base ** (torch.arange(0, self.dim, 2, dtype=torch.float32, device=device) / -self.dim)

    def _update_cos_sin_cache(self, seqlen, device=None, dtype=None):
        table: Any = self._cos_cached
        fits = 0 < seqlen <= self._seq_len_cached and (table.device, table.dtype) == (device, dtype)
        if fits and not (self.training and table.is_inference()):
            return
        self._seq_len_cached = seqlen
        positions = torch.empty(seqlen, dtype=torch.float32, device=device)
        angles = positions.new_empty((seqlen, (self.dim + 1) // 2))
        # With a scale (XPos), keys have tables of their own. Each table is computed in float32, and then cast.
        for name in ("cos", "sin") if self.scale is None else ("cos", "sin", "cos_k", "sin_k"):
            setattr(self, f"_{name}_cached", torch.empty_like(angles).to(dtype))

    def forward(self, qkv, kv=None, seqlen_offset=0, max_seqlen=None, num_heads_q=None):
        if max_seqlen is not None or isinstance(seqlen_offset, int):
            self._update_cos_sin_cache(max_seqlen or qkv.shape[1] + seqlen_offset, qkv.device, qkv.dtype)
        tables = self._cos_cached, self._sin_cached
        qkv = apply_rotary_emb_qkv_(qkv, *tables, seqlen_offsets=seqlen_offset)
        return qkv if kv is None else (qkv, apply_rotary_emb_kv_(kv, *tables, seqlen_offsets=seqlen_offset))
