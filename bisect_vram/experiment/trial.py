"""What is to be measured: a repro in an environment."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import asdict

from ..envs.lock import Environment, Lock
from ..results.labels import short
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
    control: bool = False  # it only tells packages' effects apart, and is no version under test
    alone: bool = False  # no other run will share its imports, so forking it would save nothing

    @property
    def lock(self) -> Lock:
        """For callers that resolved the environment themselves."""
        assert isinstance(self.environment, Lock)
        return self.environment

    @property
    def title(self) -> str:
        name = f"{self.candidate.package} {short(self.label)}" if self.candidate else self.label
        if self.workload.project and name != self.workload.name:
            name = f"{self.workload.name}, {name}"
        return name + (" (control)" if self.control else " (again)" if self.sample else "")


def point_of(measurement: Measurement, workload: Workload, label: str, candidate: Candidate | None) -> Point:
    point = Point(**asdict(measurement), repro=workload.name, label=label)
    if candidate:
        point.package, point.yanked, point.commit = candidate.package, candidate.yanked, candidate.commit
        point.date = candidate.date.date().isoformat() if candidate.date else None
    return point
