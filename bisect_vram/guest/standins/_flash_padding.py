"""``flash_attn.bert_padding``: takes the padding out of a batch, and puts it back."""

# mypy: allow-untyped-defs, allow-untyped-calls, allow-incomplete-defs, allow-subclassing-any

from __future__ import annotations

from typing import Any

import torch


class _TakeRows(torch.autograd.Function):
    """Unlike indexing, it saves only the indices and sorts nothing in the backward pass."""

    @staticmethod
    def forward(ctx, source, indices):
        ctx.save_for_backward(indices)
        ctx.rows = source.shape[0]
        flat = source.flatten(1)
        return flat.gather(0, indices[:, None].expand(-1, flat.shape[1])).view(-1, *source.shape[1:])

    @staticmethod
    def backward(ctx, gradient):
        flat = gradient.flatten(1)
        spread = flat.new_zeros(ctx.rows, flat.shape[1]).scatter_(
            0, ctx.saved_tensors[0][:, None].expand_as(flat), flat
        )
        return spread.view(ctx.rows, *gradient.shape[1:]), None


class _PlaceRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values, indices, rows):
        ctx.save_for_backward(indices)
        return values.new_zeros(rows, *values.shape[1:]).index_put_((indices,), values)

    @staticmethod
    def backward(ctx, gradient):
        return gradient[ctx.saved_tensors[0]], None, None


index_first_axis, index_put_first_axis = _TakeRows.apply, _PlaceRows.apply


def _unpadded(states: Any, kept: Any, lengths: Any) -> tuple[Any, Any, Any, int]:
    indices = kept.flatten().nonzero().flatten()
    longest = lengths.max().item()
    starts = torch.nn.functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
    return index_first_axis(states.flatten(0, 1), indices), indices, starts, longest


def unpad_input(hidden_states, attention_mask, unused_mask=None):
    kept = attention_mask if unused_mask is None else attention_mask + unused_mask
    lengths, used = kept.sum(-1, dtype=torch.int32), attention_mask.sum(-1, dtype=torch.int32)
    return *_unpadded(hidden_states, kept, lengths), used


def _unpad_input_with_four_results(hidden_states, attention_mask):
    return _unpadded(hidden_states, attention_mask, attention_mask.sum(-1, dtype=torch.int32))


EARLIER = {"2.6.3": {"unpad_input": _unpad_input_with_four_results}}


def unpad_input_for_concatenated_sequences(hidden_states, attention_mask_in_length):
    lengths = attention_mask_in_length
    kept = torch.arange(lengths.shape[-1], device=lengths.device) < lengths.sum(-1, keepdim=True)
    return _unpadded(hidden_states, kept, lengths[lengths != 0])


def pad_input(hidden_states, indices, batch, seqlen):
    return index_put_first_axis(hidden_states, indices, batch * seqlen).unflatten(0, (batch, seqlen))
