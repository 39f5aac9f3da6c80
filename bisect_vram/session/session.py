"""One command's work with repros, environments and a device. ``run``, ``blame`` and ``matrix`` are built on it."""

from __future__ import annotations

import os
import re
import shutil
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from .. import __version__, devices, workloads
from ..devices.base import Device
from ..envs.lock import Environment, Lock, Source
from ..envs.mend import remedies
from ..envs.resolve import Resolver
from ..results.options import Options
from ..results.result import Counts, Measurement, Note, Point, ReproInfo, Result
from ..runs import store, variables
from ..runs.executor import Executor, LocalExecutor
from ..runs.job import Job, Recorder
from ..support.errors import InputError, Unresolvable
from ..support.processes import in_parallel
from ..support.progress import Progress
from ..support.sizes import format_size
from ..versions.candidate import Candidate
from ..workloads.workload import Workload

_MOST_MENDS = 6
_LONGEST_SOURCE = 100_000


class Trial(Struct, frozen=True):
    """A repro in an environment. Another ``sample`` number is another run, cached apart."""

    workload: Workload
    lock: Lock | Environment
    label: str
    candidate: Candidate | None = None
    sample: int = 0
    control: bool = False


class Recording(Struct, frozen=True):
    folder: Path  # what the recorder wrote
    measurement: Measurement
    job: Job
    progress: Progress

    @property
    def environment(self) -> Environment:
        from ..runs.local import environment_of

        return environment_of(self.job, self.progress)

    @property
    def tree(self) -> Path | None:
        from ..runs.local import tree_of

        return tree_of(self.job)


