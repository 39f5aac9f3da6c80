"""DeepSpeed's fused Adam and CPU Adam, which it would compile on first use.

Only the compiled part is replaced, and that allocates nothing: DeepSpeed's own Python code makes the optimizer's state.
"""

from __future__ import annotations

import functools
import importlib.util
import os
from typing import Any

from ..imports import after_import
from ..output import note
from ..protocol import STAND_IN


class _FusedAdam:
    title = "fused Adam"

    def multi_tensor_adam(self, chunk_size: int, overflow: Any, tensor_lists: list[list[Any]], *_: object) -> None:
        from ..values import contents  # It imports torch, which must wait for the script.

        for tensors in tensor_lists[1:]:  # The first list holds the gradients, which are only read.
            for tensor in tensors:
                contents.doubt(tensor)


class _CpuAdam:
    title = "CPU Adam"

    def _succeed(self, *_: object) -> int:
        return 0

    create_adam = destroy_adam = adam_update = adam_update_copy = adam_update_scaled = adam_rollback = _succeed

    def adam_grad_scale_supported(self) -> bool:
        return True

    def adam_copy_supported(self) -> bool:
        """This variant depends on the host's instruction set, and saves only the host's time."""
        return False


_EXTENSIONS: dict[str, Any] = {"fused_adam": _FusedAdam, "cpu_adam": _CpuAdam}


def patch() -> None:
    after_import("deepspeed.ops.op_builder.builder", _patch_builder)
    after_import("deepspeed.comm.comm", _patch_discovery)
    after_import("deepspeed.runtime.zero.stage_1_and_2", _patch_overflow_check)


def _patch_overflow_check(zero: Any) -> None:
    """ZeRO 1 and 2 carry their verdict on an fp16 gradient in a float, and a made-up float is never zero.

    Every step would be skipped as an overflow, and the optimizer's state never made.
    """
    check = zero.DeepSpeedZeroOptimizer._has_inf_or_nan

    def finite_unless_known(*args: Any, **kwargs: Any) -> Any:
        from ..values import contents, transfers

        found = check(*args, **kwargs)
        if getattr(found, "is_cuda", False):  # Older releases return a bool.
            value, made_up = transfers.fetch(found, decisive=False)
            found.fill_(0 if made_up else value.item())
            if made_up:
                contents.doubt(found)
        return found

    zero.DeepSpeedZeroOptimizer._has_inf_or_nan = staticmethod(finite_unless_known)


def _patch_discovery(communication: Any) -> None:
    """Started without a launcher, DeepSpeed asks MPI for its rank, and that needs a compiler too."""

    def be_the_only_rank(*_: object, **__: object) -> None:
        # Port 0 lets the system choose, so that runs side by side do not collide.
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
        note(STAND_IN, "DeepSpeed had neither a launcher nor mpi4py, so it ran as the only rank.")

    if importlib.util.find_spec("mpi4py") is None:
        communication.mpi_discovery = be_the_only_rank


def _patch_builder(builder: Any) -> None:
    import torch

    compile_extension, toolkit_version = builder.OpBuilder.jit_load, builder.installed_cuda_version

    @functools.wraps(compile_extension)
    def jit_load(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.name in _EXTENSIONS:
            extension = _EXTENSIONS[self.name]()
            note(
                STAND_IN, f"DeepSpeed's {extension.title} is a stand-in: its state is real, but it updates no weights."
            )
            return extension
        try:
            return compile_extension(self, *args, **kwargs)
        except Exception:
            note(
                "unsupported",
                f"DeepSpeed could not compile its {self.name}, and the virtual GPU has no stand-in for it.",
            )
            raise

    def installed_cuda_version(*args: Any, **kwargs: Any) -> Any:
        """Many releases ask on import, and fail where a card is present but the toolkit is not."""
        try:
            return toolkit_version(*args, **kwargs)
        except Exception:
            return tuple(map(int, torch.version.cuda.split(".")[:2]))

    builder.OpBuilder.jit_load, builder.installed_cuda_version = jit_load, installed_cuda_version
