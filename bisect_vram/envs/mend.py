"""Other environments to try when a script fails in the one that was resolved for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from ..results.labels import short
from ..results.result import Measurement, Note
from ..support.errors import Unresolvable
from ..versions.candidate import Candidate
from ..versions.packages import DISTRIBUTIONS
from ..workloads.workload import Workload
from .lock import Lock
from .request import instant, parse_date
from .resolve import Resolver, differences

_STALE = timedelta(days=14)
_ASKS_FOR = re.compile(r"pip install (?:-U |--upgrade )?['\"`]?([A-Za-z][\w.-]*)")
_BLAMES_TORCH = re.compile(
    r"(Import|ModuleNotFound|Attribute|Type|Value|Name|Runtime)Error: .*(torch|triton).* \(at", re.I
)


def _missing_distribution(failure: Measurement) -> str | None:
    """The package that a failed run lacked. It must be well known: an error message could name anything."""
    module = failure.missing_module or ""
    if module in ("pkg_resources", "setuptools", "distutils"):
        return "setuptools"
    asked = _ASKS_FOR.search(failure.reason or "") if failure.failed_in == "import" else None
    if asked and asked[1].lower() in DISTRIBUTIONS.values():
        return asked[1].lower()
    return DISTRIBUTIONS.get(module)


def remedies(
    resolver: Resolver, workload: Workload, pins: Sequence[Candidate], lock: Lock, failure: Measurement
) -> Iterator[Lock]:
    """Locks to try next. Each has a note on what was done, and in ``moved`` how it differs from ``lock``."""
    if failure.status != "failed" or failure.failed_in is None:
        return
    subjects = [pin.package for pin in pins]
    who = ", ".join(f"{pin.package} {short(pin.label)}" for pin in pins) or "The script"

    def noted(mended: Lock, message: str) -> Lock:
        notes = [*dict.fromkeys([*lock.notes, *mended.notes]), Note("mended", message)]
        return replace(mended, notes=notes, moved=differences(lock, mended, but=subjects))

    missing = _missing_distribution(failure)
    if missing and missing not in lock.versions:
        with suppress(Unresolvable):
            extra = ["setuptools<81" if missing == "setuptools" else missing]
            mended = resolver.resolve(workload, pins, hold=lock, extra=extra)
            yield noted(mended, f"{missing} was added: it is imported, and nothing declares it.")
        return

    date = parse_date(lock.as_of) if lock.as_of else None
    own_date = max((pin.date for pin in pins if pin.date), default=None)
    # A commit that imports and then fails is most likely broken itself, so it gets no second environment.
    could_be_others = failure.failed_in == "import" or (failure.failed_in == "library" and not lock.sources)
    if could_be_others and date and own_date and date - own_date > _STALE and resolver.as_of is None:
        with suppress(Unresolvable):
            mended = resolver.resolve(workload, pins, as_of=own_date)
            day = instant(own_date)[:10]
            yield noted(mended, f"{who} fails beside newer packages, so it was resolved as of its own date, {day}.")

    if lock.torch_reused and _may_be_torch(failure):
        with suppress(Unresolvable):
            mended = resolver.resolve(workload, pins, as_of=date and date - timedelta(seconds=1), reuse_torch=False)
            old, new = lock.packages["torch"], mended.packages.get("torch")
            yield noted(mended, f"{who} fails on torch {old}, which was on disk, so torch {new} was used.")


def _may_be_torch(failure: Measurement) -> bool:
    """Another torch is a download of gigabytes, so a mistake in the script's own imports must not set it off."""
    reason = failure.reason or ""
    raised_in_library = "/" in reason.rpartition("(at ")[2]
    return bool(_BLAMES_TORCH.match(reason)) or (failure.failed_in == "import" and raised_in_library)
