"""What the layer spends, counted as it counts it, and what happens when its budget runs out."""

import contextlib
import gc

import torch
from _bisect_vram.values import budget, contents
from _bisect_vram.values import notes as layer_notes
from checking import line_above, notes, ram_growth_under

GPU = "cuda"
MIB = 1 << 20


@contextlib.contextmanager
def lowered(**limits):
    """A smaller budget, so that a check reaches its end quickly."""
    contents.sweep()
    layer_notes._exceeded.clear()
    before = {name: getattr(budget, name) for name in limits}
    vars(budget).update(limits)
    try:
        yield
    finally:
        vars(budget).update(before)


def check_many_writes_into_a_large_mask_cost_no_more_than_the_blocks_written():
    with lowered(work_left=1 << 27, WORK_PER_OPERATOR=0), ram_growth_under(100), notes() as told:
        mask = torch.zeros(1, 12960, 12960, dtype=torch.bool, device=GPU)
        for i in range(216):
            mask[..., 60 * i : 60 * i + 60, 60 * i : 60 * i + 60] = True
        assert mask[0, -1].nonzero().flatten().tolist() == list(range(12900, 12960))
    assert told == []


def check_a_write_in_place_does_not_reach_those_who_read_before_it():
    for size in 300_000, 5_000_000:
        counts = torch.arange(size, device=GPU)
        counts[0] = 5
        early, same = counts[:2] * 2, counts.clone()
        counts[1] = 7
        counts[2:4] += counts[:2]
        assert (early + counts[2:4]).tolist() == [17, 12]
        assert same[:3].tolist() == [5, 1, 2] and counts[:4].tolist() == [5, 7, 7, 10]


def check_each_of_many_experts_reads_the_same_large_routing_table():
    chosen = (torch.arange(8192 * 8) % 128).view(8192, 8).cuda()
    with lowered(work_left=1 << 28, WORK_PER_OPERATOR=0), notes() as told:
        routes = torch.nn.functional.one_hot(chosen, 128).permute(2, 1, 0)
        assert [len(torch.where(routes[expert])[0]) for expert in range(128)] == [512] * 128
    assert told == []


def check_freed_values_give_their_ram_back_without_a_collection():
    contents.sweep()
    before = budget.kept
    gc.disable()
    try:
        assert torch.ones(10**6, dtype=torch.long, device=GPU).sum() == 10**6
        contents.sweep()
        assert budget.kept == before
    finally:
        gc.enable()


def check_past_the_budget_of_work_values_are_made_up_at_the_same_step_every_time():
    def totals():
        with lowered(work_left=1 << 24):
            return [torch.ones(10**6, dtype=torch.long, device=GPU).sum().item() for _ in range(12)]

    with notes() as told:
        first = totals()
    assert first[0] == 10**6 and first[-1] == 0 and first == totals()
    assert [note.split("\t")[0] for note in told] == ["value-budget", "made-up-value"] and told[0].endswith("of work")
    with lowered(work_left=0):
        assert torch.arange(5, device=GPU).sum() == 10


def check_past_the_budget_of_ram_values_are_made_up_until_others_are_freed():
    ids = torch.ones(MIB, dtype=torch.long)
    with lowered(_MOST_KEPT=60 * MIB), ram_growth_under(100):
        with notes() as told:
            copies = [ids.cuda() for _ in range(40)]
            line = line_above()
        assert len(told) == 1 and told[0].startswith(f"value-budget\t{line}: ") and told[0].endswith("of RAM")
        assert [copies[0][0].item(), copies[-1][0].item(), torch.tensor(3).cuda().item()] == [1, 0, 3]
        del copies
        assert [ids.cuda()[0].item() for _ in range(20)][-1] == 1


def check_a_question_that_needs_gigabytes_is_not_answered():
    with lowered(), ram_growth_under(50), notes() as told:
        torch.ones(1 << 29, dtype=torch.bool, device=GPU).sum().item()
        tokens = torch.ones(1, 1, 16384, 4, device=GPU)
        bool(torch.nn.functional.scaled_dot_product_attention(tokens, tokens, tokens).sum() > 0)
    assert [note.split("\t")[0] for note in told] == ["value-budget", "made-up-value", "made-up-value"]


def check_shapes_from_huge_made_up_tensors_take_no_ram():
    huge = torch.empty(1 << 15, 1 << 15, dtype=torch.half, device=GPU).sin()
    with ram_growth_under(50):
        assert huge.nonzero().shape == (1 << 30, 2)
        assert torch.equal(huge, huge)
        distinct, counts = huge.unique(return_counts=True)
        assert len(distinct) == 1 and counts.tolist() == [1 << 30]
