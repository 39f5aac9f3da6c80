"""A regression planted between two local wheels, which a card must find, explain, and run out of memory on."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ...envs.build import existing
from ...envs.lock import Environment
from ...experiment.experiment import Experiment
from ...experiment.repros import load_repro
from ...experiment.trial import Trial
from ...investigate.cause import find_causes_of
from ...investigate.confirm import Runs, confirm
from ...results.options import Options
from ...support import cache, uv
from ...support.progress import Progress
from ...support.sizes import MIB, format_size

NAMES = ("bisection", "capacity")
_PACKAGE = "planted_regression"
_KEPT = {"1.0": 64 * MIB, "1.1": 256 * MIB}
_CAPACITY = 192 * MIB
_MODULE = """\
import torch

kept = []


def work():
    for _ in range({blocks}):
        kept.append(torch.ones(64 << 20, dtype=torch.uint8, device="cuda"))
"""


def run_checks(names: list[str], base: Environment, options: Options, progress: Progress) -> dict[str, str]:
    """For each check, "ok" or what went wrong. A bisection includes the check of a recording."""
    outcomes: dict[str, str] = {}
    with _trials(base, options) as (good, bad):
        if "bisection" in names:
            outcomes |= _bisect(Experiment(options, progress), good, bad)
        if "capacity" in names:
            outcomes["capacity"] = _cap(Experiment(replace(options, capacity=_CAPACITY), progress), bad)
    return outcomes


def _bisect(experiment: Experiment, good: Trial, bad: Trial) -> dict[str, str]:
    planted = _KEPT[bad.label] - _KEPT[good.label]
    verdict = confirm(experiment, Runs(good), Runs(bad), ["residual"])
    if not verdict.steps:
        failed = f"the verdict is {verdict.outcome}" + (f": {verdict.reason}" if verdict.reason else "")
        return {"bisection": failed, "recording": "there was no change to record"}
    change = verdict.steps[0].change(bad.workload.name, _PACKAGE, list(_KEPT))
    find_causes_of(experiment, [(change, good, bad)])
    found, cause = change.after_bytes - change.before_bytes, change.cause
    held = cause and any("kept" in holder.name and holder.bytes == _KEPT[bad.label] for holder in cause.holders)
    return {
        "bisection": "ok" if found == planted else f"it found {format_size(found)}, not {format_size(planted)}",
        "recording": "ok" if held else f"it missed the list that holds the memory: {cause and cause.summary}",
    }


def _cap(experiment: Experiment, bad: Trial) -> str:
    [point] = experiment.measure([bad])
    if point.status != "oom":
        return f"the run was {point.status}, and should have run out of memory" + f": {point.reason}" * bool(
            point.reason
        )
    reserved = point.metrics.get("reserved", 0)
    return "ok" if 0 < reserved <= _CAPACITY else f"{format_size(reserved)} was reserved of {format_size(_CAPACITY)}"


@contextmanager
def _trials(base: Environment, options: Options) -> Iterator[list[Trial]]:
    with tempfile.TemporaryDirectory(prefix="doctor-", dir=cache.area("scratch")) as name:
        script = Path(name, "script", "planted.py")
        script.parent.mkdir()
        script.write_text(f"import {_PACKAGE}\n\n{_PACKAGE}.work()\n")
        workload = load_repro(str(script), options)
        yield [Trial(workload, _install(version, base, Path(name, version)), version, alone=True) for version in _KEPT]


def _install(version: str, base: Environment, folder: Path) -> Environment:
    """An environment with that version's wheel, which takes everything else from ``base`` and changes nothing there."""
    uv.run("venv", "--offline", "--no-project", f"--python={base.executable}", folder)
    wheel, info = folder / f"{_PACKAGE}-{version}-py3-none-any.whl", f"{_PACKAGE}-{version}.dist-info"
    links = "".join(f"import site; site.addsitedir({str(path)!a})\n" for path in base.site_packages)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{_PACKAGE}.py", _MODULE.format(blocks=_KEPT[version] // (64 * MIB)))
        archive.writestr(f"{_PACKAGE}.pth", links)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "".join(f"{name},,\n" for name in [*archive.namelist(), f"{info}/RECORD"]))
    uv.run("pip", "install", "--offline", "--no-index", "--link-mode=copy", f"--python={folder}", wheel)
    return existing(folder)
