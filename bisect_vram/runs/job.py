"""One run, as a value that can be named, cached and sent to another machine."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import Struct

from ..envs.lock import Environment, Lock, Source
from ..workloads.workload import Workload

RECORDER = Path(__file__).parents[1] / "guest" / "recorder"


class Recorder(Struct, frozen=True):
    """A guest package started beside the probe, in a run whose figures are not used."""

    startup: str
    settings: dict[str, Any] = {}


class Job(Struct, kw_only=True, frozen=True):
    workload: Workload
    lock: Lock | None  # what to build, unless there is an ``environment`` already
    environment: Environment | None = None
    title: str = ""
    upstream: Source | None = None  # the commit that an upstream script comes from
    variables: dict[str, str] = {}  # the user's variables that steer torch and its libraries
    cards: int = 1
    repeat: int = 1
    hollow_hub: bool = False
    recorder: Recorder | None = None
    sample: int = 0
    timeout: float = 1800.0
    may_fork: bool = False  # one of many like it, so torch may be imported ahead
    echo: bool = False  # pass the script's output through
