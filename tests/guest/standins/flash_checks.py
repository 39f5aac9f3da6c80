"""The stand-in for flash-attn. PyTorch has its own copy of those kernels, whose allocations are the reference."""

import importlib.metadata
import importlib.util
from unittest import mock

import flash_attn
import torch
from checking import notes
from flash_attn.bert_padding import pad_input, unpad_input


def empty(*shape, dtype=torch.half):
    return torch.empty(*shape, dtype=dtype, device="cuda", requires_grad=True)


def usage(attend, *shapes):
    """KiB: the forward pass's peak, what it leaves, and the backward pass's peak."""
    inputs = [empty(*shape) for shape in shapes]
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()

    def requested(kind):
        return torch.cuda.memory_stats()[f"requested_bytes.all.{kind}"] >> 10

    before = requested("current")
    out = attend(*inputs)
    figures = [requested("peak") - before, requested("current") - before]
    out.backward(torch.empty_like(out))
    assert [x.grad.shape for x in inputs] == [x.shape for x in inputs]
    return [*figures, requested("peak") - before]


def reference(q, k, v, starts=None, longest=None):
    lengths = (longest, longest) if longest else (q.shape[1], k.shape[1])
    return torch.ops.aten._flash_attention_forward(q, k, v, starts, starts, *lengths, 0.0, False, False)[0]


def check_it_allocates_as_pytorchs_copy_does():
    # The copy in torch 2.4 splits keys to fill each processor once, and later releases to fill it twice.
    processors = torch.cuda.get_device_properties(0).multi_processor_count // (2 if torch.__version__ < "2.5" else 1)
    with mock.patch("_bisect_vram.standins.flash_attn._processors", return_value=processors):
        compare_with_pytorchs_copy()


def compare_with_pytorchs_copy():
    for q, kv in (
        ((4, 1000, 16, 64), (4, 1000, 16, 64)),
        ((4, 512, 16, 80), (4, 512, 4, 80)),
        ((1, 64, 8, 128), (1, 8192, 8, 128)),  # few queries, so the keys are split
    ):
        ours, theirs = usage(flash_attn.flash_attn_func, q, kv, kv), usage(reference, q, kv, kv)
        assert ours == theirs, (q, kv, ours, theirs)


def check_packed_forms_allocate_as_the_plain_one():
    one = (2, 512, 8, 64)
    plain = usage(flash_attn.flash_attn_func, one, one, one)
    assert usage(flash_attn.flash_attn_kvpacked_func, one, (2, 512, 2, 8, 64)) == plain
    assert usage(flash_attn.flash_attn_qkvpacked_func, (2, 512, 3, 8, 64)) == plain


def check_sequences_of_several_lengths():
    starts, one = torch.tensor([0, 256, 1024], dtype=torch.int32, device="cuda"), (1024, 8, 64)
    lengths = starts, starts, 768, 768
    out, sums, padded_rows = 1024, 32, (1024 + 2 * 128) * 8 * 4 // 1024
    expected = [out + sums, out + sums, 5 * out + sums + padded_rows * (1 + 64)]
    assert usage(lambda *x: flash_attn.flash_attn_varlen_func(*x, *lengths), one, one, one) == expected
    assert usage(lambda *x: flash_attn.flash_attn_varlen_kvpacked_func(*x, *lengths), one, (1024, 2, 8, 64)) == expected
    assert usage(lambda x: flash_attn.flash_attn_varlen_qkvpacked_func(x, starts, 768), (1024, 3, 8, 64)) == expected


def check_padding_is_removed_and_put_back():
    states = torch.arange(12.0, device="cuda").view(2, 3, 2).requires_grad_()
    mask = torch.tensor([[0, 1, 1], [1, 1, 1]], device="cuda")
    rows, indices, starts, longest, _ = unpad_input(states, mask)
    assert (starts.tolist(), longest) == ([0, 2, 5], 3)
    again = pad_input(rows, indices, 2, 3)
    again.sum().backward()
    assert torch.equal(again, states * mask[..., None]) and torch.equal(states.grad[..., 0], mask.float())


def check_a_rotary_embedding_keeps_two_tables_and_rotates_in_place():
    from flash_attn.layers.rotary import RotaryEmbedding

    rotary = RotaryEmbedding(64, device="cuda")
    table = 4096 * 32 * 2 // 1024
    # While the second table is cast: the positions, and the angles and their sines in float32.
    assert usage(rotary, (1, 4096, 3, 2, 64))[:2] == [16 + 6 * table, 2 * table]
    assert usage(rotary, (1, 1024, 3, 2, 64))[:2] == [0, 0]
    assert (
        usage(lambda q, kv: sum(map(torch.sum, rotary(q, kv, 8191))), (1, 1, 2, 64), (1, 1, 2, 2, 64))[1] == 2 * table
    )


def check_it_refuses_what_the_real_one_refuses():
    try:
        flash_attn.flash_attn_qkvpacked_func(empty(1, 8, 3, 2, 64, dtype=torch.float32))
    except RuntimeError as error:
        assert "fp16 and bf16" in str(error)
    else:
        raise AssertionError("float32 was accepted")


def check_it_compiles_into_one_graph():
    def attend(x):
        return flash_attn.flash_attn_func(x, x, x, causal=True)

    compiled = torch.compile(attend, fullgraph=True, backend="aot_eager")
    assert usage(compiled, (2, 512, 8, 64))[1] == usage(attend, (2, 512, 8, 64))[1]


def check_a_missing_part_is_named():
    with notes() as told:
        assert importlib.util.find_spec("flash_attn.losses") is None
    assert told == ["stand-in\tThe stand-in for flash-attn has no flash_attn.losses, which the run looked for."]
    from flash_attn.flash_attn_interface import _wrapped_flash_attn_forward

    try:
        _wrapped_flash_attn_forward()
    except NotImplementedError as error:
        assert "has no _wrapped_flash_attn_forward" in str(error)
    else:
        raise AssertionError("it ran")


def check_transformers_trains_and_generates_with_it():
    from transformers import AutoConfig, AutoModelForCausalLM

    assert (
        importlib.metadata.version("flash_attn") == importlib.metadata.version("flash-attn") == flash_attn.__version__
    )
    assert importlib.metadata.packages_distributions()["flash_attn"] == ["flash_attn"]
    sizes = {"hidden_size": 128, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = AutoConfig.for_model("llama", num_hidden_layers=1, vocab_size=100, eos_token_id=None, **sizes)
    options = {"attn_implementation": "flash_attention_2", "torch_dtype": torch.bfloat16}
    model = AutoModelForCausalLM.from_config(config, **options).cuda()
    ids = torch.ones(2, 16, dtype=torch.long, device="cuda")
    padded = ids.clone()
    padded[0, :5] = 0
    for mask in ids, padded:
        model(ids, mask, labels=ids).loss.backward()
        assert model.generate(ids, attention_mask=mask, max_new_tokens=2, pad_token_id=0).shape == (2, 18)
