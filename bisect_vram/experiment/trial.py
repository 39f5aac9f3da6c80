"""What is to be measured: a repro in an environment."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict

from ..envs.lock import Environment, Lock
from ..guest.protocol import RecorderSettings, WholeRunSettings
from ..results.metrics import LEFT_BEHIND
from ..results.result import Measurement, Point
from ..versions.candidate import Candidate
from ..workloads.workload import Workload


class Trial(Struct, frozen=True):
    """Another ``sample`` number is another run of the same thing, cached apart."""

    workload: Workload
    environment: Lock | Environment  # one to build, or the user's own
    label: str
    candidate: Candidate | None = None
    sample: int = 0
    checks_timing: bool = False  # a repeat that looks only for the effects of timing, which a fork has too
    control: bool = False  # it only tells packages' effects apart, and is no version under test
    alone: bool = False  # no other run will share its imports, so forking it would save nothing
    recorded: RecorderSettings | None = None  # its one run is recorded too, so that explaining it takes no other
    whole_run: WholeRunSettings | None = None  # it is asked whether the whole run fits

    @property
    def lock(self) -> Lock:
        """For callers that resolved the environment themselves."""
        assert isinstance(self.environment, Lock)
        return self.environment

    @property
    def under_test(self) -> str:
        return self.candidate.package if self.candidate else ""

    @property
    def title(self) -> str:
        name = self.candidate.shown(self.label) if self.candidate else self.label
        if self.workload.project and name != self.workload.name:
            name = f"{self.workload.name}, {name}"
        return name + (" (cross-check)" if self.control else " (again)" if self.sample else "")


def recorder_settings(workload: Workload, metrics: Sequence[str] = ()) -> RecorderSettings:
    """Peaks are always recorded, so they stay out of the settings, and a boundary's metrics share their recordings."""
    wanted = {"residual" if metric == "growth" else metric for metric in (*metrics, *workload.metrics)}
    return RecorderSettings(metrics=sorted(metric for metric in wanted if "@" in metric or metric in LEFT_BEHIND))


def own_cause_settings(workload: Workload) -> RecorderSettings:
    """For a run that is to be explained by itself, with no other to compare it with."""
    return {**recorder_settings(workload, LEFT_BEHIND), "holders": True}


def point_of(measurement: Measurement, workload: Workload, label: str, candidate: Candidate | None) -> Point:
    point = Point(**asdict(measurement), repro=workload.name, label=label)
    if candidate:
        point.package, point.yanked, point.commit = candidate.package, candidate.yanked, candidate.commit
        point.date = candidate.date.date().isoformat() if candidate.date else None
    return point
