"""What the script is doing at this moment: loading, training, evaluating, generating or saving.

Libraries show it by the functions that are running. A plain loop shows it by autograd's state and by its optimizers.
"""

from __future__ import annotations

import re
import sys
import traceback
import weakref
from collections.abc import Hashable
from typing import Any

from . import places
from .patching import replace

#: Patterns for ``FILE:FUNCTION`` in a library. The outermost match counts, so generating may be part of an evaluation.
_SIGNS = {
    "save": r".*:(save_pretrained|save_model|_?save_checkpoint|save_state|save_file)|torch/serialization.py:save",
    "evaluate": r".*trainer\w*\.py:(evaluate|predict|evaluation_loop)|.*lightning/.*/evaluation_loop.py:run",
    "generate": r"transformers/generation/utils.py:generate|diffusers/.*pipeline\w*\.py:__call__",
    "load": r".*:(from_pretrained|from_config|from_single_file|load_state_dict|get_peft_model)"
    r"|torch/serialization.py:load|torch/nn/modules/(module.py:_apply|\w+\.py:__init__)",
}
#: These turn gradients off, and are training all the same.
_TRAINING = r".*trainer\w*\.py:training_step|torch/optim/.*|torch/(autograd/function|utils/checkpoint).py:.*"
_CALLS_A_MODULE = "torch/nn/modules/module.py:_call_impl"

optimizers: weakref.WeakSet[Any] = weakref.WeakSet()


def watch(torch: Any) -> None:
    def made(original: Any, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        if isinstance(optimizer, Hashable):
            optimizers.add(optimizer)

    replace(torch.optim.Optimizer, "__init__", made)


def now(torch: Any) -> str | None:
    """Of the calling thread. None where nothing shows it, as in a script that only makes tensors."""
    stack = [frame for frame, _ in traceback.walk_stack(sys._getframe().f_back)][::-1]
    calls = {
        frame: f"{places.in_library(frame.f_code.co_filename)}:{frame.f_code.co_name}"
        for frame in stack
        if not (places.own_name(frame.f_code.co_filename) or places.is_plumbing(frame.f_code.co_filename))
    }
    model = None
    for frame, call in calls.items():
        if model is None and call == _CALLS_A_MODULE:
            model = frame.f_locals["self"]
        for phase, sign in _SIGNS.items():
            if re.fullmatch(sign, call) and not (model is not None and phase == "load"):  # Offloading moves layers.
                return phase
    in_backward = torch._C._current_graph_task_id() != -1 or any(call.endswith(":backward") for call in calls.values())
    if in_backward or any(re.fullmatch(_TRAINING, call) for call in calls.values() if optimizers):
        return "train"
    if torch.is_grad_enabled():
        return "train" if optimizers else None
    if model is None:
        return None
    # Without gradients, a model that is not the one being trained is a teacher's or an encoder's part in a step.
    trained = {id(each) for optimizer in optimizers for group in optimizer.param_groups for each in group["params"]}
    return "evaluate" if not trained or not trained.isdisjoint(map(id, model.parameters())) else "train"
