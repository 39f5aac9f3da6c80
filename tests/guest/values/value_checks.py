"""True values, made-up ones, and what the user is told."""

import copy
import functools
import io
import sys
import weakref
from unittest import mock

import torch
from _bisect_vram.values import operators
from checking import line_above, notes, ram_growth_under
from torch import nn
from torch.utils.checkpoint import checkpoint

GPU = "cuda"


def unknown(*shape):
    """Like an activation of a full-size model."""
    return torch.empty(*shape, 1024, device=GPU).sum(-1) if len(shape) < 2 else torch.empty(*shape, device=GPU).sin()


def agree(function, *inputs):
    with notes() as told:
        actual = [x.cpu() for x in function(*(x.cuda() for x in inputs))]
    torch.testing.assert_close(actual, list(function(*inputs)))
    assert told == []


def check_numbers_as_first_operands():
    agree(lambda x: (10000**x, 1 - x, 7 % (x + 1), 2 / (x + 1), torch.where(x > 1, 1.0, x)), torch.arange(4.0))
    agree(lambda x: (2**x, 3 & x, torch.isin(2, x), torch.searchsorted(x, 2), torch.bucketize(2, x)), torch.arange(4))


def check_reductions_over_large_tensors():
    with notes() as told:
        assert torch.ones(10**6, device=GPU).all()
        assert torch.arange(10**6, device=GPU).sum() == 499999500000
        assert torch.full((3000, 3000), 0.5, device=GPU).mean().item() == 0.5
    assert told == []


def check_masks_and_ids_at_training_size():
    def unpad(ids, lengths):
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
        labels = ids.masked_fill(~mask, -100)
        labels[:, :5] = -100
        positions = mask.cumsum(-1) - 1
        packed = torch.repeat_interleave(lengths)
        counts = torch.unique(ids, return_counts=True)
        histogram = torch.histc(ids.int() if ids.is_cuda else ids.float(), 8, 0, 131072).long()
        return (
            histogram,
            mask.nonzero(),
            ids[mask],
            (labels != -100).sum(),
            positions.max(),
            packed,
            *counts,
            ids[0].bincount(),
        )

    for batch, tokens in (8, 4096), (64, 8192):
        agree(unpad, torch.randint(128256, (batch, tokens)), torch.randint(10, tokens, (batch,)))


def check_a_four_dimensional_mask_costs_nothing_until_it_is_read():
    with ram_growth_under(40):
        padding = (torch.arange(4096) < torch.arange(1, 9)[:, None] * 512).cuda()
        mask = torch.ones(4096, 4096, dtype=torch.bool, device=GPU).tril()[None, None] & padding[:, None, None]
    with notes() as told:
        assert mask[:, 0, -1].sum(-1).tolist() == list(range(512, 4097, 512))
    assert told == []


def check_a_later_write_does_not_reach_an_earlier_result():
    host = torch.arange(300_000)
    source = host.cuda()
    doubled = source * 2
    source.zero_()
    host.zero_()
    del source
    assert torch.full((300_000,), 9, device=GPU)[-1] == 9
    assert doubled[-1] == 599_998


def check_a_long_chain_of_large_updates():
    counts = torch.zeros(100_000, dtype=torch.long, device=GPU)
    for index in range(450):
        counts[index] += index
    assert counts.sum() == sum(range(450))


def check_storages_are_copied_loaded_and_grown():
    for size in 5, 400_000:
        host, file = torch.arange(size), io.BytesIO()
        unknown(size, 3)  # leaves a larger block to be reused
        torch.save(host.cuda(), file)
        file.seek(0)
        for tensor in torch.load(file), copy.deepcopy(host.cuda()), host.cuda().resize_(2 * size)[:size]:
            assert tensor.is_cuda and torch.equal(tensor.cpu(), host)


def check_random_draws_follow_the_cards_generator_alone():
    torch.manual_seed(1)
    host_state = torch.get_rng_state()
    first, second = torch.randperm(50, device=GPU).tolist(), torch.randperm(50, device=GPU).tolist()
    nn.functional.dropout(torch.ones(9, device=GPU))
    assert sorted(first) == list(range(50)) and first != second
    assert torch.equal(host_state, torch.get_rng_state())
    torch.manual_seed(1)
    assert torch.randperm(50, device=GPU).tolist() == first


