"""One command's work on one device. Everything that resolves or runs goes through an experiment."""

from __future__ import annotations

import shlex
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec.structs import replace

from .. import __version__, devices, versions
from ..envs import stand_ins
from ..envs.lock import Lock, Source
from ..envs.resolve import Resolver
from ..guest.protocol import RecorderSettings
from ..results.options import Options
from ..results.result import Measurement, Note, Point, ReproInfo, Result
from ..runs import variables
from ..runs.executor import Executor, LocalExecutor
from ..runs.whole_run import WholeRun
from ..support import cache
from ..support.errors import InputError, TransientError, Unresolvable, Unsuited
from ..support.progress import Progress
from ..versions.candidate import Candidate
from ..workloads.workload import Workload
from .mend import measure_mending
from .runs import Recording, RunTable
from .scheduler import Scheduler
from .trial import Trial, point_of

if TYPE_CHECKING:
    from ..versions.git import Repository

T = TypeVar("T")
R = TypeVar("R")

_LONGEST_SOURCE = 100_000


class Experiment:
    """Use it in a ``with`` block, which ends its fork servers. An ``executor`` that is given is left open."""

    def __init__(
        self,
        options: Options,
        progress: Progress | None = None,
        executor: Executor | None = None,
        scheduler: Scheduler | None = None,
    ) -> None:
        self.options, self.threshold = options, options.threshold
        self._progress = progress or Progress()
        self._executor = executor or executor_here(options, self._progress)
        self._owns_executor, self._scheduler = executor is None, scheduler or Scheduler(options.jobs)
        self._resolver = Resolver(options, self._executor.device, self._progress)
        self._runs = RunTable(options, self._executor, self._scheduler, self._progress, self._upstream_of)
        self.device = self._executor.device.info
        self.requested = self._resolver.requested
        self.logs = self._runs.logs
        self._notes: list[Note] = []
        self._noting = threading.Lock()
        self.unsuited: Unsuited | None = None  # why the card could not run one of the environments
        for note in self.requested.notes:
            self.note(note)
        for name, value in variables.allocator_settings().items():
            self.note(Note("variable", f"{name}={value} is set, and can change every figure."))

    def __enter__(self) -> Experiment:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._owns_executor:
            self._executor.close()

    def say(self, message: str) -> None:
        self._progress.say(message)

    def note(self, note: Note) -> None:
        """Say it now, and keep it for the result."""
        with self._noting:
            if note in self._notes:
                return
            self._notes.append(note)
        self.say(note.message)

    # Versions and environments

    def candidate(self, package: str, name: str, repo: str | None = None) -> Candidate:
        """One version, tag, branch or hash."""
        return versions.candidate(package, name, repo=repo or self.options.repos.get(package), progress=self._progress)

    def candidates(
        self, package: str, text: str, paths: Sequence[str] = (), repo: str | None = None
    ) -> list[Candidate]:
        """A range, oldest first. Commits that touch ``paths`` are marked as likely."""
        repo = repo or self.options.repos.get(package)
        return versions.candidates(package, text, repo=repo, pre=self.options.pre, paths=paths, progress=self._progress)

    def repository(self, package: str, repo: str | None = None) -> Repository:
        from ..versions.git import Repository

        return Repository.open(package, repo or self.options.repos.get(package), self._progress)

    def torch_backend(self, torch_version: str) -> str | None:
        return self._executor.device.torch_backend(torch_version)

    def resolve(
        self,
        workload: Workload,
        pins: Sequence[Candidate] = (),
        *,
        as_of: datetime | None = None,
        hold: Lock | None = None,
        extra: Sequence[str] = (),
        preferred: Mapping[str, str] | None = None,
        python: str | None = None,
        at: datetime | None = None,
    ) -> Lock:
        """Raises ``Unresolvable``. With ``hold``, the fewest of its packages move, and ``moved`` lists them.

        ``extra`` requirements must hold; ``preferred`` versions and ``python`` are kept where they fit.
        ``--as-of`` replaces the date ``as_of``, but not ``at``.
        """
        for note in workload.notes:
            if note.kind != "not-installed":
                self.note(note)
        resolver = self._resolver.preferring(preferred or {}, python)
        lock = resolver.resolve(workload, pins, as_of=as_of, hold=hold, extra=extra, at=at)
        for note in (
            workload.notes if set(workload.unmet) - {*lock.versions, *stand_ins.packages(lock.stand_ins)} else []
        ):
            self.note(note)
        return lock

    # Runs

    def each(self, work: Callable[[T], R], items: Iterable[T], most: int = 0) -> list[R]:
        """Do the work for all the items, side by side as far as the machine and ``most`` allow, and wait for it."""
        return self._scheduler.each(self._executor, work, items, most)

    def runs_at_once(self, workload: Workload, runs: int = 0) -> int:
        """For a search that can use spare cores: how many runs start together, out of ``runs`` if that is known."""
        return self._scheduler.at_once(self._executor, workload.processes, runs)

    def measure(self, trials: Sequence[Trial]) -> list[Point]:
        return self.each(self._point, trials)

    def measure_mending(self, trial: Trial, pins: Sequence[Candidate] = (), echo: bool = False) -> tuple[Trial, Point]:
        """Measure, and on a failure that another environment may cure, try those. Returns the trial that counts."""
        return measure_mending(lambda each: self._point(each, echo), self._resolver, trial, pins)

    def record(self, trial: Trial, settings: RecorderSettings, cold: bool = False) -> Recording:
        """One more run, with a recorder inside. Its figures can confirm another run's, and never replace them."""
        return self._runs.record(trial, settings, cold)

    def attach(self, name: str, data: bytes) -> None:
        """A file that the result names. Like a log, it is copied to the output folder when the result is saved."""
        self.logs[name] = cache.area("sources") / f"attached-{cache.digest(data)}"
        cache.write_atomically(self.logs[name], data)

    def key(self, trial: Trial) -> str:
        """Names what is measured. For a repro folder it is the same on every machine."""
        return self._runs.key(trial)

    def files_read(self, trial: Trial) -> list[Path]:
        """The user's files that a measured trial read."""
        return self._runs.files_read(trial)

    def whole_run(self, trial: Trial) -> WholeRun:
        """What was seen inside a measured trial that has ``whole_run``."""
        return self._runs.whole_run(trial)

    def is_cached(self, trial: Trial) -> bool:
        return self._runs.is_cached(trial)

    def prepare(self, trial: Trial) -> None:
        """Build the environment of a run that is yet to be made, so that it need not wait."""
        self._runs.prepare(trial)

    def unresolved(self, workload: Workload, label: str, error: Exception, candidate: Candidate | None = None) -> Point:
        """The point of a version whose environment cannot be made."""
        if isinstance(error, Unsuited):
            self.unsuited = self.unsuited or error
        self.say(f"{label}: unresolved: {str(error)[:200]}")
        failure = Measurement(status="unresolved", reason=str(error), disturbed=isinstance(error, TransientError))
        return point_of(failure, workload, label, candidate)

    def result(
        self, kind: Literal["run", "measure", "blame", "matrix", "fit"], loaded: Sequence[Workload] = (), **parts: Any
    ) -> Result:
        """A result with the given parts, and all that the experiment knows filled in around them."""
        names = {point.repro for point in parts.get("points", [])}
        known: dict[str, Any] = {
            "device": self.device,
            "repros": [_describe(workload) for workload in loaded if workload.name in names],
            "threshold": self.threshold,
            "notes": list(self._notes),
            "counts": replace(self._runs.counts),
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "version": __version__,
        }
        return Result(kind=kind, **(known | parts))

    def _point(self, trial: Trial, echo: bool = False) -> Point:
        try:
            return self._runs.point(trial, echo)
        except Unresolvable as error:
            return self.unresolved(trial.workload, trial.label, error, trial.candidate)

    def _upstream_of(self, trial: Trial) -> Source | None:
        """The commit that a repro's upstream script comes from: the one under test, or the installed release's tag."""
        if trial.workload.upstream is None:
            return None
        package, environment = trial.workload.upstream.package, trial.environment
        for source in environment.sources if isinstance(environment, Lock) else []:
            if source.package == package:
                return source
        version = self.requested.revisions.get(package) or environment.packages.get(package)
        if version is None:
            raise Unresolvable(f"the script comes from {package}, which is not in the environment")
        try:
            repository = self.repository(package)
            tag = repository.candidate(version) if package in self.requested.revisions else repository.tag_of(version)
        except InputError as error:
            raise Unresolvable(str(error)) from None
        return Source(package=package, repo=tag.repo or "", commit=tag.label)


def executor_here(options: Options, progress: Progress) -> Executor:
    return LocalExecutor(devices.choose(options.device, options.capacity, progress))


def _describe(workload: Workload) -> ReproInfo:
    source = None
    script = workload.script or next(iter(workload.command_scripts), None)
    if script and not workload.upstream:
        with suppress(OSError):
            source = Path(workload.folder, script).read_text(encoding="utf-8-sig", errors="replace")
    start = ["-m", workload.module] if workload.module else [Path(workload.script or "").name]
    if workload.upstream:
        start = [workload.script or ""]
    args = map(shlex.quote, [*workload.args, *workload.user_args])
    return ReproInfo(
        name=workload.name,
        description=workload.description,
        command=" ".join([workload.command or shlex.join(start), *args]),
        source=source and source[:_LONGEST_SOURCE],
        metrics=workload.metrics,
    )
