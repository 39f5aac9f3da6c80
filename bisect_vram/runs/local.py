"""Runs one job on this machine."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from ..devices.base import Device
from ..envs.build import build
from ..envs.lock import Environment
from ..guest.protocol import READS_FILE
from ..results.result import Measurement, Note
from ..support import cache
from ..support.errors import Unresolvable
from ..support.processes import supervise
from ..support.progress import Progress
from ..versions.git import Repository
from ..workloads import fixtures
from . import reads, records
from .forks import ForkServers, Unsuitable
from .job import Job
from .launch import Launch
from .scratch import scratch_folder
from .watch import Watch

_FORK_ATTEMPTS = 2  # after a forked run gives up, the next server imports less of torch
_MOST_NOTES = 100
_TAIL_LINES, _TAIL_CHARACTERS = 40, 6000


def environment_of(job: Job, progress: Progress) -> Environment:
    if job.environment is not None:
        return job.environment
    assert job.lock is not None
    return build(job.lock, progress, job.title)


def tree_of(job: Job) -> Path | None:
    """The files of the revision under test, for a script that comes from there."""
    if job.upstream is None or job.workload.upstream is None:
        return None
    repository = Repository.open(job.upstream.package, job.upstream.repo)
    return repository.extract(job.upstream.commit, job.workload.upstream.paths)


def execute(
    job: Job, device: Device, folder: Path, progress: Progress, forks: ForkServers | None = None
) -> Measurement:
    """Leaves ``log.txt``, ``stdout.txt``, ``stderr.txt``, ``inputs.json`` and any ``recording/`` in ``folder``."""
    workload = job.workload
    try:
        environment = environment_of(job, progress)
        tree = tree_of(job)
    except Unresolvable as error:
        return records.transient("unresolved", str(error))
    script = None if workload.script is None else (tree or Path(workload.folder)) / workload.script
    if script and not script.is_file():
        return Measurement(status="failed", reason=f"there is no {workload.script} in this revision")
    cards = max(job.cards, workload.processes, workload.devices)

    def attempt(servers: ForkServers | None) -> Measurement:
        with scratch_folder() as scratch, device.lease(environment.site_packages, cards, progress) as lease:
            places = {
                name: fixtures.materialize(fixture, scratch / "fixtures" / name, progress)
                for name, fixture in workload.fixtures.items()
            }
            began, launch = time.time_ns(), Launch(job, environment, lease, script, scratch, places)
            with progress.task(f"{'Recording' if job.recorder else 'Running'} {job.title}") as show:
                return _run(launch, began, folder, Watch(job, lease, progress, show), servers)

    for _ in range(_FORK_ATTEMPTS):
        if forks and job.may_fork and forks.may_serve(workload.name):
            with suppress(Unsuitable):
                measurement = attempt(forks)
                if measurement.status != "failed":  # A failure may be the fork's doing, so it is tried cold.
                    return measurement
                break
    return attempt(None)


def _run(launch: Launch, began: int, folder: Path, watch: Watch, forks: ForkServers | None) -> Measurement:
    if forks:
        code = forks.run(launch, watch.output, watch.tick)
    else:
        command, variables = launch.command(), launch.variables()
        code = supervise(command, env=variables, cwd=launch.work, on_output=watch.output, on_tick=watch.tick)
    measurement = _measurement(launch, code, watch)
    measurement.forked = forks is not None
    for name, log in zip(("log", "stdout", "stderr"), (watch.log, *watch.streams), strict=True):
        (folder / f"{name}.txt").write_text(log.text(), encoding="utf-8")
    ignored = tuple(os.path.join(place, "") for place in launch.not_inputs)
    read = reads.gather(launch.out / READS_FILE, launch.mirror, ignored, _unseen_inputs(launch, measurement), began)
    cache.store(folder / reads.FILE_NAME, read)
    if launch.job.recorder:
        launch.out.rename(folder / "recording")
    return measurement


def _unseen_inputs(launch: Launch, measurement: Measurement) -> list[str]:
    """Inputs that Python may never open: files named by their full path, and a sibling that was not there."""
    named = [word.rpartition("=")[2] for word in launch.job.workload.user_args]
    paths = [path for path in named if os.path.isabs(path) and os.path.isfile(path)]
    if measurement.missing_module:
        stem = os.path.join(launch.import_path, *measurement.missing_module.split("."))
        paths += [stem, f"{stem}.py"]
    return paths


def _measurement(launch: Launch, code: int, watch: Watch) -> Measurement:
    if watch.timed_out:
        measurement = records.transient("timeout", f"still running after {launch.job.timeout:g} seconds")
    elif watch.starved:
        measurement = records.transient("failed", watch.starved)
    else:
        measurement = records.read(launch.out, launch.job.workload.processes, code)
    measurement.seconds = round(time.monotonic() - watch.began, 2)
    measurement.host_ram = watch.host_ram
    said = records.read_notes(launch.out)
    measurement.notes += [*(Note(line.kind, line.message) for line in said[:_MOST_NOTES]), *launch.lease.notes()]
    if not all(line.cacheable for line in said) or (measurement.status == "oom" and launch.lease.shared):
        measurement.cacheable = False
    if measurement.ran:
        charged = launch.lease.process_peak()
        if isinstance(charged, int):
            measurement.metrics["process"] = charged
        else:
            measurement.absent["process"] = charged
    if measurement.status != "ok":
        lines = watch.log.text()[-_TAIL_CHARACTERS:].splitlines()
        measurement.log_tail = "\n".join(lines[-_TAIL_LINES:])
    return measurement
