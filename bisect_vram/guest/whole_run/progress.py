"""Tells the harness how far a training has come."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any, Callable

from .. import output
from ..imports import after_import
from ..probe import events
from ..probe.patching import replace
from ..protocol import PROGRESS_FILE

_SECONDS = 1.0
_planned: list[Callable[[], Any]] = [lambda: 0]  # the last one knows best
_told = 0.0


def planned() -> int:
    """The steps that the script means to take, or 0 if that is not known."""
    steps = _planned[-1]()
    return steps if isinstance(steps, int) and steps > 0 else 0


def watch() -> None:
    def trainer_begins(
        original: Any, handler: Any, args: Any, state: Any, control: Any, *more: Any, **kwargs: Any
    ) -> Any:
        _planned.append(lambda: state.max_steps)
        return original(handler, args, state, control, *more, **kwargs)

    def parsed(original: Any, *args: Any, **kwargs: Any) -> Any:
        options, rest = original(*args, **kwargs)
        if hasattr(options, "max_train_steps"):  # diffusers' examples and sd-scripts fill it in later.
            _planned.append(lambda: options.max_train_steps)
        return options, rest

    after_import("argparse", lambda module: replace(module.ArgumentParser, "parse_known_args", parsed))
    after_import(
        "transformers.trainer_callback",
        lambda module: replace(module.CallbackHandler, "on_train_begin", trainer_begins),
    )
    events.listen(_tell)


def _tell(event: str, step: int) -> None:
    global _told
    if event == "step" and time.monotonic() - _told > _SECONDS:
        _told = time.monotonic()
        with suppress(OSError):  # Another rank is writing it too.
            output.write(PROGRESS_FILE, output.encode([step, planned()]))
