"""When ``--device auto`` may use the virtual GPU: with no card, or once the card cannot run what is asked."""

from __future__ import annotations

from ..envs.torches import FOR_THE_CARD
from ..experiment.experiment import Experiment
from ..results.options import Options
from ..results.result import Result
from ..runs.isolation import kept_writes
from ..support.errors import InputError


def is_automatic(options: Options) -> bool:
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
    if is_automatic(options) and (setting := _keeps_writes(options)):
        raise InputError(
            f"{why}. The virtual GPU makes up its values, and {setting} would let them replace your files.",
            f"Add --device virtual if that is what you want, or go without {setting}.",
        )


def refuse_if_there_is_no_card(options: Options) -> None:
    if is_automatic(options) and _keeps_writes(options):
        from ..devices.physical.discovery import discover

        if not (machine := discover()).cards:
            refuse_unasked_virtual(options, f"There is no card to use: {machine.problem}")


def why_unsuited(experiment: Experiment, result: Result) -> str | None:
    """For a result with no answer: why the virtual GPU may do better than the card did."""
    if experiment.unsuited:
        return str(experiment.unsuited)
    for point in result.points:
        for note in point.notes if point.failed_in in ("import", "library") else ():
            if note.kind == FOR_THE_CARD:
                return f"{note.message} With that torch, {point.label} fails: {point.reason}"
    return None
