"""Other environments to try when a script fails in the one that was resolved for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace
from packaging.utils import canonicalize_name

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
_BUILT_FOR_NUMPY_1 = re.compile(r"numpy\.core\.\w+ failed to import|numpy\.dtype size changed|_ARRAY_API not found")
_OF_AN_INTERFACE = re.compile(r"(Import|ModuleNotFound|Attribute|Type|Value|Name|Runtime)Error")


class Remedy(NamedTuple):
    lock: Lock  # has a note on what was done, and in ``moved`` how it differs from the lock that failed
    change: str  # completes "Trying again ..."


def _missing_distribution(failure: Measurement) -> str | None:
    """The package that a failed run lacked. It must be well known: an error message could name anything."""
    module = failure.missing_module or ""
    if module in ("pkg_resources", "setuptools", "distutils"):
        return "setuptools"
    if "Cannot find a working triton" in failure.message:
        return "setuptools"  # Triton 3.2 imports it undeclared, and torch.compile hides that error behind this one.
    asked = _ASKS_FOR.search(failure.message) if failure.failed_in == "import" else None
    if asked and asked[1].lower() in DISTRIBUTIONS.values():
        return asked[1].lower()
    return DISTRIBUTIONS.get(module)


def remedies(
    resolver: Resolver, workload: Workload, pins: Sequence[Candidate], lock: Lock, failure: Measurement
) -> Iterator[Remedy]:
    """What to try next, the cheapest first."""
    if failure.status != "failed" or failure.failed_in is None:
        return
    subjects = [pin.package for pin in pins]
    who = ", ".join(pin.shown() for pin in pins) or "The script"

    def noted(mended: Lock, message: str) -> Lock:
        notes = [*dict.fromkeys([*lock.notes, *mended.notes]), Note("mended", message)]
        return replace(mended, notes=notes, moved=differences(lock, mended, but=subjects))

    missing = _missing_distribution(failure)
    if missing and missing not in lock.versions:
        with suppress(Unresolvable):
            extra = ["setuptools<81" if missing == "setuptools" else missing]
            mended = resolver.resolve(workload, pins, hold=lock, extra=extra)
            message = f"{missing} was added: it is imported, and nothing declares it."
            yield Remedy(noted(mended, message), f"with {missing}")
        return

    if _BUILT_FOR_NUMPY_1.search(failure.message) and not lock.packages.get("numpy", "1.").startswith("1."):
        with suppress(Unresolvable):
            mended = resolver.resolve(workload, pins, hold=lock, extra=["numpy<2"])
            yield Remedy(noted(mended, "numpy 1 is used: a package was built for it."), "with numpy 1")
        return

    too_old = _too_old_for_the_script(failure, lock)
    if too_old in subjects:
        return
    date = parse_date(lock.as_of) if lock.as_of else None
    own_date = max((pin.date for pin in pins if pin.date), default=None)
    # A commit that imports and then fails is most likely broken itself, so it gets no second environment.
    could_be_others = failure.failed_in == "import" or (failure.failed_in == "library" and not lock.sources)
    stale = bool(could_be_others and date and own_date and date - own_date > _STALE)
    resolver, torch = resolver.preferring({}, lock.python), lock.packages.get("torch", "")
    if stale and own_date:
        date, day = own_date + timedelta(seconds=1), instant(own_date)[:10]
        for extra in torch_choices(lock):
            with suppress(Unresolvable):
                mended = resolver.resolve(workload, pins, at=date, extra=extra)
                mended = replace(mended, torch_reused=bool(extra) or mended.torch_reused)
                message = f"{who} fails beside newer packages, so it was resolved as of its own date, {day}."
                yield Remedy(noted(mended, message), f"with the packages of {day}")
                break

    if torch and (lock.torch_reused or stale) and too_old in (None, "torch") and _may_be_torch(failure):
        for reuse in (True, False) if stale else (False,):
            with suppress(Unresolvable):
                mended = resolver.resolve(workload, pins, at=date, reuse_torch=reuse)
                if (new := mended.packages.get("torch")) != torch:
                    message = f"{who} fails on torch {torch}, so torch {new}, which is nearer its date, was used."
                    yield Remedy(noted(mended, message), f"with torch {new}")
                    break


def torch_choices(lock: Lock) -> list[list[str]]:
    """Requirements to try at another date: the same torch, then any.

    Keeping torch spares a download, and a command that pins it then gets the same lock.
    """
    torch = lock.packages.get("torch", "")
    return [[f"torch=={torch.partition('+')[0]}"], []] if torch and "://" not in torch else [[]]


def raised_in(failure: Measurement) -> str | None:
    """The installed package whose code raised the error, going by its folder."""
    return canonicalize_name(failure.raised_by) if failure.raised_by else None


def quotes(message: str, version: str) -> bool:
    return bool(re.search(rf"(?<![\d.]){re.escape(version)}(?!\.?\d)", message))


def _too_old_for_the_script(failure: Measurement, lock: Lock) -> str | None:
    """The package that lacks a name which the script imports, or that refuses its own version.

    No change to the other packages can cure either.
    """
    reason, raiser = failure.message, raised_in(failure)
    if raiser:
        refuses = failure.error == "ImportError" and "requires" in reason and raiser in lock.packages
        others = any(quotes(reason, version) for name, version in lock.packages.items() if name != raiser)
        return raiser if refuses and quotes(reason, lock.packages[raiser]) and not others else None
    lacking = re.search(r"(?:cannot import name '\w+' from|No module named) '(\w+)", reason)
    return canonicalize_name(lacking[1]) if lacking else None


def _may_be_torch(failure: Measurement) -> bool:
    """Another torch is a download of gigabytes, so a mistake in the script's own imports must not set it off."""
    names_it = _OF_AN_INTERFACE.fullmatch(failure.error) and re.search("torch|triton", failure.message, re.IGNORECASE)
    return bool(names_it or (failure.failed_in == "import" and failure.raised_by))
