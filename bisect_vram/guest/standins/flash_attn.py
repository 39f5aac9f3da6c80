"""FlashAttention 2: the buffers that its kernels allocate, in their order, and what it saves for the backward pass.

The sizes are those of its ``flash_api.cpp``. Public functions have its signatures, which libraries inspect.
"""

# Argument lists are the real package's, and an autograd function's are untyped by nature.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-incomplete-defs, allow-subclassing-any

from __future__ import annotations

from typing import Any

import torch

from ._flash_padding import *  # noqa: F403
from ._flash_rotary import *  # noqa: F403

__version__ = "2.8.3"
SUBMODULES = (
    "flash_attn_interface",
    "bert_padding",
    "layers",
    "layers.rotary",
    "ops",
    "ops.triton",
    "ops.triton.rotary",
)
LACKING = (
    "flash_attn_gpu",
    *(
        f"{wrapped}_flash_attn{varlen}_{direction}"
        for wrapped in ("", "_wrapped")
        for varlen in ("", "_varlen")
        for direction in ("forward", "backward")
    ),
)

_NO_WINDOW = (-1, -1)


def _blocks(length: int, block: int) -> int:
    return (length + block - 1) // block


def _rounded(length: int, block: int = 128) -> int:
    return _blocks(length, block) * block


def _kernel_width(width: int) -> int:
    return _rounded(width, 32 if width <= 128 else 64)


def _floats(like: Any, *shape: int) -> Any:
    return like.new_empty(shape, dtype=torch.float32)


def _processors(like: Any) -> int:
    return int(torch.cuda.get_device_properties(like.device).multi_processor_count)


def _rows_contiguous(*tensors: Any) -> list[Any]:
    return [x if x.stride(-1) == 1 else x.contiguous() for x in tensors]


def _check(q: Any, k: Any, v: Any) -> None:
    """What would stop the real kernels, in their words."""
    for holds, message in (
        (torch.cuda.get_device_capability(q.device)[0] >= 8, "FlashAttention only supports Ampere GPUs or newer."),
        (q.dtype in (torch.float16, torch.bfloat16), "FlashAttention only support fp16 and bf16 data type"),
        (q.dtype == k.dtype == v.dtype, "query, key and value must have the same dtype"),
        (q.shape[-1] <= 256, "FlashAttention forward only supports head dimension at most 256"),
        (k.shape == v.shape and k.shape[-1] == q.shape[-1], "key and value must have one shape, and query's head size"),
        (q.shape[-2] % k.shape[-2] == 0, "Number of heads in key/value must divide number of heads in query"),
    ):
        if not holds:
            raise RuntimeError(message)


def _splits(tiles: int, slots: int, key_blocks: int) -> int:
    """Into how many parts the keys are cut to fill the card: the fewest that come within 15% of the best."""
    if tiles >= 0.8 * slots:
        return 1
    filled = {
        n: tiles * n / _rounded(tiles * n, slots)
        for n in range(1, min(128, slots, key_blocks) + 1)
        if n == 1 or _blocks(key_blocks, n) != _blocks(key_blocks, n - 1)
    }
    return min((n for n, share in filled.items() if share >= 0.85 * max(filled.values())), default=1)


def _partial_results(q: Any, batch: int, heads: int, queries: int, keys: int, splits: int = 0) -> list[Any]:
    width = q.shape[-1]
    key_blocks = _blocks(keys, 256 if width <= 64 else 128 if width <= 128 else 64)
    splits = splits or _splits(batch * heads * _blocks(queries, 64), 2 * _processors(q), key_blocks)
    shape = (splits, batch, heads, queries)
    return [_floats(q, *shape), _floats(q, *shape, _kernel_width(width))] if splits > 1 else []


def _results(q: Any, batch: int, queries: int, keys: int, probabilities: bool) -> tuple[Any, Any, Any]:
    """The output, each row's log-sum-exp, and the probabilities. Sequences of several lengths come without a batch."""
    heads = q.shape[-2]
    out = torch.empty_like(q)
    sums = _floats(q, heads, q.shape[0]) if q.dim() == 3 else _floats(q, batch, heads, queries)
    return out, sums, q.new_empty((batch, heads, _rounded(queries), _rounded(keys)) if probabilities else (0,))


