"""PyTorch's features on two 2 GiB Ampere cards. Prints what each function returns."""

import ctypes
import gc
import json
import os
import shutil
import tempfile
from pathlib import Path

import torch
import triton
import triton.language as tl
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

MIB = 1 << 20


def empty(*shape, dtype=torch.half, **options):
    return torch.empty(*shape, dtype=dtype, device="cuda", **options)


def scratch(function):
    """Bytes needed beyond those that are kept."""
    torch.cuda.reset_peak_memory_stats()
    kept = function()  # noqa: F841
    return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()


def convolution():
    x, weight, gradient = empty(2, 64, 128, 128), empty(64, 64, 3, 3), empty(2, 64, 128, 128)
    last = [tensor.contiguous(memory_format=torch.channels_last) for tensor in (x, weight)]
    single = x.float(), weight.float()
    output = F.conv2d(x.requires_grad_(), weight, padding=1)
    return {
        "half": scratch(lambda: F.conv2d(x, weight, padding=1)),
        "fp32": scratch(lambda: F.conv2d(*single, padding=1)),
        "channels last": scratch(lambda: F.conv2d(*last, padding=1)),
        "backward": scratch(lambda: torch.autograd.grad(output, x, gradient, retain_graph=True)),
    }


def narrow_convolutions():
    def forward(inputs, outputs, size, dtype=torch.float, groups=1, stride=1):
        x, weight = empty(8, inputs, 32, 32, dtype=dtype), empty(outputs, inputs // groups, size, size, dtype=dtype)
        return scratch(lambda: F.conv2d(x, weight, padding=size // 2, groups=groups, stride=stride))

    weight = empty(4, 4, 3, 3, requires_grad=True)
    output = F.conv2d(empty(8, 4, 32, 32), weight, padding=1)
    gradient = torch.empty_like(output)
    return {
        "1x1": forward(16, 16, 1),
        "strided 1x1": forward(16, 16, 1, stride=2),
        "rgb": forward(3, 16, 3),
        "groups of 6": forward(12, 16, 3, groups=2),
        "4 channels": forward(4, 4, 3, torch.half),
        "their filter": scratch(lambda: torch.autograd.grad(output, weight, gradient, retain_graph=True)),
    }


def crowded_convolution():
    x, weight = empty(20, 64, 512, 512), empty(64, 64, 3, 3)
    return scratch(lambda: F.conv2d(x, weight, padding=1))


def attention():
    query, peaks = empty(1, 8, 2048, 64, requires_grad=True), {}
    for backend in (SDPBackend.MATH, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        with sdpa_kernel(backend):
            used = scratch(lambda: F.scaled_dot_product_attention(query, query, query).sum().backward())
        peaks[backend.name] = used // MIB
    return peaks


def recurrent():
    network = nn.LSTM(16, 32, 2, bidirectional=True, proj_size=8).cuda()
    network(empty(5, 3, 16, dtype=torch.float))[0].sum().backward()
    spans = sorted((weight.data_ptr(), weight.nbytes) for weight in network.parameters())
    return [start + size - following for (start, size), (following, _) in zip(spans, spans[1:], strict=False)]


def solvers():
    square = empty(64, 64, dtype=torch.float)
    return scratch(lambda: (torch.linalg.svd(square), torch.linalg.cholesky(square), torch.fft.rfft(square)))


def graph():
    x, captured = empty(20 * MIB), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        x * 2
    captured.replay()
    return max(segment["total_size"] for segment in torch.cuda.memory_snapshot() if any(segment["segment_pool_id"]))


@triton.jit
def fill(pointer):
    tl.store(pointer + tl.arange(0, 128), 1.0)


def kernel():
    return "cubin" in fill[(1,)](empty(128)).asm


def pinned():
    return [torch.ones(4).pin_memory().is_pinned(), torch.ones(4).is_pinned()]


def cards():
    held = [torch.empty(1500 * MIB, dtype=torch.uint8, device=card) for card in (0, 1)]
    try:
        torch.empty_like(held[1])
    except torch.OutOfMemoryError as error:
        return str(error)


def unknown():
    runtime, answer = ctypes.CDLL(None), ctypes.c_size_t()
    return [runtime.cudaDeviceSetLimit(0, 0), runtime.cudaDeviceGetLimit(ctypes.byref(answer), 0)]


def streams():
    empty(MIB).record_stream(torch.cuda.Stream())


def own_runtime():
    """A copy of the runtime, called by its own handle, is as one that an extension has linked statically."""
    maps = Path("/proc/self/maps").read_text().split()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(next(word for word in maps if "/libcudart" in word), f"{folder}/extension.so")
        return ctypes.CDLL(copy, os.RTLD_DEEPBIND).cudaGetDeviceCount(ctypes.byref(ctypes.c_int()))


def expandable():
    torch.cuda.memory._set_allocator_settings("expandable_segments:True")
    free = torch.cuda.mem_get_info()[0]
    tensor = empty(45 * MIB)
    taken = free - torch.cuda.mem_get_info()[0]
    del tensor
    torch.cuda.empty_cache()
    return [taken // MIB, free - torch.cuda.mem_get_info()[0]]


results = {}
checks = [
    convolution,
    narrow_convolutions,
    crowded_convolution,
    attention,
    recurrent,
    solvers,
    graph,
    kernel,
    pinned,
    cards,
]
for check in [*checks, unknown, streams, own_runtime]:
    results[check.__name__] = check()
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
print(json.dumps({**results, "expandable": expandable()}))
