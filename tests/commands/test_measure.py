"""What ``measure`` says of ordinary scripts, on real torch."""

import pytest

import bisect_vram
from bisect_vram.report.content.verdict import sentence

pytestmark = pytest.mark.slow

SHARDED = """
import os, torch, torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
dist.init_process_group("nccl")
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
layers = torch.nn.Sequential(*[torch.nn.Linear(2048, 2048) for _ in range(4)])
model = FullyShardedDataParallel(
    layers, auto_wrap_policy=ModuleWrapPolicy({torch.nn.Linear}), device_id=torch.cuda.current_device()
)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    model(torch.ones(64, 2048, device="cuda")).sum().backward()
    model.clip_grad_norm_(1.0)
    optimizer.step()
    optimizer.zero_grad()
dist.destroy_process_group()
"""
CACHES = """
import collections, torch
def mib(count): return torch.empty(count << 20, dtype=torch.uint8, device="cuda")
def spike(): return mib(2048)
def main():
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(4))], lr=1.0)
    recent = collections.deque(maxlen=16)
    torch.cuda.nvtx.mark("loaded")
    for step in range(10):
        if step == 2: spike(); torch.cuda.empty_cache()
        recent.append(mib(2))
        optimizer.step()
    torch.cuda.nvtx.mark("trained")
main()
"""
GROWS_LATE = """
import torch
optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(4))], lr=1.0)
for step in range(20):
    torch.empty((9 if step > 7 else 1) << 30, dtype=torch.uint8, device="cuda")
    optimizer.step()
"""
SKIPS_A_BATCH = """
import torch
kept = torch.empty(16 << 30, dtype=torch.uint8, device="cuda")
try:
    torch.empty(8 << 30, dtype=torch.uint8, device="cuda")
except torch.cuda.OutOfMemoryError:
    print("skipped")
"""


def test_a_caught_out_of_memory_error_fails_a_gate_and_counts_its_request(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(SKIPS_A_BATCH)
    options = bisect_vram.Options(device="virtual:rtx4090", explain=False)
    result = bisect_vram.measure(tmp_path / "train.py", env=torch_env, limits={"peak": 20 << 30}, options=options)
    assert bisect_vram.exit_code(result) == 1
    assert "8.00 GiB was asked for, with 16.00 GiB in use; peak is 4.00 GiB over its limit" in sentence(result)


def test_a_mark_covers_the_steps_before_it_and_a_bounded_cache_is_no_leak(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(CACHES)
    result = bisect_vram.measure(
        tmp_path / "train.py",
        env=torch_env,
        metrics=["peak@trained"],
        limits={"peak@trained": 1 << 30},
        options=bisect_vram.Options(device="virtual"),
    )
    assert (bisect_vram.exit_code(result), result.gates[0].bytes) == (1, (2048 + 4) << 20)
    assert result.cause.sites[0].after_bytes >= 2 << 30, "the recording covers the same stretch"
    said = sentence(result)
    assert "has 20.0 MiB allocated at the script's last line" in said
    assert "grows by 2.0 MiB with each step (a cache of at most 32.0 MiB)" in said and "fills" not in said


def test_a_limit_that_is_met_says_how_many_steps_were_run(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(GROWS_LATE)
    options = bisect_vram.Options(device="virtual", explain=False, steps=5)
    result = bisect_vram.measure(tmp_path / "train.py", env=torch_env, limits={"peak": 8 << 30}, options=options)
    assert "the limit is met; only the first 5 steps were run" in sentence(result)


def test_collecting_garbage_is_not_advised_where_it_frees_nothing(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(SHARDED)
    options = bisect_vram.Options(device="virtual", processes=2, out=tmp_path / "out")
    result = bisect_vram.measure(tmp_path / "train.py", env=torch_env, options=options)
    assert result.points[0].metrics["uncollected"] == 0
    assert result.cause.split["weights"] and result.cause.split["optimizer state"]
    assert "gc.collect" not in (tmp_path / "out/report.md").read_text()


CYCLE = """
import torch
class Trainer:
    def __init__(self):
        self.me, self.weights = self, torch.empty(100 << 20, dtype=torch.uint8, device="cuda")

trainer = Trainer()
"""


def test_one_run_gives_the_figures_and_the_cause(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(CYCLE)
    explained, plain = (
        bisect_vram.measure(
            tmp_path / "train.py", env=torch_env, options=bisect_vram.Options(device="virtual", explain=on)
        )
        for on in (True, False)
    )
    assert (explained.counts.measurements, explained.counts.recordings) == (1, 0)
    assert (
        explained.points[0].metrics == plain.points[0].metrics and plain.points[0].metrics["uncollected"] == 100 << 20
    )
    assert explained.cause.holders[0].cycle and plain.cause is None
