"""Calls the CUDA, NVML and NCCL libraries directly. Prints the JSON result of the function named."""

import ctypes
import json
import struct
import subprocess
import sys

MIB = 1 << 20
cuda = ctypes.CDLL("libcuda.so.1")


def allocate(mib, function="cudaMalloc"):
    pointer = ctypes.c_void_p()
    getattr(cuda, function)(ctypes.byref(pointer), ctypes.c_size_t(mib * MIB), None)
    return pointer


def free_mib():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    cuda.cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value // MIB


def addresses():
    first, second = allocate(4), allocate(2)
    cuda.cudaFree(first)
    return [(first.value - pointer.value) // MIB for pointer in (second, allocate(2), allocate(4))]


def limits():
    seen = {"at first": free_mib(), "too much": bool(allocate(1009)), "error": cuda.cudaGetLastError()}
    seen["all of it"] = bool(allocate(1008))
    cuda.cudaSetDevice(1)
    seen["other card"] = free_mib()
    allocate(2000, "cudaMallocManaged")
    return {**seen, "paged": free_mib(), "paging makes room": bool(allocate(500))}


def paging():
    allocate(100), allocate(500, "cudaMallocManaged")
    return [free_mib(), listed()]


def segments():
    """As PyTorch reserves them on an 80 GiB card, for both its pools on each of its 64 streams."""
    starts = [ctypes.c_void_p() for _ in range(128)]
    for start in starts:
        cuda.cuMemAddressReserve(ctypes.byref(start), ctypes.c_size_t(90 << 30))
        ctypes.memset(start, 1, 1)
    return len({start.value for start in starts})


def devices():
    count = ctypes.c_int()
    cuda.cudaGetDeviceCount(ctypes.byref(count))
    return count.value


def hold():
    allocate(100)
    print(flush=True)
    sys.stdin.read()


def listed():
    import pynvml

    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    return sorted(process.usedGpuMemory // MIB for process in pynvml.nvmlDeviceGetComputeRunningProcesses(card))


def sharing():
    with subprocess.Popen([sys.executable, __file__, "hold"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        together = [free_mib(), listed()]
        other.kill()
    return [together, [free_mib(), listed()]]


def collectives():
    """Two ranks in one thread, as in DataParallel."""
    groups = (ctypes.c_void_p * 2)()
    cuda.ncclCommInitAll(groups, 2, None)

    def call(function, code, inputs, count, outputs, *options):
        targets = [ctypes.create_string_buffer(outputs * struct.calcsize(code)) for _ in inputs]
        kind = {"q": 4, "e": 6, "f": 7}[code]
        cuda.ncclGroupStart()
        for group, values, target in zip(groups, inputs, targets, strict=True):
            source = struct.pack(f"{len(values)}{code}", *values)
            getattr(cuda, function)(source, target, ctypes.c_size_t(count), kind, *options, ctypes.c_void_p(group))
        cuda.ncclGroupEnd()
        return [struct.unpack(f"{outputs}{code}", target.raw) for target in targets]

    return {
        "sum": call("ncclAllReduce", "q", [[2**60, -3], [1, 1]], 2, 2, 0),
        "half mean": call("ncclAllReduce", "e", [[1.5, -2e-7, 6e4], [2, -2e-7, float("inf")]], 3, 3, 4),
        "scattered max": call("ncclReduceScatter", "f", [[1, 8], [5, 2]], 1, 1, 2),
        "gather": call("ncclAllGather", "q", [[7], [9]], 1, 2),
        "broadcast": call("ncclBroadcast", "f", [[1], [2]], 1, 1, 1),
    }


print(json.dumps(globals()[sys.argv[1]]()))
