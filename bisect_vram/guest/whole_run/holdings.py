"""What is on the card when memory runs out, and what the host would hold if the tensors were real."""

from __future__ import annotations

import gc
import sys
import traceback
from contextlib import suppress
from typing import Any, Iterable

from ..probe import events, phase, process

#: ``split`` and ``unbacked``, as in ``runs.whole_run.WholeRun``.
found: dict[str, Any] = {}
_looked: set[str] = set()
_HOLLOW = f"{__package__.rpartition('.')[0]}.values.hollow"  # It is loaded only on the virtual GPU.


def watch() -> None:
    def listen(event: str, detail: Any) -> None:
        with suppress(RuntimeError):  # Some tensors refuse to show their storage, and that must not fail the script.
            _listen(event, detail)

    events.listen(listen)


def _listen(event: str, detail: Any) -> None:
    if event == "oom" and process.meter.cards:
        found["split"] = _split(detail)
    moment = "train" if (event, detail) == ("step", 2) else detail if event == "phase ended" else event
    if moment in ("train", "generate", "returned") and moment not in _looked and _HOLLOW in sys.modules:
        _looked.add(moment)  # Each look searches the whole heap.
        hollow = sys.modules[_HOLLOW]
        on_host = (each for each in _tensors() if each.device.type == "cpu" and hollow.is_large(each))
        unread = _size(each for each in on_host if hollow.is_made_up(each) is None and hollow.is_zero(each))
        found["unbacked"] = max(found.get("unbacked", 0), unread + hollow.most_cleared())


def _tensors() -> list[Any]:
    torch = process.meter.torch
    plain = (each for each in gc.get_objects() if issubclass(type(each), torch.Tensor))
    # A subclass that dispatches for itself, such as a fake or a sharded tensor, has no bytes of its own.
    dispatch = torch.Tensor.__torch_dispatch__
    own = (each for each in plain if type(each).__torch_dispatch__ is dispatch and torch._C._has_storage(each))
    return [each for each in own if each.untyped_storage().nbytes()]


def _size(tensors: Iterable[Any]) -> int:
    storages = (each.untyped_storage() for each in tensors)
    return sum({storage._cdata: storage.nbytes() for storage in storages}.values())


def _split(error: BaseException) -> dict[str, Any]:
    torch = process.meter.torch
    weights = [each for each in _tensors() if isinstance(each, torch.nn.Parameter) and each.is_cuda]
    states = (state for optimizer in phase.optimizers for state in optimizer.state.values() if isinstance(state, dict))
    kept = (each for state in states for each in state.values() if isinstance(each, torch.Tensor) and each.is_cuda)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = [str(frame.f_globals.get("__name__")) for frame in frames]
    return {
        "weights": _size(weights),
        "trained": _size(each for each in weights if each.requires_grad) if phase.optimizers else 0,
        "optimizer": _size(kept),
        "full_optimizer": sum(map(_state_of_adam, phase.optimizers)),
        "in_optimizer": any(".optim" in module for module in modules),
        "in_decoder": any(".autoencoder" in module for module in modules),
    }


def _state_of_adam(optimizer: Any) -> int:
    """What it will hold after its first step: two numbers for each weight. 0 for any other optimizer."""
    kind = type(optimizer)
    weights = [each for group in optimizer.param_groups for each in group["params"] if each.requires_grad]
    if kind.__module__.startswith("torch.optim.adam") and kind.__name__ in ("Adam", "AdamW"):
        return 2 * _size(each for each in weights if each.is_cuda)
    return 2 * sum(each.numel() for each in weights) if kind.__name__ in ("Adam8bit", "AdamW8bit") else 0
