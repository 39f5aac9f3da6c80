"""Runs PyTorch's own operator samples on the CPU and on the virtual GPU."""

import functools
import importlib.util
import itertools
import random
import sys
import types
import unittest

import torch
import worker

if not importlib.util.find_spec("expecttest"):  # only a base class is taken from it
    sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)

from torch.testing._internal.common_methods_invocations import op_db

DTYPES = (torch.float32, torch.int64, torch.bool, torch.float16)
# Their samples reach outside a tensor's own elements, use another layout, or need a compiler.
LEFT_OUT = ("as_strided", "sparse", "to_sparse", "jiterator", "resize")


def on_gpu(value):
    if isinstance(value, torch.Tensor):
        moved = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="cuda")
        return value.cuda() if 0 in value.stride() else moved.copy_(value)
    if isinstance(value, dict):
        return {key: on_gpu(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(on_gpu, value))
    return "cuda" if isinstance(value, (str, torch.device)) and str(value) == "cpu" else value


def in_single_precision(value):
    if isinstance(value, dict):
        return {key: in_single_precision(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(in_single_precision, value))
    return value.float() if isinstance(value, torch.Tensor) and value.dtype == torch.float16 else value


def call(op, operands):
    """Returns the results, with the gradient where the operator has one."""
    first, args, kwargs = operands
    trains = op.supports_autograd and isinstance(first, torch.Tensor) and first.dtype == torch.float32
    first = first.detach().requires_grad_() if trains else first
    result = op(first, *args, **kwargs)
    found = [torch.tensor(result)] if isinstance(result, (bool, int, float)) else worker.tensors(result)
    if trains and found and found[0].requires_grad and found[0].dtype == torch.float32:
        found += [x for x in torch.autograd.grad(found[0].sum(), first, allow_unused=True) if x is not None]
    return [tensor.detach() for tensor in found]


def same(left, right):
    tolerance = 2e-2 if left.dtype == torch.float16 else 1e-3
    if left.is_floating_point() or left.is_complex():
        wide = torch.complex128 if left.is_complex() else torch.float64
        return torch.allclose(left.to(wide), right.to(wide), rtol=tolerance, atol=tolerance, equal_nan=True)
    return torch.equal(left, right)


def draws(op, kwargs):
    """PyTorch runs random operators inside a wrapper that hides their use of the generator."""
    if "attention" in op.name:
        return kwargs.get("dropout_p", 1) > 0
    return "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())


def judge(op, operands, moved, allocations, key):
    try:
        state = torch.get_rng_state()
        expected = call(op, operands)
    except Exception:
        return None
    is_random = not torch.equal(state, torch.get_rng_state()) or draws(op, operands[2])
    try:
        with worker.counting_allocations(allocations, key):
            actual = call(op, moved)
    except Exception as error:
        return f"raises {worker.reason(error)}"
    if op.name.endswith(("batch_norm", "batch_norm_legit", "batch_norm_with_update", "native_layer_norm")):
        del actual[1:], expected[1:]  # the saved statistics differ between CPU and CUDA
    if [(x.shape, x.dtype) for x in actual] != [(x.shape, x.dtype) for x in expected]:
        return "wrong shape"
    if is_random or "empty" in op.name:
        return "shape only"
    known = [(index, x.cpu()) for index, x in enumerate(actual) if not worker.is_made_up(x)]
    if not all(same(x, expected[index]) for index, x in known):
        # Cards accumulate half precision in single, and some of the CPU's kernels do not.
        expected = call(op, in_single_precision(operands))
        if not all(same(x, expected[index].to(x.dtype)) for index, x in known):
            return "wrong value"
    return "true" if len(known) == len(actual) else "made up"


def case(name, op):
    verdicts, allocations = {}, {}
    for dtype in DTYPES:
        if dtype not in op.supported_dtypes("cpu") or dtype not in op.supported_dtypes("cuda"):
            continue
        torch.manual_seed(0)
        samples = list(itertools.islice(op.sample_inputs("cpu", dtype), 40))
        chosen = random.Random(name).sample(range(len(samples)), min(len(samples), worker.settings["samples"]))
        for index in chosen:
            key, sample = f"{str(dtype)[6:]} {index}", samples[index]
            operands = sample.input, sample.args, sample.kwargs
            if any(tensor.layout != torch.strided for tensor in worker.tensors(operands)):
                continue
            moved = on_gpu(operands)
            if str(sample.kwargs.get("driver", "gels")) != "gels":  # CUDA has no other
                continue
            if op.name == "tensor_split":  # its indices must stay on the CPU
                moved = moved[0], *operands[1:]
            if worker.bare is None:
                verdicts[key] = judge(op, operands, moved, allocations, key)
            elif key in worker.bare[name]:
                with worker.counting_allocations(allocations, key):
                    results = call(op, moved)
                del results
    return {"verdicts": {key: verdict for key, verdict in verdicts.items() if verdict}, "allocations": allocations}


def main():
    operators = {f"{op.name}.{op.variant_test_name}".rstrip("."): op for op in op_db}
    names = sorted(name for name in operators if not name.startswith(LEFT_OUT))
    if worker.settings.get("only"):
        names = [name for name in names if name in worker.settings["only"]]
    elif worker.settings.get("count"):
        names = random.Random(0).sample(names, worker.settings["count"])
    torch.cuda.init()
    # Autograd's own thread would free one sample's tensors while the next is being counted.
    torch.autograd.set_multithreading_enabled(False)
    for name in names:
        worker.attempt(name, functools.partial(case, name, operators[name]))


main()
