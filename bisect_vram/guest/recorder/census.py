"""Learns which blocks are parameters, buffers, gradients and optimizer state, and holds none of them.

Blocks are remembered by address and size. Modules and optimizers are followed by weak references; tensors are not,
since ``torch.utils.swap_tensors`` refuses a tensor that has one.
"""

from __future__ import annotations

import functools
import weakref
from collections import Counter
from typing import Any, Callable

from .history import RawBlock

_MOST = 400_000


def due(count: int) -> bool:
    """Whether to look at the ``count``-th occurrence of something: the first 16, then eight for each doubling."""
    return count % (1 << max(count.bit_length() - 4, 0)) == 0


class Census:
    def __init__(self, torch: Any, guard: Callable[[Callable[[], None]], None]) -> None:
        self._torch, self._guard = torch, guard
        self._modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._occasions: Counter[str] = Counter()
        self._forward_hook: Any = None
        #: For an address and size: what it has been seen as, each with the address of the parameter that it serves.
        self._seen: dict[tuple[int, int], dict[str, int]] = {}

    def install(self) -> None:
        torch, hooks = self._torch, self._torch.nn.modules.module
        hooks.register_module_parameter_registration_hook(self._registered)
        hooks.register_module_buffer_registration_hook(self._registered)
        from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

        register_optimizer_step_pre_hook(self._stepping)
        register_optimizer_step_post_hook(lambda *details: self._occasion("step"))
        backward = torch.autograd.backward

        @functools.wraps(backward)
        def counted_backward(*args: Any, **kwargs: Any) -> Any:
            result = backward(*args, **kwargs)
            self._occasion("backward")
            return result

        torch.autograd.backward = counted_backward

    def _registered(self, module: Any, name: str, tensor: Any) -> None:
        self._modules[id(module)] = module
        if self._forward_hook is None:
            # A global hook slows every module down, so it stays for one call only.
            self._forward_hook = self._torch.nn.modules.module.register_module_forward_pre_hook(self._called)

    def _called(self, module: Any, args: Any) -> None:
        hook, self._forward_hook = self._forward_hook, None
        if hook is not None:
            hook.remove()
            self._occasion("forward")

    def _stepping(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        self._optimizers[id(optimizer)] = optimizer

    def _occasion(self, name: str) -> None:
        self._occasions[name] += 1
        if due(self._occasions[name]):
            self._guard(self.take)

    def take(self) -> None:
        if len(self._seen) > _MOST:
            return
        with self._torch._C.DisableTorchFunction():
            for module in list(self._modules.values()):
                for parameter in list(vars(module).get("_parameters", {}).values()):
                    self._parameter(parameter)
                for buffer in list(vars(module).get("_buffers", {}).values()):
                    self._note(buffer, "buffers")
            for optimizer in list(self._optimizers.values()):
                for group in optimizer.param_groups:
                    for parameter in group["params"]:
                        address = self._parameter(parameter)
                        state = optimizer.state.get(parameter)
                        for value in list(state.values()) if isinstance(state, dict) else ():
                            self._note(value, "optimizer state", address)

    def _parameter(self, parameter: Any) -> int:
        address = self._note(parameter, "parameters")
        if address:
            if parameter.is_leaf:
                self._note(parameter.grad, "gradients", address)
            # A quantised weight keeps its scales beside it, or one object further on.
            for value in list(vars(parameter).values()):
                for part in [value, *getattr(value, "__dict__", {}).values()]:
                    self._note(part, "parameters")
        return address

    def _note(self, tensor: Any, kind: str, parameter: int = 0) -> int:
        if not issubclass(type(tensor), self._torch.Tensor) or not tensor.is_cuda:
            return 0
        try:
            storage = tensor.untyped_storage()
            address: int = storage.data_ptr()
        except (RuntimeError, NotImplementedError):  # Sparse tensors and wrapper subclasses have no storage.
            return 0
        self._seen.setdefault((address, storage.nbytes()), {})[kind] = parameter
        return address

    def note_workspace(self, block: RawBlock) -> None:
        self._seen[block.address, block.size] = {"workspace": 0}

    def seen_as(self, block: RawBlock) -> dict[str, int]:
        return self._seen.get((block.address, block.size), {})
