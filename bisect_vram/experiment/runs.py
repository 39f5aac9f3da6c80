"""The table of a command's runs. A trial is run once, however many searches ask for it, or taken from the cache."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..envs.lock import Environment, Lock, Source
from ..guest.protocol import Guest, RecorderSettings, WholeRunSettings
from ..results.options import Options
from ..results.result import Counts, Measurement, Point
from ..runs import variables, whole_run
from ..runs.executor import Executor
from ..runs.inputs import hub_commits, store
from ..runs.job import Job
from ..runs.local import environment_of, tree_of
from ..support.errors import Unresolvable
from ..support.progress import Progress
from ..support.sizes import format_size
from ..workloads.scenarios import outcomes
from .scheduler import Scheduler
from .trial import Trial, point_of


class Recording(Struct, frozen=True):
    folder: Path  # what the recorder wrote
    measurement: Measurement
    job: Job
    progress: Progress

    @property
    def environment(self) -> Environment:
        return environment_of(self.job, self.progress)

    @property
    def tree(self) -> Path | None:
        return tree_of(self.job)


class RunTable:
    def __init__(
        self,
        options: Options,
        executor: Executor,
        scheduler: Scheduler,
        progress: Progress,
        upstream_of: Callable[[Trial], Source | None],
    ) -> None:
        self._scheduler = scheduler
        self._options, self._executor, self._progress, self._upstream_of = options, executor, progress, upstream_of
        self.counts = Counts()
        self.logs: dict[str, Path] = {}  # by ``Point.log``: where that log is in the cache
        self._done: dict[str, tuple[Measurement, Path]] = {}
        self._counting = threading.Lock()
        self._running: dict[str, threading.Lock] = {}

    def point(self, trial: Trial, echo: bool = False) -> Point:
        """With ``echo``, the script's output is passed through. Raises ``Unresolvable``."""
        job = replace(self._job(trial), echo=echo)
        measurement, folder = self._obtain(job, "controls" if trial.control else "measurements")
        point = point_of(measurement, trial.workload, trial.label, trial.candidate)
        point.python, point.packages = trial.environment.python, trial.environment.versions
        if job.lock:
            point.moved, point.notes = job.lock.moved, [*job.lock.notes, *point.notes]
            point.tags = {source.commit: source.tag for source in job.lock.sources if source.tag}
        if (folder / "log.txt").exists():
            name = re.sub(r"[^\w.-]+", "_", f"{trial.workload.name[-40:]}-{trial.label[:40]}", flags=re.ASCII)
            point.log = f"logs/{name.lstrip('._-')}-{folder.name[:6]}.log"
            self.logs[point.log] = folder / "log.txt"
        return point

    def record(self, trial: Trial, settings: RecorderSettings, cold: bool) -> Recording:
        recorder, trial = Guest("recorder", settings), replace(trial, whole_run=None)
        job = replace(self._job(trial), recorder=recorder, sample=0, timeout=2 * self._options.timeout)
        # A recording is cold, so that it can serve as a repeat. But a trace gives no figure, and scenarios are many.
        never_a_repeat = "lines_of" in settings or bool(trial.workload.shared_imports)
        job = replace(job, may_fork=job.may_fork and never_a_repeat and not cold)
        measurement, folder = self._obtain(job, "recordings")
        return Recording(folder / "recording", measurement, job, self._progress)

    def key(self, trial: Trial) -> str:
        return store.key_of(self._job(trial), self._executor.device.fingerprint)

    def files_read(self, trial: Trial) -> list[Path]:
        done = self._done.get(self.key(trial))
        return store.files_read(done[1]) if done else []

    def whole_run(self, trial: Trial) -> whole_run.WholeRun:
        done = self._done.get(self.key(trial))
        return whole_run.kept_in(done[1]) if done else whole_run.WholeRun()

    def is_cached(self, trial: Trial) -> bool:
        return not (self._options.fresh or self._options.writable) and store.holds(self.key(trial))

    def prepare(self, trial: Trial) -> None:
        with suppress(Unresolvable):
            if not self.is_cached(trial):
                for step in self._executor.preparations(self._job(trial), self._progress):
                    step()

    def _job(self, trial: Trial) -> Job:
        environment, options = trial.environment, self._options
        virtual = self._executor.device.info.kind == "virtual"
        cold = virtual and bool(os.environ.get("BISECT_VRAM_COLD"))
        whole = trial.whole_run or (WholeRunSettings(leave_out=False, settings=[]) if options.every_step else None)
        if whole and (options.every_step or options.writable or not virtual):  # Real work is never left out.
            whole = {**whole, "leave_out": False}
        return Job(
            workload=trial.workload,
            lock=environment if isinstance(environment, Lock) else None,
            environment=None if isinstance(environment, Lock) else environment,
            title=trial.title,
            upstream=self._upstream_of(trial),
            variables=variables.steering(virtual=virtual),
            cards=options.cards,
            repeat=trial.workload.repeat,
            virtual=virtual,
            hollow_hub=virtual and "hub" not in options.real_weights,
            hub_commits=options.hub_commits,
            cloud_credentials=options.cloud_credentials,
            value_layer=virtual and os.environ.get("BISECT_VRAM_VALUES") != "off",
            sample=trial.sample,
            timeout=options.timeout,
            whole_run=whole,
            patient=bool(whole) and not options.sets("timeout"),
            writable=[os.path.abspath(os.path.expanduser(path)) for path in options.writable],
            out=os.path.realpath(options.out) if options.out else "",
            may_fork=virtual and not cold and _may_fork(trial),
            under_test=trial.under_test,
            cold=cold,
            recorder=Guest("recorder", trial.recorded) if trial.recorded else None,
        )

    def _obtain(self, job: Job, counter: str) -> tuple[Measurement, Path]:
        key, progress = store.key_of(job, self._executor.device.fingerprint), self._progress
        with self._running.setdefault(key, threading.Lock()):
            if key not in self._done:
                measurement, folder, cached = store.obtain(key, job, partial(self._execute, job), self._options.fresh)
                if job.workload.project:
                    measurement = outcomes.interpreted(measurement, job.workload.project)
                with self._counting:
                    self._done[key] = measurement, folder
                    setattr(self.counts, counter, getattr(self.counts, counter) + 1)
                    self.counts.cached += cached
                for name in ("stdout", "stderr") if cached and job.echo else ():
                    with suppress(OSError):
                        progress.output((folder / f"{name}.txt").read_text(encoding="utf-8"), name == "stderr")
                if counter != "recordings":
                    progress.say(f"{job.title}: {self._summary(job, measurement)}{' (cached)' if cached else ''}")
        return self._done[key]

    def _execute(self, job: Job, folder: Path) -> Measurement:
        return hub_commits.held(
            job, folder, lambda job: self._scheduler.run(self._executor, job, folder, self._progress)
        )

    def _summary(self, job: Job, measurement: Measurement) -> str:
        if measurement.status != "ok":
            return f"{measurement.status}: {(measurement.reason or '')[:200]}"
        shown = [metric for metric in job.workload.metrics if metric in measurement.metrics] or ["peak"]
        figures = ", ".join(f"{metric} {format_size(measurement.metrics[metric])}" for metric in shown)
        return f"{figures} on {self._executor.device.info}"


def _may_fork(trial: Trial) -> bool:
    """The first repeat is always cold, so every confirmed change has been seen without the shortcut."""
    plain = trial.workload.launcher == "python" and trial.workload.processes == 1 and not trial.workload.command
    shares_torch = trial.under_test != "torch" and "torch" in trial.environment.packages
    return plain and shares_torch and not trial.alone and (trial.sample == 0 or trial.checks_timing)
