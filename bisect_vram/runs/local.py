"""Runs one job on this machine."""

from __future__ import annotations

import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ..devices.base import Device
from ..envs.build import build
from ..envs.lock import Environment
from ..envs.patched import patched_copy
from ..guest.protocol import VALUES_OFF, Entry
from ..results.result import Measurement, Note
from ..support import cache
from ..support.errors import Unresolvable
from ..support.processes import supervise
from ..support.progress import Progress
from ..versions.git import Repository
from ..workloads import fixtures
from ..workloads.stand_ins import CannotStandIn
from . import buckets, checkouts, fates, records, stacks, variables, whole_run
from .compile_ahead import compiling_imports
from .fork.pool import ForkServers, Starter, Unsuitable
from .inputs import hub_commits, reads
from .isolation import card
from .job import Job
from .launch import Launch
from .scratch import scratch_folder
from .stand_ins import StandIns

if TYPE_CHECKING:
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
    if job.workload.checkout:
        return checkouts.copy_for(job)
    if job.upstream is None or job.workload.upstream is None:
        return None
    repository = Repository.open(job.upstream.package, job.upstream.repo)
    tree = repository.extract(job.upstream.commit, job.workload.upstream.paths)
    return patched_copy(tree, job.lock.patched) if job.lock and job.lock.patched else tree


def execute(
    job: Job,
    device: Device,
    folder: Path,
    progress: Progress,
    forks: ForkServers | None = None,
    compile_ahead: bool = False,
) -> Measurement:
    """Leaves ``log.txt``, ``stdout.txt``, ``stderr.txt``, ``inputs.json`` and any ``recording/`` in ``folder``."""
    try:
        environment, tree = environment_of(job, progress), tree_of(job)
    except Unresolvable as error:
        return records.transient("unresolved", str(error))
    if tree and job.workload.checkout:
        job, tree = checkouts.moved_into(tree, job), None
    workload = job.workload
    script = None if workload.script is None else (tree or Path(workload.folder)) / workload.script
    if script and not script.is_file():
        return Measurement(status="failed", reason=f"there is no {workload.script} in this revision")
    scripts = [script] if script else [Path(workload.folder, name) for name in workload.command_scripts]
    with compiling_imports(environment, scripts) if compile_ahead and job.lock else nullcontext():
        stand_ins = StandIns(job, environment, progress)
        while True:
            try:
                measurement = _forked_or_cold(job, environment, script, device, folder, progress, forks, stand_ins)
            except CannotStandIn as error:
                return Measurement(status="failed", reason=str(error), cacheable=False)
            if not stand_ins.found_more(measurement):
                return measurement


def _forked_or_cold(
    job: Job,
    environment: Environment,
    script: Path | None,
    device: Device,
    folder: Path,
    progress: Progress,
    forks: ForkServers | None,
    stand_ins: StandIns,
) -> Measurement:
    from .watch import Watch  # psutil is slow to import, and a cached command runs nothing.

    workload = job.workload
    cards = max(job.cards, workload.processes, workload.devices)

    def attempt(servers: ForkServers | None) -> Measurement:
        with scratch_folder() as scratch, device.lease(environment.site_packages, cards, progress) as lease:
            places = {
                name: fixtures.materialize(fixture, scratch.folder / "fixtures" / name, progress)
                for name, fixture in workload.fixtures.items()
            }
            protection = card.protection_for(device, lease, progress)
            began, launch = time.time_ns(), Launch(job, environment, lease, script, scratch, places, protection)
            stand_ins.place(launch)
            with (
                servers.starter(launch) if servers else nullcontext() as starter,
                progress.task(f"{'Tracing' if job.recorder and not job.echo else 'Running'} {job.title}") as show,
            ):
                return _run(launch, began, folder, Watch(job, lease, launch.out, progress, show), starter, stand_ins)

    for _ in range(_FORK_ATTEMPTS):
        if not (forks and job.may_fork and forks.may_serve(workload.name)):
            break
        try:
            forked = attempt(forks)
        except Unsuitable as reason:
            progress.say(f"{job.title}: starting again, since {reason}.")
            continue
        expected = job.lock and job.lock.patched  # Half a change often fails, and that is never a verdict.
        if (
            not forked.forked
            or forked.status != "failed"
            or stand_ins.lacked
            or expected
            or not forks.may_have_caused(forked)
        ):
            return forked
        why = f"in case importing torch ahead of the script caused this: {(forked.reason or '')[:200]}"
        progress.say(f"{job.title}: starting again in a new process, {why}")
        forks.learn(forked, cold := attempt(None))
        return cold
    return attempt(None)


