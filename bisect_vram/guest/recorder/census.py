"""Learns which blocks are parameters, buffers, gradients and optimizer state, and holds none of them.

Blocks are remembered by address and size. Modules and optimizers are followed by weak references; tensors are not,
since ``torch.utils.swap_tensors`` refuses a tensor that has one.
"""

from __future__ import annotations

import functools
import weakref
from collections import Counter
from typing import Any, Callable, Tuple

from .history import RawBlock
from .roots import file_of
from .tensors import storage_of

_MOST = 400_000

Layer = Tuple[str, str]  # the file and the name of a module's class


def due(count: int) -> bool:
    """Whether to look at the ``count``-th occurrence of something: the first 16, then eight for each doubling."""
    return count % (1 << max(count.bit_length() - 4, 0)) == 0


class Census:
    def __init__(self, torch: Any, guard: Callable[[Callable[[], object]], None]) -> None:
        self._torch, self._guard = torch, guard
        self._modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.occasions: Counter[str] = Counter()
        self.builds_graphs = False
        self._forward_hook: Any = None
        #: For an address and size: what it has been seen as, each with the address of the parameter that it serves.
        self._seen: dict[tuple[int, int], dict[str, int]] = {}
        self._layers: dict[tuple[int, int], Layer] = {}

    def install(self, before_backward: Callable[[Any], None]) -> None:
        """``before_backward`` is given the tensors from which a backward pass is about to start."""
        torch, hooks = self._torch, self._torch.nn.modules.module
        hooks.register_module_parameter_registration_hook(self._registered)
        hooks.register_module_buffer_registration_hook(self._registered)
        hooks.register_module_module_registration_hook(self._registered)
        restore = torch.nn.Module.__setstate__

        @functools.wraps(restore)
        def restore_and_register(module: Any, state: Any) -> None:
            """A module that was copied or unpickled registers nothing."""
            restore(module, state)
            self._registered(module, "", None)

        torch.nn.Module.__setstate__ = restore_and_register
        from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

        register_optimizer_step_pre_hook(self._stepping)
        register_optimizer_step_post_hook(lambda *details: self._occasion("step"))
        backward = torch.autograd.backward

        @functools.wraps(backward)
        def counted_backward(tensors: Any, *args: Any, **kwargs: Any) -> Any:
            before_backward(tensors)
            result = backward(tensors, *args, **kwargs)
            self._occasion("backward")
            return result

        torch.autograd.backward = counted_backward

    def _registered(self, module: Any, name: str, tensor: Any) -> None:
        self._modules[id(module)] = module
        if issubclass(type(tensor), self._torch.nn.Parameter) and tensor.is_cuda:
            # A loader may replace or drop it before the next census.
            self._guard(lambda: self._note(tensor, "parameters", layer=_layer(module, {})))
        if self._forward_hook is None:
            # A global hook slows every module down, so it stays for one call only.
            self._forward_hook = self._torch.nn.modules.module.register_module_forward_pre_hook(self._called)

    def _called(self, module: Any, args: Any) -> None:
        hook, self._forward_hook = self._forward_hook, None
        if hook is not None:
            hook.remove()
            if self._torch.is_grad_enabled() and any(each.requires_grad for each in module.parameters()):
                self.builds_graphs = True
            self._occasion("forward")

    def _stepping(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        self._optimizers[id(optimizer)] = optimizer

    def _occasion(self, name: str) -> None:
        self.occasions[name] += 1
        if due(self.occasions[name]):
            self._guard(self.take)

    def take(self) -> None:
        if len(self._seen) > _MOST:
            return
        with self._torch._C.DisableTorchFunction():
            modules = list(self._modules.values())
            parents = {id(child): each for each in modules for child in list(vars(each).get("_modules", {}).values())}
            for module in modules:
                for parameter in list(vars(module).get("_parameters", {}).values()):
                    self._parameter(parameter, _layer(module, parents))
                for buffer in list(vars(module).get("_buffers", {}).values()):
                    self._note(buffer, "buffers")
            for optimizer in list(self._optimizers.values()):
                for group in optimizer.param_groups:
                    for parameter in group["params"]:
                        address = self._parameter(parameter)
                        state = optimizer.state.get(parameter)
                        for value in list(state.values()) if isinstance(state, dict) else ():
                            self._note(value, "optimizer state", address)

    def _parameter(self, parameter: Any, layer: Layer | None = None) -> int:
        address = self._note(parameter, "parameters", layer=layer)
        if address:
            if parameter.is_leaf:
                self._note(parameter.grad, "gradients", address)
            # A quantised weight keeps its scales beside it, or further on if they are quantised too.
            parts = list(vars(parameter).values())
            for _ in range(2):
                parts += [inner for part in parts if _is_plain(part) for inner in list(vars(part).values())]
            for part in parts:
                self._note(part, "parameters", layer=layer)
        return address

    def _note(self, tensor: Any, kind: str, parameter: int = 0, layer: Layer | None = None) -> int:
        if not issubclass(type(tensor), self._torch.Tensor) or not tensor.is_cuda:
            return 0
        if hasattr(type(tensor), "__tensor_flatten__"):  # A sharded or quantised tensor wraps those with the memory.
            inner = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
            return max((self._note(each, kind, parameter, layer) for each in inner), default=0)
        if (storage := storage_of(self._torch, tensor)) is None:
            return 0
        address: int = storage.data_ptr()
        self._seen.setdefault((address, storage.nbytes()), {})[kind] = parameter
        if layer:
            self._layers[address, storage.nbytes()] = layer
        return address

    def layer_of(self, block: RawBlock) -> Layer | None:
        return self._layers.get((block.address, block.size))

    def is_weight(self, place: tuple[int, int]) -> bool:
        """``place`` is an address and a size."""
        return "parameters" in self._seen.get(place, ())

    def note_workspace(self, block: RawBlock) -> None:
        self._seen[block.address, block.size] = {"workspace": 0}

    def seen_as(self, block: RawBlock) -> dict[str, int]:
        return self._seen.get((block.address, block.size), {})


def _is_plain(value: Any) -> bool:
    """An object that is only its attributes."""
    return hasattr(value, "__dict__") and not callable(value)


def _layer(module: Any, parents: dict[int, Any]) -> Layer | None:
    """The nearest module whose class is not torch's own: ``Linear`` alone would not say which part of a model."""
    for _ in range(len(parents) + 1):  # Modules may contain each other.
        if module is None:
            break
        if not type(module).__module__.startswith("torch."):
            return _class_of(type(module))
        module = parents.get(id(module))
    return None


def _class_of(kind: type) -> Layer | None:
    file = file_of(kind)
    return (file, kind.__qualname__.replace(".<locals>", "")) if file else None
