"""Finished measurements, reused while everything that they depend on is the same."""

from __future__ import annotations

import functools
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ...guest.protocol import Entry
from ...results.result import Measurement
from ...support import cache
from ...support.shipped import PACKAGE
from ...versions import contents
from ...workloads import stand_ins
from ..job import Job
from . import hub_commits, reads

_ENTRY = "measurement.json"
_LONGEST_COMMAND_SECONDS = 2 * 86_400
_MEASURING_CODE = ("guest", "runs", "devices", "workloads")
#: Fields of a workload that change no figure, blanked so that they stay out of the key.
_NO_BEARING = dict.fromkeys(
    ("name", "description", "requirements", "guessed", "packages", "metrics", "open_ended", "notes", "per_commit")
) | {"of_project": None}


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
        from ...workloads.fixtures import fingerprint

        fixtures = {name: fingerprint(fixture) for name, fixture in workload.fixtures.items()}
    fixtures |= {name: stand_ins.fingerprint(each.source) for name, each in workload.stand_ins.items()}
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
        (job.variables, job.cards, job.repeat, job.sample, job.hollow_hub, job.value_layer),
        (job.cloud_credentials, job.cold),
        (job.recorder, job.whole_run),
        job.stand_ins,
        device_fingerprint,
        measuring_code(),
    )


def _pointer(key: str) -> Path:
    """A file that names the folder of the key's last whole run."""
    return cache.area("measurements") / f"{key}.kept"


def _saved(key: str, job: Job) -> tuple[Measurement, Path, bool] | None:
    name = cache.load(_pointer(key), str)
    if name is None:
        return None
    folder = _pointer(key).with_name(name)
    measurement = cache.load(folder / _ENTRY, Measurement)
    read = cache.load(folder / reads.FILE_NAME, reads.Inputs)
    if measurement is None or read is None or (measurement.forked and not job.may_fork):
        return None
    if not read.unchanged() or not hub_commits.are_current(measurement, job):
        return None
    cache.touch(folder)
    return measurement, folder, True


def files_read(folder: Path) -> list[Path]:
    """By the run that was kept there, as far as that is known."""
    inputs = cache.load(folder / reads.FILE_NAME, reads.Inputs) or reads.Inputs()
    return [Path(read[1:]) for read in inputs.paths if read[0] == Entry.CONTENT]


def holds(key: str) -> bool:
    return _pointer(key).exists()


def obtain(key: str, job: Job, run: Callable[[Path], Measurement], fresh: bool) -> tuple[Measurement, Path, bool]:
    """The measurement, the folder with its logs, and whether it came from the cache.

    Each run has a folder of its own, since another command may still need the logs of the last one with this key.
    """
    fresh = fresh or bool(job.writable)
    if not fresh and (saved := _saved(key, job)):
        return saved
    partial = _pointer(key).with_suffix(".partial")
    with cache.locked(partial.with_suffix("")):
        if not fresh and (saved := _saved(key, job)):  # Another harness has just made it.
            return saved
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            measurement = run(partial)
            # People edit the packages of their own environments, and no version number shows it.
            known = job.environment is None and not job.writable and (partial / reads.FILE_NAME).exists()
            keep = measurement.cacheable and known
            folder = partial.with_name(f"{key}-{os.urandom(12).hex()}{'' if keep else '.passing'}")
            if keep:
                cache.store(partial / _ENTRY, measurement)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        if keep:
            cache.store(_pointer(key), folder.name)
        _remove_earlier(key)
    return measurement, folder, False


def _remove_earlier(key: str) -> None:
    kept = cache.load(_pointer(key), str)
    for folder in cache.area("measurements").glob(f"{key}-*"):
        if folder.name != kept and time.time() - folder.stat().st_mtime > _LONGEST_COMMAND_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
