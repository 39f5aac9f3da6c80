"""The probe on real torch. Sizes are multiples of the allocator's rounding, so every figure is exact."""

import textwrap

import pytest

import bisect_vram
from bisect_vram.support.sizes import MIB

pytestmark = pytest.mark.slow

PRELUDE = """
import torch
def mib(count): return torch.empty(count << 20, dtype=torch.uint8, device="cuda")
"""


@pytest.fixture
def measure(torch_env, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(body, **options):
        (tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(body))
        options = bisect_vram.Options(device="virtual", explain=False, **options)
        return bisect_vram.measure("script.py", env=torch_env, options=options).points[0]

    return run


def test_every_metric(measure):
    point = measure(
        """
        import sys
        spike = mib(100); del spike
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        assert torch.cuda.max_memory_allocated() <= 24 << 20, "the script's own reset still works"
        for size in (20, 40, 12):
            held = mib(size); torch.cuda.nvtx.mark("loop"); del held; torch.cuda.empty_cache()
        sys.leaks = [*getattr(sys, "leaks", []), mib(12)]
        named = mib(14)
        cycle = [mib(16)]; cycle.append(cycle)
        square = torch.ones(8, 8, device="cuda"); square @ square
        """,
        repeat=3,
    )
    assert point.status == "ok", point.reason
    metrics = point.metrics
    assert metrics["peak"] == (100 + 2 * 12) * MIB
    assert metrics["allocated@loop"] == (40 + 2 * 12) * MIB
    assert metrics["peak@loop"] == metrics["peak"]
    assert "per_step" not in metrics | point.absent
    assert metrics["residual"] == metrics["growth"] == 12 * MIB
    assert metrics["uncollected"] == 16 * MIB
    assert metrics["allocated@end"] == (12 + 14 + 16) * MIB + 512 + point.workspace
    assert metrics["reserved"] >= metrics["peak"]
    assert point.workspace == 8_519_680
    assert max(allocated for _, allocated, _ in point.timeline) == metrics["peak"]
    assert [mark.name for mark in point.marks] == ["loop"] * 9


def test_steps_count_even_when_overflow_skips_them(measure):
    point = measure(
        """
        weight = torch.nn.Parameter(torch.ones(4, device="cuda"))
        optimizer, scaler = torch.optim.SGD([weight], lr=1.0), torch.cuda.amp.GradScaler()
        scaler._maybe_opt_step = lambda *args, **kwargs: None  # what an overflow comes to
        held = []
        try:
            for step in range(5):
                held.append(mib(20))
                scaler.scale(weight.sum()).backward()
                optimizer.step() if step == 0 else (scaler.step(optimizer), scaler.update())
        finally:
            mib(500)
        """,
        steps=3,
    )
    assert point.status == "ok", point.reason
    assert [mark.allocated // (20 * MIB) for mark in point.marks] == [1, 2, 3]
    assert point.metrics["peak"] < 61 * MIB
    assert (point.work.stopped, point.work.steps) == (True, 3)
    assert not {"residual", "allocated@end"} & point.metrics.keys()
    assert "step 3" in point.absent["residual"]


def test_peaks_at_marks_and_a_leak_in_a_run_that_is_stopped(measure):
    point = measure(
        """
        mib(100); torch.cuda.empty_cache(); torch.cuda.nvtx.mark("loaded")
        mib(20); torch.cuda.nvtx.mark("warm")
        assert torch.cuda.max_memory_allocated() == 100 << 20, "a mark leaves the script's counters alone"
        torch.cuda.reset_peak_memory_stats()
        assert torch.cuda.max_memory_allocated() == 0
        mib(40); torch.cuda.reset_peak_memory_stats(); torch.cuda.nvtx.mark("reset")
        optimizers = [torch.optim.SGD([torch.nn.Parameter(torch.ones(4))], lr=1.0) for _ in range(2)]
        held = []
        while True:
            held.append(torch.empty(16 << 10, dtype=torch.uint8, device="cuda"))
            for optimizer in optimizers: optimizer.step()
        """,
        steps=6,
    )
    assert point.status == "ok", point.reason
    assert [point.metrics[f"peak@{mark}"] for mark in ("loaded", "warm", "reset")] == [100 * MIB, 20 * MIB, 40 * MIB]
    assert (point.metrics["per_step"], point.metrics["peak@step"]) == (16 << 10, 6 * 16 << 10)


def test_out_of_memory_is_a_result_even_when_wrapped(measure):
    point = measure(
        """
        first = mib(600)
        try:
            mib(600)
        except Exception as error:
            raise ValueError("training failed") from error
        """,
        capacity=1024 * MIB,
    )
    assert (point.status, point.lower_bound, point.metrics["peak"]) == ("oom", True, 600 * MIB)
    assert "600.00 MiB" in point.reason
    assert (point.needed, point.work.errors) == (1200 * MIB, [])
    assert "residual" not in point.metrics


def test_two_ranks_give_the_worst_rank(measure):
    point = measure(
        """
        import os, torch.distributed as dist
        rank = int(os.environ["LOCAL_RANK"])
        torch.cuda.set_device(rank)
        dist.init_process_group("nccl")
        count = torch.ones(1, dtype=torch.long, device="cuda")
        dist.all_reduce(count)
        assert count.item() == 2
        del count
        held = mib(20 + 20 * rank)
        dist.destroy_process_group()
        """,
        processes=2,
    )
    assert point.status == "ok", point.log_tail
    assert [rank["peak"] for rank in point.ranks] == [20 * MIB, 40 * MIB]
    assert point.metrics["peak"] == 40 * MIB


def test_a_spawned_worker_is_measured_and_gives_its_residual(measure):
    point = measure(
        """
        def work():
            global named
            named, torch.leak = mib(18), mib(12)
        if __name__ == "__main__":
            import multiprocessing
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start(); worker.join()
            assert worker.exitcode == 0
        """
    )
    assert (point.status, point.used_device, point.metrics["peak"]) == ("ok", True, 30 * MIB)
    assert point.metrics["residual"] == 12 * MIB


def test_the_probe_leaves_the_device_alone(measure):
    point = measure("import time; time.sleep(0.2); assert not torch.cuda.is_initialized()")
    assert (point.status, point.used_device, point.metrics["peak"]) == ("ok", False, 0)
