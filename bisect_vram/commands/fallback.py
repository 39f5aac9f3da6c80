"""When ``--device auto`` may use the virtual GPU: with no card, or once the card cannot run what is asked."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from ..envs.torches import FOR_THE_CARD
from ..experiment.experiment import Experiment
from ..results.options import Options
from ..results.result import Result
from ..runs.isolation import kept_writes
from ..support.errors import InputError, Unsuited

Command = TypeVar("Command", bound=Callable[..., Result])


def _is_automatic(options: Options) -> bool:
    return options.device.strip().lower() == "auto"


def _keeps_writes(options: Options) -> str:
    """The setting that makes a run's writes real, if there is one."""
    given = {
        "--writable": options.writable,
        "--cloud-credentials": options.cloud_credentials,
        kept_writes.SHARED_VARIABLE: kept_writes.shared_paths(),
    }
    return next((setting for setting, value in given.items() if value), "")


def refuse_unasked_virtual(options: Options, why: str) -> None:
    """Call before the virtual GPU is used. Its made-up weights may reach a file only if the user named both."""
    if _is_automatic(options) and (setting := _keeps_writes(options)):
        raise InputError(
            f"{why}. The virtual GPU makes up its values, and {setting} would let them replace your files.",
            f"Add --device virtual if that is what you want, or go without {setting}.",
        )


def raise_if_the_card_is_unsuited(experiment: Experiment, result: Result) -> None:
    """For a result with no answer: raises ``Unsuited`` if the virtual GPU may be used, and may do better."""
    if not _is_automatic(experiment.options):
        return
    if experiment.unsuited:
        raise experiment.unsuited
    for point in result.points:
        for note in point.notes if point.failed_in in ("import", "library") else ():
            if note.kind == FOR_THE_CARD:
                raise Unsuited(f"{note.message} With that torch, {point.label} fails: {point.reason}")


def or_on_the_virtual_gpu(command: Command) -> Command:
    """The whole command is repeated, so that no result holds figures from two devices."""

    @functools.wraps(command)
    def either(*args: Any, options: Options | None = None, **more: Any) -> Result:
        options = options or Options()
        if _is_automatic(options) and _keeps_writes(options):
            from ..devices.physical.discovery import discover

            if not (machine := discover()).cards:
                refuse_unasked_virtual(options, f"There is no card to use: {machine.problem}")
        try:
            return command(*args, options=options, **more)
        except Unsuited as error:
            if not _is_automatic(options):
                raise
            refuse_unasked_virtual(options, f"This cannot run on the card: {str(error).rstrip('.')}")
            why = f"The virtual GPU is used, since this cannot run on the card: {str(error).rstrip('.')}."
        return command(*args, options=replace(options, device="virtual", why_virtual=why), **more)

    return cast(Command, either)
