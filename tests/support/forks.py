"""A torch that is just enough to be forked and imported, and that never starts its device."""

TORCH = """
import sys
from unittest.mock import MagicMock
_C, cuda, default_generator, Tensor, amp, autograd, nn, optim = (MagicMock() for _ in range(8))
_C._cuda_isInBadFork = cuda.is_initialized = lambda: False
sys.modules["torch.optim.optimizer"] = optim
optim.Optimizer = type("Optimizer", (), {})
cuda.OutOfMemoryError = type("OutOfMemoryError", (RuntimeError,), {})
"""


def with_torch(bench, more="", files=None, **options):
    """Options with a torch that runs ``more`` as it is imported."""
    bench.monkeypatch.setenv("BISECT_VRAM_VALUES", "off")  # The layer needs a real one.
    torch = {"torch/__init__.py": TORCH + more, "torch/_dynamo.py": ""}
    bench.index.add("torch", "2.4.1", torch | (files or {}))
    return bench.options(jobs=1, with_=["torch==2.4.1"], explain=False, **options)
