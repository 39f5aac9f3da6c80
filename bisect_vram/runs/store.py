"""Finished measurements, reused while everything that they depend on is the same."""

from __future__ import annotations

import functools
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ..guest.protocol import Entry
from ..results.result import Measurement
from ..support import cache
from ..support.shipped import PACKAGE
from ..versions import contents
from . import hub_commits, reads
from .job import Job

_ENTRY = "measurement.json"
_MEASURING_CODE = ("guest", "runs", "devices", "workloads")
#: Fields of a workload that change no figure, blanked so that they stay out of the key.
_NO_BEARING = dict.fromkeys(
    ("name", "description", "requirements", "guessed", "packages", "metrics", "open_ended", "notes", "per_commit")
)


@functools.cache
def _code(*folders: Path) -> str:
    return cache.digest_files(*folders)


def measuring_code() -> str:
    """A name for all our code that can change a figure."""
    return _code(*(PACKAGE / name for name in _MEASURING_CODE))


def key_of(job: Job, device_fingerprint: str) -> str:
    workload = job.workload
    fixtures: dict[str, str] = {}
    if workload.fixtures:
        from ..workloads.fixtures import fingerprint

        fixtures = {name: fingerprint(fixture) for name, fixture in workload.fixtures.items()}
    folder = Path(workload.folder)
    script = folder / workload.script if workload.script and not workload.moves_with_package else None
    if workload.shipped:
        place = _code(folder)  # Known by content, wherever we are installed.
        workload = replace(workload, folder="", data_folders=[], script=script.name if script else workload.script)
    else:
        place = script and reads.content_state(str(script)) or ""
    return cache.digest(
        replace(workload, **_NO_BEARING),
        place,
        fixtures,
        (job.lock.key, contents.key_of(job.lock.packages)) if job.lock else job.environment,
        job.upstream and job.upstream.commit,
        (job.variables, job.cards, job.repeat, job.sample, job.hollow_hub, job.value_layer, job.cloud_credentials),
        job.recorder,
        job.stand_ins,
        device_fingerprint,
        measuring_code(),
    )


def _saved(folder: Path, job: Job) -> Measurement | None:
    measurement = cache.load(folder / _ENTRY, Measurement)
    read = cache.load(folder / reads.FILE_NAME, reads.Inputs)
    if measurement is None or read is None or not read.unchanged() or not hub_commits.are_current(measurement, job):
        return None
    cache.touch(folder)
    return measurement


def files_read(folder: Path) -> list[Path]:
    """By the run that was kept there, as far as that is known."""
    inputs = cache.load(folder / reads.FILE_NAME, reads.Inputs) or reads.Inputs()
    return [Path(read[1:]) for read in inputs.paths if read[0] == Entry.CONTENT]


def holds(key: str) -> bool:
    return (cache.area("measurements") / key / _ENTRY).exists()


def obtain(key: str, job: Job, run: Callable[[Path], Measurement], fresh: bool) -> tuple[Measurement, Path, bool]:
    """The measurement, the folder with its logs, and whether it came from the cache."""
    folder, fresh = cache.area("measurements") / key, fresh or bool(job.writable)
    if not fresh and (saved := _saved(folder, job)):
        return saved, folder, True
    with cache.locked(folder):
        if not fresh and (saved := _saved(folder, job)):  # Another harness has just made it.
            return saved, folder, True
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            measurement = run(partial)
            # People edit the packages of their own environments, and no version number shows it.
            known = job.environment is None and not job.writable and (partial / reads.FILE_NAME).exists()
            if measurement.cacheable and known:
                cache.store(partial / _ENTRY, measurement)
            elif (folder / _ENTRY).exists():  # A transient failure does not replace a cached answer.
                folder = folder.with_suffix(".passing")
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return measurement, folder, False
