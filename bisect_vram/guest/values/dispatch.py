"""Puts Python handlers in front of PyTorch's kernels.

They sit at the ``BackendSelect`` key, below autograd and autocast, where they see what the kernel sees. A
``TorchDispatchMode`` would be simpler, but autograd then stops reusing buffers and peaks rise by a third.

Every operator therefore enters Python, and even an empty handler doubles the time of a training step. A spare dispatch
key on just the tensors with known values would spare at most half of the calls, since the rest allocate, copy or read.
And PyTorch treats such a tensor differently: ``new_tensor`` raises, a custom operator takes its default kernel and not
CUDA's, and ``torch.compile`` compiles again.
"""

from __future__ import annotations

import functools
import traceback
import warnings
from typing import Any, Callable, Dict, Iterator, NamedTuple, Sequence

from .unpatched import torch

Args = Sequence[Any]
Kwargs = Dict[str, Any]
Handler = Callable[["Operator", "Route", Args, Kwargs], Any]

Key = torch._C.DispatchKey
has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key

CPU, GPU, _META = int(Key.CPU), int(Key.CUDA), int(Key.Meta)
OTHER_GPU_LAYOUTS = [int(torch._C._dispatch_key_parse(f"{x}CUDA")) for x in ("Sparse", "SparseCsr", "NestedTensor")]

_BELOW = torch._C._dispatch_keyset_full_after(Key.BackendSelect)
# While torch.compile traces, this key is set above all others, so that Python's kernels are preferred to those in C++.
_PYTHON_KERNELS = torch._C.DispatchKeySet(Key.PythonDispatcher)
_NUMBERS = (bool, int, float, complex)
_libraries: dict[str, Any] = {}
_routes: dict[object, Route] = {}
_name_of_keys = getattr(torch._C.DispatchKeySet, "raw_repr", repr)
_Tensor, _NoTorchFunction = torch.Tensor, torch._C.DisableTorchFunction
_set_tracer: Any = None


class Route:
    """Where a call would have gone without us. Sets of keys are slow to work with, and a script meets only a few."""

    def __init__(self, keys: Any) -> None:
        self.keys = keys & _BELOW
        self.first_key = (self.keys - _PYTHON_KERNELS).highestPriorityTypeId()
        self.backend = int(self.first_key)
        self.prefers_python = self.keys.has(Key.PythonDispatcher)


class Slot(NamedTuple):
    """An argument that holds a tensor or a list of them."""

    position: int
    name: str
    written: bool
    is_out: bool


