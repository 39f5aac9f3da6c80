"""Lists what PyTorch's operators return for each line, which the allocator's history does not tell.

Watching operators changes how PyTorch reuses memory, so this takes a run of its own, from which no figure is used.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from .. import output, probe
from ..protocol import OPERATORS_FILE
from . import attention
from .history import is_ours

_MOST_RESULTS = 50_000


def watch(torch: Any) -> None:
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_flatten

    in_torch = os.path.dirname(torch.__file__) + os.sep
    results: dict[tuple[Any, ...], None] = {}  # in the order of their first appearance
    kernels: dict[tuple[str, int], tuple[str, list[str]]] = {}  # of attention, by line; the math one if it ever ran
    calling = threading.local()

    def line() -> tuple[str, int]:
        """The innermost line outside torch. The backward pass has none."""
        frame: Any = sys._getframe(1)
        while frame and (frame.f_code.co_filename.startswith(in_torch) or is_ours(frame.f_code.co_filename)):
            frame = frame.f_back
        return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)

    class Functions(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        """Sees the function that the line called, before it is taken apart into operators."""

        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            calling.name = getattr(function, "__name__", "")
            if calling.name == "scaled_dot_product_attention" and kernels.get(line(), ("",))[0] != "math":
                kernels[line()] = attention.choice(torch, args, kwargs or {})
            return function(*args, **kwargs or {})

    class Operators(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = operator(*args, **kwargs or {})
            # A view, or the result of an operator that works in place, is no new block.
            is_view = "_view" in operator.__name__ or any(each.alias_info for each in operator._schema.returns)
            if len(results) < _MOST_RESULTS and not is_view:
                for tensor in tree_flatten(result)[0]:
                    if type(tensor) is torch.Tensor:
                        with torch._C.DisableTorchFunction():
                            note(operator.__name__.partition(".")[0], tensor)
            return result

    def note(operator: str, tensor: Any) -> None:
        if tensor.is_cuda and tensor.layout == torch.strided and not tensor.is_nested:
            dtype, size = str(tensor.dtype).rpartition(".")[2], tensor.untyped_storage().nbytes()
            results[(*line(), size, getattr(calling, "name", ""), operator, dtype, tuple(tensor.shape))] = None

    def write(event: str, detail: Any) -> None:
        if event in ("saving", "finished") and results:
            chosen = [(*place, *kernel) for place, kernel in kernels.items()]
            output.write(OPERATORS_FILE.format(os.getpid()), {"results": list(results), "kernels": chosen})

    probe.listen(write)
    Functions().__enter__()
    Operators().__enter__()
