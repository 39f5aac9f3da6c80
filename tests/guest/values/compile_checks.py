"""torch.compile with Inductor: the graphs and breaks are those that torch 2.4.0 makes without the layer."""

import importlib.util
import os
import subprocess
from unittest import mock

import torch
import triton
import triton.language as tl
from torch import nn
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint


def block():
    return nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64), nn.LayerNorm(64)).cuda()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = block()

    def forward(self, x):
        return x + self.inner(x)


def graphs_and_breaks(function, *rows, **options):
    torch._dynamo.reset()
    counters.clear()
    compiled = torch.compile(function, **options)
    for count in rows or (32,):
        compiled(torch.ones(count, 64, device="cuda", requires_grad=True)).sum().backward()
    return counters["stats"]["unique_graphs"], len(counters["graph_break"])


def check_a_sequential_is_one_graph_and_autotuning_takes_its_buffer():
    torch.cuda.reset_peak_memory_stats()
    assert graphs_and_breaks(block(), 4096) == (1, 0)
    assert torch.cuda.max_memory_allocated() > 256e6


def check_dynamic_shapes_are_one_graph():
    assert graphs_and_breaks(lambda x: 2**x * x.shape[0] + 1, 8, 24, dynamic=True) == (1, 0)


def check_activation_checkpointing_is_one_graph():
    inner = Residual()
    assert graphs_and_breaks(lambda x: checkpoint(inner, x, use_reentrant=False)) == (1, 0)


def check_data_parallel_breaks_only_in_its_own_wrapper():
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        assert graphs_and_breaks(nn.parallel.DistributedDataParallel(Residual())) == (1, 1)
    finally:
        torch.distributed.destroy_process_group()


@triton.jit
def fill(pointer, count: tl.constexpr):
    tl.store(pointer + tl.arange(0, count), 1.0)


def check_a_triton_kernel_is_checked_but_not_assembled():
    out = torch.empty(128, device="cuda")
    with mock.patch.object(subprocess, "Popen", wraps=subprocess.Popen) as started:
        kernel = fill[(1,)](out, 128)
    assert kernel.name == "fill" and kernel.asm["cubin"] == b"no machine code"
    assert all("--version" in call.args[0] for call in started.call_args_list)
    try:
        fill[(1,)](out, 100)
    except triton.CompilationError:
        return
    raise AssertionError("a range that is no power of two was accepted")


def check_triton_is_named_without_reading_its_compiler():
    with mock.patch("builtins.open", side_effect=AssertionError):
        name = triton.compiler.compiler.triton_key.__wrapped__()
    with mock.patch("os.stat", return_value=os.stat(__file__)):
        assert triton.compiler.compiler.triton_key.__wrapped__() != name


def check_no_stand_in_appears_unasked():
    assert importlib.util.find_spec("flash_attn") is None