def _run(
    launch: Launch, began: int, folder: Path, watch: Watch, fork: Starter | None, stand_ins: StandIns
) -> Measurement:
    if fork:
        code = fork(watch.output, watch.tick)
    else:
        command, given, plan = launch.command(), launch.variables, launch.isolation.plan
        code = supervise(command, env=given, isolation=plan, out=launch.out, on_output=watch.output, on_tick=watch.tick)
    entries = launch.isolation.journal.entries() or []
    measurement = _measurement(launch, code, watch, entries)
    measurement.variables = variables.settings_among(name for kind, name in entries if kind == Entry.SETTING)
    measurement.forked = fork is not None
    if launch.job.whole_run:
        whole_run.report(measurement, launch.out, folder)
    for name, log in zip(("log", "stdout", "stderr"), (watch.log, *watch.streams), strict=True):
        (folder / f"{name}.txt").write_text(log.text(), encoding="utf-8")
    launch.isolation.report(measurement)
    measurement.hub_commits = hub_commits.read(launch.out)
    stand_ins.report(measurement, launch, entries)
    if not launch.job.cloud_credentials:
        buckets.name_the_flag(measurement)
    _keep_inputs(launch, entries, began, folder / reads.FILE_NAME, watch.progress)
    if launch.job.recorder:
        cache.discard(folder / "recording")  # that of an earlier attempt
        launch.out.rename(folder / "recording")
    return measurement


def _keep_inputs(launch: Launch, entries: list[tuple[str, str]], began: int, file: Path, progress: Progress) -> None:
    """A measurement without that file is not reused."""
    file.unlink(missing_ok=True)
    journal, job = launch.isolation.journal, launch.job
    if launch.isolation.protection.library and job.environment is None and not job.writable:
        growing = [each.folder for each in launch.downloads]
        if entries and job.workload.checkout:
            entries = list(checkouts.read_in_checkout(entries, job.workload.checkout))
        inputs = reads.gather(entries, journal.not_inputs, growing, job.out, began) if entries else None
        if inputs:
            cache.store(file, inputs)
        else:
            progress.say(
                f"{job.title}: not all that it read, from files or from servers, can be known, so it is not cached."
            )


def _measurement(launch: Launch, code: int, watch: Watch, entries: list[tuple[str, str]]) -> Measurement:
    if watch.timed_out:
        line = stacks.script_line(watch.stacks, launch.import_path)
        reason = f"still running after {launch.job.timeout:g} seconds" + (f" (at {line})" if line else "")
        measurement = records.transient("timeout", reason)
    elif watch.starved:
        measurement = records.transient("failed", watch.starved, disturbed=True)
    else:
        workload = launch.job.workload
        last_line = watch.streams[1].last_line() if workload.command else None
        measurement = records.read(launch.out, workload.processes, code, last_line, fates.seen_natively(entries))
    if measurement.status == "oom" and launch.lease.shared:
        reason = "ran out of memory while other processes held the card; free it, or give a --capacity that they leave"
        measurement = records.transient("failed", reason, disturbed=True)
    measurement.seconds = round(time.monotonic() - watch.began, 2)
    measurement.host_ram = watch.ram.most
    said = records.read_notes(launch.out)
    measurement.notes += [*(Note(line.kind, line.message) for line in said[:_MOST_NOTES]), *launch.lease.notes()]
    if launch.job.virtual and not launch.job.value_layer:
        measurement.notes.append(Note(VALUES_OFF, "BISECT_VRAM_VALUES=off: every value on the card is made up."))
    had_less_room = any(note.kind == "shared-card" for note in measurement.notes)
    if not all(line.cacheable for line in said) or (measurement.status == "oom" and had_less_room):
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
