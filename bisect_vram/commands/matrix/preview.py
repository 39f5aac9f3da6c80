"""``--dry-run``: the cells, what would become of each, and what must be downloaded."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from packaging.version import Version

from ...results.result import Note, Result
from ...support import index_settings, uv
from ...support.errors import Error, Unresolvable
from ...support.processes import in_parallel
from .plan import Plan
from .run import reusable

_LOOKUPS_AT_ONCE = 8


class Planned(Struct, kw_only=True):
    repro: str
    card: str
    versions: dict[str, str]
    action: Literal["run", "cached", "baseline", "unresolved"]
    reason: str | None = None


class Download(Struct, frozen=True):
    package: str
    version: str
    bytes: int | None  # when the index gives sizes


class Preview(Struct):
    cells: list[Planned]
    downloads: list[Download]
    notes: list[Note]


def preview(plan: Plan, indices: Iterable[int], baseline: Result | None) -> Preview:
    """Resolves every cell, which reads metadata and repositories but builds and runs nothing."""
    known = reusable(baseline)
    wanted: set[tuple[str, str, str]] = set()

    def look(number: int) -> Planned:
        cell = plan.cells[number]
        grid_plan = plan.grid_plans[cell.grid]
        versions = {package: pick.name for package, pick in cell.picks.items()}
        planned = Planned(repro=grid_plan.grid.repro, card=grid_plan.grid.card, versions=versions, action="run")
        try:
            trial = grid_plan.trial(cell)
            if not grid_plan.session.options.fresh and grid_plan.key(trial) in known:
                planned.action = "baseline"
            elif grid_plan.session.is_cached(trial):
                planned.action = "cached"
            else:
                lock = trial.lock
                wanted.update([(package, version, lock.python) for package, version in lock.packages.items()])
        except Unresolvable as error:
            planned.action, planned.reason = "unresolved", str(error)
        return planned

    cells = in_parallel(look, indices, plan.sessions[0].workers_for([]))
    missing: dict[str, list[tuple[str, str]]] = {}
    for package, version, python in sorted(wanted):
        if "://" not in version and not _on_disk(package, version, python):
            missing.setdefault(package, []).append((version, python))
    sized = in_parallel(lambda package: _sized(package, missing[package]), missing, _LOOKUPS_AT_ONCE)
    downloads = sorted({one for group in sized for one in group}, key=lambda one: (-(one.bytes or 0), one.package))
    return Preview(cells, downloads, plan.notes)


def _suits(tags: str, python: str) -> bool:
    return any(tag in tags for tag in (f"cp{python.replace('.', '')}-", "py3-", "-abi3-"))


def _on_disk(package: str, version: str, python: str) -> bool:
    """This reads uv's private layout. If that changes, the list of downloads is only too long."""
    patterns = [f"wheels-v*/{place}/{package}/{version}-*" for place in ("pypi", "index/*")]
    found = (path for pattern in patterns for path in uv.wheel_cache().glob(pattern))
    # uv shortens a long name to the version and a hash, which hides its tags.
    return any(path.is_dir() and (_suits(path.name, python) or path.name.count("-") == 1) for path in found)


def _sized(package: str, builds: list[tuple[str, str]]) -> list[Download]:
    import platform

    from ...versions.simple import project_files

    try:
        files = project_files(package, index_settings.settings())
    except Error:
        files = {}

    def size(version: str, python: str) -> int | None:
        for file in files.get(Version(version), []):
            here = file.filename.endswith("-any.whl") or all(
                word in file.filename for word in ("manylinux", platform.machine())
            )
            if here and _suits(file.filename, python):
                return file.size
        return None

    return [Download(package, version, size(version, python)) for version, python in builds]
