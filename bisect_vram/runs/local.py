"""Runs one job on this machine."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from ..devices.base import Device, Lease
from ..envs.build import build
from ..envs.lock import Environment
from ..results.result import Measurement
from ..support import cache, shipped
from ..support.errors import Unresolvable
from ..support.processes import supervise
from ..support.progress import Progress
from ..support.shipped import PACKAGE
from ..workloads import fixtures
from ..workloads.workload import fill
from . import hub, launchers, reads, records, variables
from .forks import ForkServers, Unsuitable
from .job import Job
from .mirror import Mirror, strings_in
from .scratch import scratch_folder
from .watch import Watch

_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib", "/run")
_FORK_ATTEMPTS = 2  # a refusal makes the next server import less
_MOST_SIBLINGS_READ = 200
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
    from ..versions.git import Repository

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
        return Measurement(status="unresolved", reason=str(error), notes=[records.TRANSIENT])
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
            run = _Run(job, environment, lease, script, scratch, places)
            with progress.task(f"{'Recording' if job.recorder else 'Running'} {job.title}") as show:
                return run.go(folder, Watch(job, lease, progress, show), servers)

    for _ in range(_FORK_ATTEMPTS):
        if forks and job.may_fork and forks.may_serve(workload.name):
            with suppress(Unsuitable):
                measurement = attempt(forks)
                if measurement.status != "failed":  # A failure is believed only of a cold start.
                    return measurement
                break
    return attempt(None)


class _Run:
    def __init__(
        self,
        job: Job,
        environment: Environment,
        lease: Lease,
        script: Path | None,
        scratch: Path,
        places: dict[str, str],
    ) -> None:
        self.job, self.environment, self.lease, self.script, self.scratch = job, environment, lease, script, scratch
        self.began, self.out = time.time_ns(), scratch / "out"
        for folder in (self.out, scratch / "tmp"):
            folder.mkdir()
        sources = [*filter(None, [script]), *sorted(Path(job.workload.folder).glob("*.py"))[:_MOST_SIBLINGS_READ]]
        texts = [*job.workload.args, *job.workload.user_args, *strings_in(sources if job.workload.data_folders else [])]
        self.mirror = Mirror(scratch / "work", job.workload.data_folders, texts)
        self.work = self.mirror.work
        self.places = places | {"repro": job.workload.folder, "scratch": str(self.work)}
        self.args = [*(fill(word, self.places) for word in job.workload.args), *job.workload.user_args]
        self.import_path = str(script.parent) if script and job.workload.upstream else job.workload.folder
        folders = [*environment.site_packages, cache.root(), cache.root().resolve(), PACKAGE, *_SYSTEM_FOLDERS]
        folders.append(shipped.folder("repros"))
        self.not_inputs = [str(folder) for folder in folders]

    def go(self, folder: Path, watch: Watch, forks: ForkServers | None) -> Measurement:
        workload = self.job.workload
        if forks:
            where = (self.scratch, self.work, Path(self.import_path))
            code = forks.run(workload.name, self.environment, self._variables(), *where, watch.output, watch.tick)
        else:
            launcher_args = [fill(word, self.places) for word in workload.launcher_args]
            command = launchers.command(workload, self.environment.executable, launcher_args, self.scratch)
            code = supervise(command, env=self._variables(), cwd=self.work, on_output=watch.output, on_tick=watch.tick)
        measurement = self._measurement(code, watch)
        measurement.forked = forks is not None
        for name, log in zip(("log", "stdout", "stderr"), (watch.log, *watch.streams), strict=True):
            (folder / f"{name}.txt").write_text(log.text(), encoding="utf-8")
        ignored = tuple(os.path.join(place, "") for place in self.not_inputs)
        read = reads.gather(
            self.out / "reads.jsonl", self.mirror, ignored, self._unseen_inputs(measurement), self.began
        )
        cache.store(folder / reads.FILE_NAME, read)
        if self.job.recorder:
            self.out.rename(folder / "recording")
        return measurement

    def _unseen_inputs(self, measurement: Measurement) -> list[str]:
        """Inputs that Python may never open: files named by their full path, and a sibling that was not there."""
        named = [word.rpartition("=")[2] for word in self.job.workload.user_args]
        paths = [path for path in named if os.path.isabs(path) and os.path.isfile(path)]
        if measurement.missing_module:
            stem = os.path.join(self.import_path, *measurement.missing_module.split("."))
            paths += [stem, f"{stem}.py"]
        return paths

    def _modules(self) -> dict[str, str]:
        """Packages whose module has their name, so that it is plain whether the script imported them."""
        names = {package.replace("-", "_"): package for package in self.environment.packages}
        folders = self.environment.site_packages
        return {
            name: package
            for name, package in names.items()
            if any((folder / name).is_dir() or (folder / f"{name}.py").is_file() for folder in folders)
        }

    def _variables(self) -> dict[str, str]:
        job, workload = self.job, self.job.workload
        settings = {
            "script": self.script and str(self.script),
            "module": workload.module,
            "args": self.args,
            "import_paths": [self.import_path],
            "repeat": job.repeat,
            "processes": workload.processes,
            "stop_after_steps": workload.stop_after_steps,
            "memory_limit": self.lease.memory_limit,
            "bytecode": str(cache.area("bytecode")),
            "work": str(self.mirror.root),
            "modules": self._modules(),
            "not_inputs": self.not_inputs,
        }
        (self.scratch / "probe.json").write_text(json.dumps(settings))
        hub_variables, hub_startup = hub.launch(job.hollow_hub)
        startup = [PACKAGE / "guest", *self.lease.startup, *hub_startup, PACKAGE / "guest" / "probe"]
        own = {
            "PYTHONPATH": str(PACKAGE / "guest" / "boot"),
            "TMPDIR": str(self.scratch / "tmp"),
            "BISECT_VRAM_PROBE": str(self.scratch / "probe.json"),
            "BISECT_VRAM_OUT": str(self.out),
            "BISECT_VRAM_NOTES": str(self.out / "notes.txt"),
        }
        if len(own["TMPDIR"]) > 70:  # multiprocessing puts sockets there, and their paths end at 107 bytes.
            del own["TMPDIR"]
        if job.environment is None:
            own["PYTHONNOUSERSITE"] = "1"
        if job.recorder:
            startup.append(Path(job.recorder.startup))
            own["BISECT_VRAM_RECORD"] = json.dumps(job.recorder.settings)
        own["BISECT_VRAM_STARTUP"] = os.pathsep.join(map(str, startup))
        merged = variables.inherited(self.environment.executable)
        declared = {name: fill(value, self.places) for name, value in workload.env.items()}
        loopback = launchers.LOOPBACK_VARIABLES if workload.processes > 1 else {}
        for layer in (loopback, declared, job.variables, hub_variables, self.lease.variables, own):
            merged = variables.overlay(merged, layer)
        return merged

    def _measurement(self, code: int, watch: Watch) -> Measurement:
        if watch.timed_out:
            reason = f"still running after {self.job.timeout:g} seconds"
            measurement = Measurement(status="timeout", reason=reason, notes=[records.TRANSIENT])
        elif watch.starved:
            measurement = Measurement(status="failed", reason=watch.starved, notes=[records.TRANSIENT])
        else:
            measurement = records.read(self.out, self.job.workload.processes, code)
        measurement.seconds = round(time.monotonic() - watch.began, 2)
        measurement.host_ram = watch.host_ram
        measurement.notes += [*records.read_notes(self.out / "notes.txt"), *self.lease.notes()]
        if measurement.ran:
            charged = self.lease.process_peak()
            if isinstance(charged, int):
                measurement.metrics["process"] = charged
            else:
                measurement.absent["process"] = charged
        if measurement.status != "ok":
            lines = watch.log.text()[-_TAIL_CHARACTERS:].splitlines()
            measurement.log_tail = "\n".join(lines[-_TAIL_LINES:])
        return measurement
