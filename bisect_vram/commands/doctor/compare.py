"""The same workloads on a physical card and on its virtual twin."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...devices.virtual.cards import CARDS
from ...envs.build import build
from ...envs.lock import Environment, Lock
from ...experiment.experiment import Experiment
from ...experiment.repros import load_repro
from ...experiment.trial import Trial
from ...results.options import Options
from ...results.result import DeviceInfo, Point
from ...support import cache
from ...support.errors import Error, InputError
from ...support.progress import Progress
from . import planted
from .figures import CardFigures, Measured

_WORKLOADS = Path(__file__).parent / "workloads"
_METRICS = re.compile(r"peak|reserved|allocated@step|peak@(?!step$).+")


class Agreement(Struct, frozen=True):
    workload: str
    metric: str
    physical: int
    virtual: int
    error: float  # a fraction of the physical figure


class Comparison(Struct, kw_only=True):
    physical: DeviceInfo
    virtual: DeviceInfo | None = None  # absent where the virtual GPU cannot be that card
    torch: str = ""
    figures: list[Agreement] = []
    checks: dict[str, str] = {}
    failures: list[str] = []
    saved: str | None = None  # the file of the card's figures


def workload_names() -> list[str]:
    return sorted(path.stem for path in _WORKLOADS.glob("*.py"))


def measure_card(
    names: Sequence[str], environment: Environment | None, options: Options, progress: Progress
) -> tuple[CardFigures, Environment | Lock, list[str]]:
    """The card's figures, the environment that gave them (the user's, or one resolved for the card), and failures."""
    known = [*workload_names(), *planted.NAMES]
    for name in set(names) - set(known):
        raise InputError(f"There is no workload {name!r}.", f"Choose from {', '.join(known)}.")
    names = names or known
    experiment = Experiment(options, progress)
    used = environment or experiment.resolve(load_repro(str(_WORKLOADS / "context.py"), options))
    # NVML does not count multiprocessors, so the first workload does.
    points = {"context": measure_workload(experiment, "context", used)}
    log = experiment.logs.get(points["context"].log or "")
    if not (count := re.search(r"multiprocessors: (\d+)", log.read_text(errors="replace") if log else "")):
        raise Error(
            f"torch cannot use the {experiment.device}: {points['context'].reason}", "See `bisect-vram doctor`."
        )
    points |= {
        name: measure_workload(experiment, name, used) for name in workload_names() if name in set(names) - {"context"}
    }
    figures = CardFigures(
        card=experiment.device,
        multiprocessors=int(count[1]),
        torch=used.packages.get("torch", ""),
        workloads={
            name: Measured(_digest(name), _figures(name, point))
            for name, point in points.items()
            if point.status == "ok"
        },
    )
    if checks := [name for name in planted.NAMES if name in names]:
        built = build(used, progress) if isinstance(used, Lock) else used
        figures.checks = planted.run_checks(checks, built, options, progress)
    figures.failures = [_failure(experiment, point) for point in points.values() if point.status != "ok"]
    failed_checks = [f"{name}: {said}" for name, said in figures.checks.items() if said != "ok"]
    return figures, used, figures.failures + failed_checks


def compare(
    card: CardFigures, environment: Environment | Lock | None, options: Options, progress: Progress
) -> Comparison:
    """Runs the card's workloads on its twin. Without an environment, one is resolved with the card's torch."""
    comparison = Comparison(physical=card.card, torch=card.torch, checks=card.checks)
    options = replace(options, device=f"virtual:{twin_of(card)}", capacity=card.card.capacity or None)
    try:
        twin = Experiment(
            replace(options, with_=[f"torch=={card.torch.partition('+')[0]}"] * (not environment)), progress
        )
    except Error as error:
        comparison.failures.append(str(error))
        return comparison
    comparison.virtual = twin.device
    for name, measured in card.workloads.items():
        if name not in workload_names() or measured.script != _digest(name):
            comparison.failures.append(f"{name} is no longer the workload that the card ran")
            continue
        environment = environment or twin.resolve(load_repro(str(_WORKLOADS / f"{name}.py"), options))
        point = measure_workload(twin, name, environment)
        if point.status != "ok":
            comparison.failures.append(_failure(twin, point))
            continue
        ours = _figures(name, point)
        comparison.figures += [
            Agreement(name, metric, real, ours.get(metric, 0), ours.get(metric, 0) / real - 1)
            for metric, real in measured.figures.items()
        ]
    return comparison


def twin_of(card: CardFigures) -> str:
    """A card of the same name may be another model, or a MIG instance, so its multiprocessors must agree too."""
    real = (card.card.name, card.multiprocessors)
    named = (name for name, profile in CARDS.items() if (profile.title, profile.processors) == real)
    return next(named, f"sm_{card.card.capability.replace('.', '')}x{card.multiprocessors}")


def measure_workload(experiment: Experiment, name: str, environment: Environment | Lock) -> Point:
    workload = load_repro(str(_WORKLOADS / f"{name}.py"), experiment.options)
    return experiment.measure([Trial(workload, environment, name, alone=True)])[0]


def _digest(name: str) -> str:
    return cache.digest((_WORKLOADS / f"{name}.py").read_text(encoding="utf-8"))


def _figures(name: str, point: Point) -> dict[str, int]:
    if name == "context":  # The others may end before NVML has seen them at their largest.
        figures = {"context": point.metrics.get("process", 0) - point.metrics.get("reserved", 0)}
    else:
        figures = {metric: size for metric, size in point.metrics.items() if _METRICS.fullmatch(metric)}
    return {metric: size for metric, size in figures.items() if size > 0}


def _failure(experiment: Experiment, point: Point) -> str:
    return f"{point.label} on the {experiment.device}: {point.reason or point.status}"