def check_small_training_matches_the_cpu():
    def train(x):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 2)).to(x.device)
        optimizer = torch.optim.AdamW(model[3].parameters())
        for _ in range(3):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
        return model[3].weight.detach(), model[1].running_mean

    agree(train, torch.randn(5, 3, 4, 4))


def check_the_parts_of_a_kernel_are_not_redone_as_well_as_the_whole():
    totals, rows = torch.ones(4, 2, device=GPU), torch.tensor([3, -1, 0], device=GPU)
    values, mask = torch.ones(3, 2, device=GPU), torch.tensor([True, False, True, True], device=GPU)
    with mock.patch.object(operators, "_derive", wraps=operators._derive) as derive:
        totals.index_put_((rows,), values, accumulate=True)
    assert [call.args[0].op.name for call in derive.call_args_list] == ["_index_put_impl_"]
    totals.index_put_((mask & True,), values, accumulate=True)  # This kernel counts the mask's true values.
    assert totals[:, 0].tolist() == [3, 1, 2, 4]


def check_a_branch_on_a_made_up_value_is_noted():
    loss = unknown(8).mean()
    with notes() as told:
        bool(loss > 3)
        by_flag = line_above()
        assert loss.item() < 3
        by_float = line_above()
    assert told == [f"made-up-value\t{line}: a made-up value reached control flow" for line in (by_flag, by_float)]


def check_logging_is_not_noted():
    loss = unknown(8).mean()
    with notes() as told:
        logged = [loss.item(), repr(loss), loss.cpu().tolist()]
    assert told == [] and 0 < logged[0] == logged[2] < 1


def check_experts_share_the_tokens_and_it_is_noted():
    chosen = unknown(8 * 4096, 8).softmax(-1).topk(2).indices
    routes = nn.functional.one_hot(chosen, 8).permute(2, 1, 0)
    with notes() as told:
        shares = [len(torch.where(routes[expert])[0]) for expert in range(8)]
        line = line_above()
    assert shares == [8192] * 8
    assert told == [f"made-up-value\t{line}: a made-up value set the shape of a tensor (nonzero)"]


def check_checkpointing_sees_the_same_made_up_values_twice():
    def routed(x):
        return x[x.sum(-1) > 0.5].square().sum()

    x = unknown(64, 8).requires_grad_()
    checkpoint(routed, x, use_reentrant=False).backward()
    assert 0 < len(x[x.sum(-1) > 0.5]) < 64


def check_made_up_tokens_are_valid_and_not_special():
    logits = unknown(4, 128256)
    beams = logits.view(1, -1).topk(8).indices % 128256
    for tokens in logits.argmax(-1), logits.softmax(-1).multinomial(1), logits.max(-1).indices, beams:
        assert all(1000 < token < 127000 for token in tokens.flatten().tolist())


def check_made_up_floats_are_finite():
    for x in unknown(4), unknown(8, 4096, 4096):
        assert x.isfinite().all() and not x.isnan().any() and not x.isinf().any()