class Operator:
    """One overload, and the way to its real kernels."""

    def __init__(self, qualified: str) -> None:
        namespace, _, rest = qualified.partition("::")
        self.qualified = qualified
        self.name, _, overload = rest.partition(".")
        self.overload = getattr(getattr(getattr(torch.ops, namespace), self.name), overload or "default")
        arguments = self.overload._schema.arguments
        self.names = [argument.name for argument in arguments]
        self.slots = []
        for position, argument in enumerate(arguments):
            if "Tensor" in str(argument.type):
                written = argument.alias_info is not None and argument.alias_info.is_write
                self.slots.append(Slot(position, argument.name, written, written and argument.kwarg_only))
        self._plain = [i for i, x in enumerate(arguments) if str(x.type) == "Tensor" and not x.kwarg_only]
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name)
        self._redispatch = self.overload._handle.redispatch_boxed if _HAS_REDISPATCH else None

    def tensors(self, slots: Sequence[Slot], args: Args, kwargs: Kwargs) -> list[Any]:
        found = []
        for position, name, _, _ in slots:
            value = args[position] if position < len(args) else kwargs.get(name)
            if isinstance(value, _Tensor):
                found.append(value)
            elif isinstance(value, (list, tuple)):
                found.extend(leaves(value))
        return found

    def call(self, route: Route, args: Args, kwargs: Kwargs) -> Any:
        """Run the kernel that would have run without us."""
        for position in self._plain:
            if type(args[position]) in _NUMBERS:
                if self._takes_numbers:
                    return self._call_by_key(route, args, kwargs)
                args = self.with_tensors(args)
                break
        if self._redispatch:
            return self._redispatch(route.keys, *args, **kwargs)
        return self._call_by_key(route, args, kwargs)

    def _call_by_key(self, route: Route, args: Args, kwargs: Kwargs) -> Any:
        """The way that every torch has, and the only one that takes a number for a tensor."""
        if route.prefers_python and route.first_key in self.overload.py_kernels:
            return self.overload.py_kernels[route.first_key](*args, **kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            return self.overload._op_dk(_kernel_key(self.qualified, route), *args, **kwargs)

    def with_tensors(self, args: Args) -> Args:
        """PyTorch hands us a number where its kernel wants the tensor that wrapped it, as in ``2 ** x``."""
        if self._takes_numbers:
            return args
        args = list(args)
        operands = [args[i] for i in self._plain if self.names[i] != "condition"]
        for position in self._plain:
            number = args[position]
            if type(number) in _NUMBERS:
                other = next((x for x in operands if isinstance(x, torch.Tensor)), operands[0])
                dtype = torch.result_type(other, number)
                if self.name == "copy_":
                    args[position] = torch.tensor(number, dtype=_WIDEST[type(number)], device="cpu")
                else:
                    args[position] = torch.tensor(number, dtype=_WIDEST[type(number)], device="cpu").to(dtype)
        return args


_WIDEST = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
_HAS_REDISPATCH = hasattr(getattr(torch._C, "_DispatchOperatorHandle", None), "redispatch_boxed")


def leaves(value: Any) -> Iterator[Any]:
    """The tensors in a result or an argument."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from leaves(item)


@functools.lru_cache(maxsize=None)
def _kernel_key(qualified: str, route: Route) -> Any:
    shared = ("CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
    for key in (route.first_key, *(getattr(Key, name) for name in shared)):
        if has_kernel(qualified, key):
            return key
    raise NotImplementedError(f"Could not run '{qualified}' with arguments from the '{route.first_key}' backend.")


@functools.lru_cache(maxsize=None)
def _factory_route(device: Any, layout: Any, dtype: Any) -> Route:
    """What the ``BackendSelect`` kernel that we replace would have chosen."""
    family = {torch.strided: "", None: "", torch.sparse_coo: "Sparse", torch._mkldnn: "Mkldnn"}.get(layout, "SparseCsr")
    if not family and str(dtype).startswith("torch.q"):
        family = "Quantized"
    kind = device.type if device else "cpu"
    backend = {"meta": "Meta", "lazy": "Lazy"}.get(kind, kind.upper())
    return Route(torch._C.DispatchKeySet(torch._C._dispatch_key_parse(family + backend)))


def _keys_of(op: Operator, args: Args, kwargs: Kwargs) -> Any:
    keys = torch._C.DispatchKeySet(Key.CPU)
    for tensor in op.tensors(op.slots, args, kwargs):
        keys = keys | torch._C._dispatch_keys(tensor)
    return keys


def intercept(qualified: str, handlers: dict[int, Handler]) -> None:
    """Have a handler called with ``(operator, route, args, kwargs)`` in place of its back end's kernel."""
    factory = has_kernel(qualified, Key.BackendSelect)
    op = None

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal op
        tracer = _set_tracer and _set_tracer(None)
        try:
            op = op or Operator(qualified)
            if factory:
                route = _factory_route(kwargs.get("device"), kwargs.get("layout"), kwargs.get("dtype"))
            else:
                keys = _keys_of(op, args, kwargs) if keys is None else keys
                route = _routes.get(_name_of_keys(keys)) or _routes.setdefault(_name_of_keys(keys), Route(keys))
            if route.backend == _META:
                # Many of these kernels are Python code, which must find __torch_function__ as the script left it.
                return op.call(route, args, kwargs)
            with _NoTorchFunction():
                return handlers.get(route.backend, Operator.call)(op, route, args, kwargs)
        except BaseException as error:
            # A script that catches an out-of-memory error must not find the operands kept alive by our frames.
            traceback.clear_frames(error.__traceback__)
            del args, kwargs
            raise
        finally:
            if tracer is not None:
                _set_tracer(tracer)

    namespace, _, name = qualified.partition("::")
    if namespace not in _libraries:
        _libraries[namespace] = torch.library.Library(namespace, "IMPL")
    # Library.impl adds checks that triple the cost of a thousand registrations.
    register = _libraries[namespace].m.impl
    arguments = (kernel, True) if _HAS_REDISPATCH else (functools.partial(kernel, None),)
    if factory:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a kernel is being replaced
            register(name, Key.BackendSelect, *arguments)
    else:
        register(name, Key.BackendSelect, *arguments)


def hide_from_dynamo(eval_frame: Any) -> None:
    """At a graph break, ``torch.compile`` would go on to compile the handlers."""
    global _set_tracer
    if hasattr(eval_frame, "skip_code"):
        (kernel,) = (code for code in intercept.__code__.co_consts if getattr(code, "co_name", "") == "kernel")
        eval_frame.skip_code(kernel)
        _set_tracer = torch._C._dynamo.eval_frame.set_eval_frame