def _forward(q, k, v, batch, queries, keys, dropout, window, has_alibi, probabilities):
    _check(q, k, v)
    q, k, v = _rows_contiguous(q, k, v)
    (heads, width), key_heads, varlen = q.shape[-2:], k.shape[-2], q.dim() == 3
    # In decoding, the query heads that share a key head are run as one longer sequence.
    unbounded = max(window) < 0 or (not varlen and all(side < 0 or side >= keys for side in window))
    grouped = queries == 1 and heads > key_heads and unbounded and not dropout and not has_alibi
    rows, row_heads = (heads // key_heads, key_heads) if grouped else (queries, heads)
    if grouped and varlen:
        q = q.reshape(batch, key_heads, rows, width).transpose(1, 2).reshape(batch, heads, width)
    out, sums, scores = _results(q, batch, queries, keys, probabilities)
    scratch = _partial_results(q, batch, row_heads, rows, keys) if not dropout and (grouped or not varlen) else []
    random_state = q.new_empty(2, dtype=torch.long)
    if grouped and varlen:
        out = out.reshape(batch, rows, key_heads, width).transpose(1, 2).reshape(batch, heads, width)
        q = q.reshape(batch, rows, key_heads, width).transpose(1, 2).reshape(batch, heads, width)
    del scratch
    return out, sums, scores, random_state


def _traced_forward(q, k, v, batch, queries, keys, dropout, window, has_alibi, probabilities):
    return *_results(_rows_contiguous(q)[0], batch, queries, keys, probabilities), q.new_empty(2, dtype=torch.long)


def _row_sums(q: Any, batch: int) -> Any:
    heads = q.shape[-2]
    return (
        _floats(q, heads, q.shape[0] + 128 * batch) if q.dim() == 3 else _floats(q, batch, heads, _rounded(q.shape[1]))
    )


def _backward(gradient, q, k, v, out, sums, random_state, dq, dk, dv, batch, deterministic):
    scratch = _rows_contiguous(gradient, q, k, v, out)
    heads, width = q.shape[-2:]
    row_sums = _row_sums(q, batch)
    copies = _blocks(_processors(q), batch * heads) if deterministic else 1
    scratch.append(_floats(q, copies, row_sums.numel(), _kernel_width(width)))  # dq is summed in float32.
    if k.shape[-2] != heads:  # Each query head gets its own dk and dv, which are then added up.
        scratch += [q.new_empty((*k.shape[:-2], heads, width)) for _ in (dk, dv)]
    return row_sums


def _traced_backward(gradient, q, k, v, out, sums, random_state, dq, dk, dv, batch, deterministic):
    return _row_sums(q, batch)


# As in the real package these are operators, which torch.compile calls without looking inside.
_library = torch.library.Library("flash_attn", "DEF")
_library.define(
    "forward(Tensor q, Tensor k, Tensor v, SymInt batch, SymInt queries, SymInt keys, float dropout, SymInt[] window, "
    "bool has_alibi, bool probabilities) -> (Tensor, Tensor, Tensor, Tensor)"
)
_library.define(
    "backward(Tensor gradient, Tensor q, Tensor k, Tensor v, Tensor out, Tensor sums, Tensor random_state, "
    "Tensor(a!) dq, Tensor(b!) dk, Tensor(c!) dv, SymInt batch, bool deterministic) -> Tensor"
)
for _name, _kernel, _traced in ("forward", _forward, _traced_forward), ("backward", _backward, _traced_backward):
    _library.impl(_name, _kernel, "CUDA")
    _library.impl(_name, _traced, "Meta")


def _padded(x: Any) -> Any:
    return torch.nn.functional.pad(x, (0, -x.shape[-1] % 8)) if x.shape[-1] % 8 else x


def _unpacked(first: Any, second: Any, third: Any) -> tuple[Any, ...]:
    """Takes ``q, k, v``, or ``q, kv, None``, or ``qkv, None, None``."""
    if third is not None:
        return first, second, third
    if second is not None:
        return first, second.select(-3, 0), second.select(-3, 1)
    return first.select(-3, 0), first.select(-3, 1), first.select(-3, 2)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx, first, second, third, starts_q, starts_k, queries, keys, dropout, window, alibi, fixed, everything
    ):
        ctx.inputs, ctx.deterministic, ctx.alibi = 1 + (second is not None) + (third is not None), fixed, alibi
        q, k, v = [_padded(x) for x in _unpacked(first, second, third)]
        if starts_q is None:
            batch, queries, keys = q.shape[0], q.shape[1], k.shape[1]
        else:
            batch = starts_q.shape[0] - 1
        settings = dropout, list(window), alibi is not None, bool(everything and dropout > 0)
        out, sums, scores, random_state = torch.ops.flash_attn.forward(q, k, v, batch, queries, keys, *settings)
        ctx.save_for_backward(q, k, v, out, sums, random_state, starts_q, starts_k)
        out = out[..., : first.shape[-1]]
        return (out, sums, scores) if everything else out

    @staticmethod
    def backward(ctx, gradient, *_):
        q, k, v, out, sums, random_state, starts_q, _ = ctx.saved_tensors
        if ctx.inputs == 3:
            results = [torch.empty_like(q), torch.empty_like(k), torch.empty_like(v)]
        elif ctx.inputs == 2:
            results = [torch.empty_like(q), k.new_empty((*k.shape[:-2], 2, *k.shape[-2:])), None]
        else:
            results = [q.new_empty((*q.shape[:-2], 3, *q.shape[-2:])), None, None]
        batch = q.shape[0] if starts_q is None else starts_q.shape[0] - 1
        saved = q, k, v, out, sums, random_state
        torch.ops.flash_attn.backward(_padded(gradient), *saved, *_unpacked(*results), batch, ctx.deterministic)
        return (*[x if x is None else x[..., : gradient.shape[-1]] for x in results], *[None] * 9)