class Lab:
    def __init__(self, options: Options, progress: Progress | None = None, executor: Executor | None = None) -> None:
        self.options, self.progress = options, progress or Progress()
        self.device: Device = (
            executor.device if executor else devices.choose(options.device, options.capacity, self.progress)
        )
        self.executor = executor or LocalExecutor(self.device)
        self.resolver = Resolver(options, self.device, self.progress)
        self.counts = Counts()
        self.notes: list[Note] = []
        self.echo = False  # pass scripts' output through
        self._workloads: dict[str, Workload] = {}
        self._done: dict[str, tuple[Measurement, Path]] = {}
        self._logs: dict[str, Path] = {}
        self._lock = threading.Lock()
        self._running: dict[str, threading.Lock] = {}
        for note in self.resolver.wishes.notes:
            self.note(note)
        for name, value in variables.allocator_settings().items():
            self.note(Note("variable", f"{name}={value} is set, and bears on every figure."))

    @property
    def jobs(self) -> int:
        return self.options.jobs or self.executor.slots

    def note(self, note: Note) -> None:
        """Say it now, and keep it for the result."""
        with self._lock:
            if note in self.notes:
                return
            self.notes.append(note)
        self.progress.say(note.message)

    def load(self, repro: str, args: Sequence[str] = ()) -> Workload:
        options = self.options
        weights = {name: source for name, source in options.real_weights.items() if name != "hub"}
        workload = workloads.load(repro, args, real_weights=weights)
        given = {"processes": options.processes, "launcher": options.launcher, "stop_after_steps": options.steps}
        workload = replace(workload, **{name: value for name, value in given.items() if value is not None})
        if options.repeat > 1 and workload.stop_after_steps:
            raise InputError(
                f"--repeat needs runs that end, and {workload.name} is stopped after a set number of steps."
            )
        self._workloads[workload.name] = workload
        return workload

    def resolve(
        self,
        workload: Workload,
        pins: Sequence[Candidate] = (),
        *,
        as_of: datetime | None = None,
        hold: Lock | None = None,
    ) -> Lock:
        """Raises ``Unresolvable``. With ``hold``, the fewest of its packages move, and ``moved`` lists them."""
        for note in workload.notes:
            if note.kind != "not-installed":
                self.note(note)
        lock = self.resolver.resolve(workload, pins, as_of=as_of, hold=hold)
        for note in workload.notes if set(workload.unmet) - set(lock.versions) else []:
            self.note(note)
        return lock

    def measure(self, trials: Sequence[Trial]) -> list[Point]:
        return in_parallel(self._point, trials, self.workers_for([trial.workload for trial in trials]))

    def workers_for(self, loaded: Sequence[Workload]) -> int:
        return max(1, self.jobs // max((workload.processes for workload in loaded), default=1))

    def measure_mending(self, trial: Trial, pins: Sequence[Candidate] = ()) -> tuple[Trial, Point]:
        """Measure, and on a failure that another environment may cure, try those. Returns the trial that counts."""
        first = trial, self._point(trial)
        queue = [first]
        tried: set[str] = set()
        while queue and len(tried) < _MOST_MENDS and isinstance(trial.lock, Lock):
            failed, point = queue.pop(0)
            assert isinstance(failed.lock, Lock)
            for lock in remedies(self.resolver, trial.workload, pins, failed.lock, point):
                if lock.key in tried or lock.key == trial.lock.key:
                    continue
                tried.add(lock.key)
                mended = replace(trial, lock=replace(lock, moved=_chained(failed.lock.moved, lock.moved)))
                outcome = self._point(mended)
                if outcome.status in ("ok", "oom"):
                    return mended, outcome
                queue.append((mended, outcome))
                if point.missing_module and point is first[1]:
                    first = mended, outcome  # It got further, so its failure says more.
        return first

    def record(self, trial: Trial, startup: Path, settings: dict[str, Any]) -> Recording:
        """One more run, with a recorder inside. Its figures never enter a verdict."""
        recorder = Recorder(str(startup), settings)
        job = replace(
            self._job(trial), recorder=recorder, sample=0, echo=False, may_fork=False, timeout=2 * self.options.timeout
        )
        measurement, folder = self._obtain(job, "recordings")
        return Recording(folder / "recording", measurement, job, self.progress)

    def key(self, trial: Trial) -> str:
        """Names what is measured. For a repro folder it is the same on every machine."""
        return store.key_of(self._job(trial), self.device.fingerprint)

    def prepare(self, trial: Trial) -> None:
        """Build the environment of a run that is yet to be made, so that it need not wait."""
        with suppress(Unresolvable):
            if isinstance(self.executor, LocalExecutor) and (self.options.fresh or not store.holds(self.key(trial))):
                from ..runs.local import environment_of

                environment_of(self._job(trial), self.progress)

    def _job(self, trial: Trial) -> Job:
        lock, options = trial.lock, self.options
        version = trial.label[:10] if trial.candidate and trial.candidate.commit else trial.label
        title = f"{trial.candidate.package} {version}" if trial.candidate else version
        return Job(
            workload=trial.workload,
            lock=lock if isinstance(lock, Lock) else None,
            environment=None if isinstance(lock, Lock) else lock,
            title=title + (" (control)" if trial.control else " (again)" if trial.sample else ""),
            upstream=self._upstream(trial),
            variables=variables.steering(virtual=self.device.info.kind == "virtual"),
            cards=options.cards,
            repeat=options.repeat,
            hollow_hub=self.device.info.kind == "virtual" and "hub" not in options.real_weights,
            sample=trial.sample,
            timeout=options.timeout,
            may_fork=self._may_fork(trial),
            echo=self.echo,
        )

    def _may_fork(self, trial: Trial) -> bool:
        """Repeats are always cold, so every confirmed change has been seen without the shortcut."""
        plain = trial.workload.launcher == "python" and trial.workload.processes == 1
        same_torch = (
            trial.candidate is not None and trial.candidate.package != "torch" and "torch" in trial.lock.packages
        )
        allowed = self.device.info.kind == "virtual" and not os.environ.get("BISECT_VRAM_COLD")
        return plain and same_torch and allowed and trial.sample == 0

    def forking(self) -> AbstractContextManager[None]:
        return self.executor.forking() if isinstance(self.executor, LocalExecutor) else nullcontext()

    def _upstream(self, trial: Trial) -> Source | None:
        """The commit under test, or the tag of the release that is installed."""
        if trial.workload.upstream is None:
            return None
        package = trial.workload.upstream.package
        for source in trial.lock.sources if isinstance(trial.lock, Lock) else []:
            if source.package == package:
                return source
        from ..versions.git import Repository

        version = self.resolver.wishes.revisions.get(package) or trial.lock.packages.get(package)
        if version is None:
            raise Unresolvable(f"the script comes from {package}, which is not in the environment")
        try:
            tag = Repository.open(package, self.resolver.repo_of(package)).tag_of(version)
        except InputError as error:
            raise Unresolvable(str(error)) from None
        return Source(package=package, repo=tag.repo or "", commit=tag.label)

    def _obtain(self, job: Job, counter: str) -> tuple[Measurement, Path]:
        key = store.key_of(job, self.device.fingerprint)
        with self._running.setdefault(key, threading.Lock()):
            if key not in self._done:
                measurement, folder, cached = store.obtain(
                    key, job, lambda folder: self.executor.execute(job, folder, self.progress), self.options.fresh
                )
                with self._lock:
                    self._done[key] = measurement, folder
                    setattr(self.counts, counter, getattr(self.counts, counter) + 1)
                    self.counts.cached += cached
                for name in ("stdout", "stderr") if cached and job.echo else ():
                    with suppress(OSError):
                        self.progress.output((folder / f"{name}.txt").read_text(encoding="utf-8"), name == "stderr")
                if not job.recorder:
                    self.progress.say(f"{job.title}: {self._summary(job, measurement)}{' (cached)' if cached else ''}")
        return self._done[key]

    def _summary(self, job: Job, measurement: Measurement) -> str:
        if measurement.status != "ok":
            return f"{measurement.status}: {(measurement.reason or '')[:200]}"
        shown = [metric for metric in job.workload.metrics if metric in measurement.metrics] or ["peak"]
        figures = ", ".join(f"{metric} {format_size(measurement.metrics[metric])}" for metric in shown)
        return f"{figures} on {self.device.info}"

    def _point(self, trial: Trial) -> Point:
        lock = trial.lock
        try:
            measurement, folder = self._obtain(self._job(trial), "controls" if trial.control else "measurements")
        except Unresolvable as error:
            return self.unresolved(trial.workload, trial.label, error, trial.candidate)
        point = _labelled(measurement, trial.workload, trial.label, trial.candidate)
        point.python, point.packages = lock.python, lock.packages
        if isinstance(lock, Lock):
            point.packages, point.moved = lock.versions, lock.moved
            point.notes = [*lock.notes, *point.notes]
        if (folder / "log.txt").exists():
            name = re.sub(r"[^\w.-]+", "_", f"{trial.workload.name[-40:]}-{trial.label[:40]}", flags=re.ASCII)
            point.log = f"logs/{name.lstrip('._-')}-{folder.name[:6]}.log"
            self._logs[point.log] = folder / "log.txt"
        return point

    def unresolved(self, workload: Workload, label: str, error: Exception, candidate: Candidate | None = None) -> Point:
        self.progress.say(f"{label}: unresolved: {str(error)[:200]}")
        return _labelled(Measurement(status="unresolved", reason=str(error)), workload, label, candidate)

    def result(self, kind: Literal["run", "measure", "blame", "matrix"], **parts: Any) -> Result:
        """A result with the given parts, and all that the lab knows filled in around them."""
        names = {point.repro for point in parts.get("points", [])}
        known: dict[str, Any] = {
            "device": self.device.info,
            "repros": [_describe(workload) for name, workload in self._workloads.items() if name in names],
            "threshold": self.options.threshold,
            "notes": list(self.notes),
            "counts": replace(self.counts),
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "version": __version__,
        }
        return Result(kind=kind, **(known | parts))

    def save(self, result: Result, out: Path | None = None) -> Result:
        """Write the result, its logs and its reports, to ``out`` or the folder in the options if there is one."""
        out = out or self.options.out
        if out is None:
            return result
        from .. import report

        self.copy_logs(result, out)
        return report.write(result, out, redact_source=self.options.redact_source)

    def copy_logs(self, result: Result, out: Path) -> None:
        """They are raw until ``report.write`` has scrubbed them."""
        for point in (*result.points, *result.controls):
            if point.log in self._logs:
                (out / "logs").mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):
                    shutil.copyfile(self._logs[point.log], out / point.log)


def _labelled(measurement: Measurement, workload: Workload, label: str, candidate: Candidate | None) -> Point:
    point = Point(**asdict(measurement), repro=workload.name, label=label)
    if candidate:
        point.package, point.yanked, point.commit = candidate.package, candidate.yanked, candidate.commit
        point.date = candidate.date.date().isoformat() if candidate.date else None
    return point


Moves = dict[str, tuple[str | None, str | None]]


def _chained(first: Moves, second: Moves) -> Moves:
    moves = first | {name: (first.get(name, move)[0], move[1]) for name, move in second.items()}
    return {name: move for name, move in moves.items() if move[0] != move[1]}


def _describe(workload: Workload) -> ReproInfo:
    import shlex

    source = None
    if workload.script and not workload.upstream:
        with suppress(OSError):
            source = Path(workload.folder, workload.script).read_text(encoding="utf-8-sig", errors="replace")
    start = ["-m", workload.module] if workload.module else [Path(workload.script or "").name]
    if workload.upstream:
        start = [workload.script or ""]
    return ReproInfo(
        name=workload.name,
        description=workload.description,
        command=shlex.join([*start, *workload.args, *workload.user_args]),
        source=source and source[:_LONGEST_SOURCE],
        metrics=workload.metrics,
    )
