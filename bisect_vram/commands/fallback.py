"""``--device auto`` starts a command again on the virtual GPU when the card cannot run what it asks for."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from ..envs.torches import FOR_THE_CARD
from ..results.options import Options
from ..results.result import Result
from ..session.session import Session
from ..support.errors import Unsuited

Command = TypeVar("Command", bound=Callable[..., Result])


def _is_automatic(options: Options) -> bool:
    return options.device.strip().lower() == "auto"


def blame_the_card(session: Session, result: Result) -> None:
    """For a result with no answer: raises ``Unsuited`` if the virtual GPU may be used, and may do better."""
    if not _is_automatic(session.options):
        return
    if session.unsuited:
        raise session.unsuited
    for point in result.points:
        for note in point.notes if point.failed_in in ("import", "library") else ():
            if note.kind == FOR_THE_CARD:
                raise Unsuited(f"{note.message} With that torch, {point.label} fails: {point.reason}")


def or_on_the_virtual_gpu(command: Command) -> Command:
    """The whole command is repeated, so that no result holds figures from two devices."""

    @functools.wraps(command)
    def either(*args: Any, options: Options | None = None, **more: Any) -> Result:
        options = options or Options()
        try:
            return command(*args, options=options, **more)
        except Unsuited as error:
            if not _is_automatic(options):
                raise
            why = f"The virtual GPU is used, since this cannot run on the card: {str(error).rstrip('.')}."
        return command(*args, options=replace(options, device="virtual", why_virtual=why), **more)

    return cast(Command, either)