def check_the_scaler_steps_on_unknown_gradients_and_skips_a_true_overflow():
    for x, steps in (unknown(2, 4), True), (torch.full((2, 4), torch.inf, device=GPU), False):
        model, scaler = nn.Linear(4, 4).cuda(), torch.cuda.amp.GradScaler()
        optimizer = torch.optim.AdamW(model.parameters())
        with notes() as told:
            scaler.scale(model(x).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
        assert bool(optimizer.state) == steps
        assert any("amp/grad_scaler.py:" in note for note in told) == steps
        assert scaler.get_scale() == (65536 if steps else 32768)


def check_an_operator_that_fails_on_true_values_is_noted():
    with notes() as told:
        nn.functional.embedding(torch.tensor([7], device=GPU), torch.ones(3, 2, device=GPU))
        line = line_above()
    assert len(told) == 1 and told[0].startswith(f"value-error\t{line}: aten::")


def check_what_foreign_kernels_write_is_made_up():
    import bitsandbytes.functional
    import torchvision

    boxes = torch.tensor([[0.0, 0, 0, 2, 2]], device=GPU)
    with notes() as told:
        bool(torchvision.ops.roi_align(torch.ones(1, 1, 4, 4, device=GPU), boxes, 2).any())
        bool(bitsandbytes.functional.quantize_4bit(torch.ones(64, device=GPU))[1].absmax.any())
    assert len(told) == 2


def check_torch_compile_leaves_the_layer_alone():
    compiled = torch.compile(lambda x: (x + 1).nonzero() * 2, backend="eager")
    assert compiled(torch.tensor([-1, 0, 1], device=GPU)).tolist() == [[2], [4]]


def check_python_kernels_for_meta_tensors_run_with_torch_function_on():
    """Some import Dynamo, which from torch 2.8 on fails without it."""
    enabled = set()

    def watch(frame, event, _):
        if "/torch/_refs/" in frame.f_code.co_filename and frame.f_code.co_name == "normal_":
            enabled.add(torch._C._is_torch_function_enabled())

    sys.setprofile(watch)
    try:
        with torch.device("meta"):
            nn.Embedding(10, 4)
    finally:
        sys.setprofile(None)
    assert enabled == {True}


def check_nothing_is_kept_alive():
    before = torch.cuda.memory_allocated()
    x = torch.ones(10**6, device=GPU)
    total, reference = x.sum(), weakref.ref(x)
    del x
    assert reference() is None and torch.cuda.memory_allocated() == before + 512 and total == 10**6
    try:
        torch.ones(10**6, device=GPU).expand(10**6, -1).sin()
    except torch.cuda.OutOfMemoryError:
        assert torch.cuda.memory_allocated() == before + 512
    else:
        raise AssertionError("four terabytes fitted")


def check_kernels_that_cannot_be_run_take_their_scratch_space():
    def scratch(function):
        torch.cuda.reset_peak_memory_stats()
        kept = function()  # noqa: F841
        return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()

    rows = torch.zeros(1024, 64, device=GPU)
    assert (scratch(rows.nonzero), scratch(rows.t().nonzero)) == (0, rows.nbytes)
    assert scratch(lambda: rows.unique(dim=1)) >= rows.nbytes > scratch(lambda: rows.unique(dim=0)) >= 8 * 1024


def check_a_sparse_gradient_has_its_true_number_of_entries():
    table = torch.nn.Embedding(100, 8, sparse=True).to(GPU)
    table(torch.tensor([7, 1, 1], device=GPU)).sum().backward()
    assert table.weight.grad.coalesce().indices().tolist() == [[1, 7]]
    torch.optim.SparseAdam(table.parameters()).step()
    entries = torch.sparse_coo_tensor([[2, 0, 2], [1, 3, 1]], [1.0, 2.0, 4.0], (3, 4), device=GPU).coalesce()
    assert (entries.indices().tolist(), entries.values().tolist()) == ([[0, 2], [3, 1]], [2, 5])


def check_the_search_of_cudnn_benchmark_is_noted():
    with notes() as said, torch.backends.cudnn.flags(enabled=True, benchmark=True):
        torch.conv2d(torch.empty(1, 8, 8, 8, device=GPU), torch.empty(8, 8, 3, 3, device=GPU))
    assert said == ["estimate\tThe workspace of cudnn.benchmark's search is left out."]


def check_other_devices_layouts_and_modes_still_work():
    assert torch.empty(3, device="meta").add(1).is_meta
    assert torch.eye(3).to_sparse().mul(2).to_dense().sum() == 6
    assert torch.quantize_per_tensor(torch.ones(2), 0.5, 0, torch.quint8).dequantize().tolist() == [1, 1]
    with torch.inference_mode(), torch.device(GPU), torch.autocast("cuda"), torch.autocast("cpu"):
        assert (torch.full((2, 2), 1.001) @ torch.eye(2)).tolist() == [[1.0009765625] * 2] * 2


def check_the_layer_does_not_use_what_the_script_patched():
    """As ``deepspeed.zero.Init`` does, and a default type."""
    real = {name: getattr(torch, name) for name in ("arange", "empty", "full", "ones", "tensor", "zeros")}
    on_the_card = {name: functools.partial(function, device=GPU) for name, function in real.items()}
    with mock.patch.multiple(torch, **on_the_card, equal=None, result_type=None):
        torch.set_default_tensor_type(torch.cuda.FloatTensor)
        try:
            assert (2 ** torch.ones(3) + torch.zeros(3)).tolist() == [2, 2, 2]
            assert 0 < unknown(4).mean().item() < 1 and unknown(4, 9).argmax(-1).max() < 9
        finally:
            torch.set_default_tensor_type(torch.FloatTensor)
