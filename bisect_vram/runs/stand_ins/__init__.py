"""Runs a job whose models or data are not here. A stand-in is seen at the real one's path, by that run alone."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ...envs.lock import Environment
from ...guest.protocol import ASKED_FILE, MISSING_FILE
from ...results.result import HubCommit, Measurement, StandIn
from ...support.progress import Progress
from ...workloads import fixtures
from ...workloads.stand_ins import CannotStandIn
from ...workloads.workload import fill
from ..inputs import hub_commits
from ..job import Job
from . import missing

if TYPE_CHECKING:
    from ..launch import Launch


class StandIns:
    """Those of one job, which may turn out to need more."""

    def __init__(self, job: Job, environment: Environment, progress: Progress) -> None:
        self._job, self._environment, self._progress = job, environment, progress
        self._wanted = dict(job.workload.stand_ins)
        for name, commit in job.hub_commits.items():  # Earlier runs of this command have found these missing.
            lacked = missing.Input(name.removeprefix("datasets/"), name.startswith("datasets/"))
            if commit == hub_commits.STOOD_IN and (certain := missing.certain_shape(job, lacked)):
                self._wanted.setdefault(lacked.name, certain)
        self._placed: dict[str, tuple[StandIn, Path]] = {}
        self._commits: dict[str, list[HubCommit]] = {}
        self.lacked: missing.Input | None = None  # what the last run failed for want of

    def place(self, launch: Launch) -> None:
        """Raises ``CannotStandIn``."""
        self._placed.clear()
        for name, wanted in self._wanted.items():
            path = launch.cwd / os.path.expanduser(fill(name, launch.places))
            is_there = os.path.exists(path) and os.path.abspath(path) != wanted.source
            if wanted.assumed and (is_there or not self._job.virtual):
                continue
            if not launch.isolation.protection.library:
                raise CannotStandIn(f"A stand-in for {name} needs a C compiler, to show it to the run alone.")
            told = StandIn(name=name, source=wanted.source, assumed=wanted.assumed)
            if wanted.data:
                copy = launch.scratch / "data" / str(len(self._placed))
                fixtures.materialize(wanted.data, copy, self._progress)
                options = wanted.data.options
                size = f"{options['rows']:,} rows of {options['length']:,} tokens" if "rows" in options else ""
                told, launch.stand_ins[name] = replace(told, kind="data", size=size), ""
                target = copy / f"train{options['suffix']}" if options.get("suffix") else copy
            else:
                from . import building  # Most runs need none.

                model = building.model(name, wanted.source, self._job, self._environment, self._progress)
                told = replace(told, build=model.build, size=_count(model.parameters))
                launch.stand_ins[name], self._commits[name] = os.path.realpath(model.path), model.hub_commits
                (target := launch.scratch / "model").symlink_to(model.path)
            launch.isolation.show(target, path)
            self._placed[name] = told, path

    def report(self, measurement: Measurement, launch: Launch, entries: Sequence[tuple[str, str]]) -> None:
        """List those that the run asked for. ``entries`` are its journal's."""
        asked = _lines(launch.out / ASKED_FILE)
        self.lacked = missing.input_of(measurement, _lines(launch.out / MISSING_FILE))
        read = {os.path.normpath(name) + "/" for _, name in entries} if self._placed else set()
        for name, (told, path) in self._placed.items():
            place = os.path.normpath(path) + "/"
            # Native code opens such a file, and the journal leaves out our own folders.
            unseen = path.is_relative_to(launch.scratch) and path.suffix == ".safetensors"
            if name in asked or unseen or any(each.startswith(place) for each in read):
                measurement.stand_ins.append(told)
                measurement.hub_commits += self._commits.get(name, [])

    def found_more(self, measurement: Measurement) -> bool:
        """Whether the run lacked something of a certain shape, which it will now get. Else say what it lacked."""
        lacked = self.lacked if self.lacked and self.lacked.name not in self._placed else None
        if lacked and lacked.name not in self._wanted and (certain := missing.certain_shape(self._job, lacked)):
            self._wanted[lacked.name] = certain
            self._progress.say(f"{lacked.name} cannot be had, so the run starts again with {certain.source} for it.")
            return True
        if measurement.status == "failed":
            missing.name_the_flag(measurement, lacked)
        return False


def _lines(file: Path) -> list[Any]:
    with suppress(OSError, ValueError):
        return list(map(json.loads, file.read_bytes().splitlines()))
    return []


def _count(parameters: int) -> str:
    scale, letter = next((pair for pair in ((1e9, "B"), (1e6, "M")) if parameters >= pair[0]), (1e3, "K"))
    return f"{parameters / scale:.3g}{letter} parameters" if parameters else ""