_SAME_LENGTHS = (None, None, None, None)


# fmt: off
def flash_attn_func(q, k, v, dropout_p=0.0, softmax_scale=None, causal=False, window_size=_NO_WINDOW, softcap=0.0,
                    alibi_slopes=None, deterministic=False, return_attn_probs=False):
    settings = dropout_p, window_size, alibi_slopes, deterministic, return_attn_probs
    return _Attention.apply(q, k, v, *_SAME_LENGTHS, *settings)


def flash_attn_kvpacked_func(q, kv, dropout_p=0.0, softmax_scale=None, causal=False, window_size=_NO_WINDOW,
                             softcap=0.0, alibi_slopes=None, deterministic=False, return_attn_probs=False):
    settings = dropout_p, window_size, alibi_slopes, deterministic, return_attn_probs
    return _Attention.apply(q, kv, None, *_SAME_LENGTHS, *settings)


def flash_attn_qkvpacked_func(qkv, dropout_p=0.0, softmax_scale=None, causal=False, window_size=_NO_WINDOW,
                              softcap=0.0, alibi_slopes=None, deterministic=False, return_attn_probs=False):
    settings = dropout_p, window_size, alibi_slopes, deterministic, return_attn_probs
    return _Attention.apply(qkv, None, None, *_SAME_LENGTHS, *settings)


def flash_attn_varlen_func(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, dropout_p=0.0,
                           softmax_scale=None, causal=False, window_size=_NO_WINDOW, softcap=0.0, alibi_slopes=None,
                           deterministic=False, return_attn_probs=False, block_table=None):
    settings = dropout_p, window_size, alibi_slopes, deterministic, return_attn_probs
    return _Attention.apply(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *settings)


def flash_attn_varlen_kvpacked_func(q, kv, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, dropout_p=0.0,
                                    softmax_scale=None, causal=False, window_size=_NO_WINDOW, softcap=0.0,
                                    alibi_slopes=None, deterministic=False, return_attn_probs=False):
    settings = dropout_p, window_size, alibi_slopes, deterministic, return_attn_probs
    return _Attention.apply(q, kv, None, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *settings)


def flash_attn_varlen_qkvpacked_func(qkv, cu_seqlens, max_seqlen, dropout_p=0.0, softmax_scale=None, causal=False,
                                     window_size=_NO_WINDOW, softcap=0.0, alibi_slopes=None, deterministic=False,
                                     return_attn_probs=False):
    settings = dropout_p, window_size, alibi_slopes, deterministic, return_attn_probs
    return _Attention.apply(qkv, None, None, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *settings)


def flash_attn_with_kvcache(q, k_cache, v_cache, k=None, v=None, rotary_cos=None, rotary_sin=None, cache_seqlens=None,
                            cache_batch_idx=None, cache_leftpad=None, block_table=None, softmax_scale=None,
                            causal=False, window_size=_NO_WINDOW, softcap=0.0, rotary_interleaved=True,
                            alibi_slopes=None, num_splits=0, return_softmax_lse=False):
    _check(q, k_cache, v_cache)
    (batch, queries, heads, width), key_heads = q.shape, k_cache.shape[-2]
    keys = k_cache.shape[1] * (1 if block_table is None else block_table.shape[1])
    if isinstance(cache_seqlens, int):
        cache_seqlens = q.new_empty(k_cache.shape[0], dtype=torch.int32)
    q, k_cache, v_cache = map(_padded, (*_rows_contiguous(q), k_cache, v_cache))
    out, sums, _ = _results(q, batch, queries, keys, False)
    if queries == 1 and max(window_size) < 0 and width % 8 == 0 and alibi_slopes is None:
        heads, queries = key_heads, heads // key_heads
    _partial_results(q, batch, heads, queries, keys, num_splits)
    return (out[..., :width], sums) if return_softmax_lse else out[..., :width]
# fmt: on
