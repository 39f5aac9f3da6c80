"""One run, as a value that can be named, cached and sent to another machine."""

from __future__ import annotations

from typing import cast

from msgspec import Struct

from ..envs import stand_ins
from ..envs.lock import Environment, Lock, Source
from ..guest.protocol import Guest, RecorderSettings, WholeRunSettings
from ..workloads.workload import Workload


class Job(Struct, kw_only=True, frozen=True):
    workload: Workload
    lock: Lock | None  # what to build, unless there is an ``environment`` already
    environment: Environment | None = None
    title: str = ""
    upstream: Source | None = None  # the commit that an upstream script comes from
    variables: dict[str, str] = {}  # the user's variables that steer torch and its libraries
    cards: int = 1
    repeat: int = 1
    virtual: bool = False  # its values are made up, so nothing that it makes may be uploaded
    hollow_hub: bool = False
    hub_commits: dict[str, str] = {}  # what the Hub's branches are to stand for, by ``HubCommit.name``
    cloud_credentials: bool = False  # it may use the user's, for S3 and GCS
    value_layer: bool = True  # on the virtual GPU, supply the values that kernels would have computed
    recorder: Guest | None = None  # for a run that explains
    whole_run: WholeRunSettings | None = None
    sample: int = 0
    timeout: float = 1800.0
    patient: bool = False  # the time limit starts again at each step
    may_fork: bool = False  # one of many like it, so torch may be imported ahead
    under_test: str = ""  # the package in which those others differ from it
    cold: bool = False  # the user has turned forking off
    writable: list[str] = []  # absolute paths where its writes last, so it is never cached
    out: str = ""  # our output folder, whose appearing is no change to what the script lists
    echo: bool = False  # pass the script's output through

    @property
    def traced(self) -> list[str] | None:
        """In a run that records only which lines are reached, the parts of site-packages that it follows."""
        return cast(RecorderSettings, self.recorder.settings).get("lines_of") if self.recorder else None

    @property
    def stand_ins(self) -> list[str]:
        """The packages that the run asks for, and for which the virtual GPU has stand-ins."""
        return self.lock.stand_ins if self.lock else stand_ins.wanted(self.workload.requirements, self.workload.unmet)
