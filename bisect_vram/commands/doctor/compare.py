"""The same workloads on a physical card and on its virtual twin."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...devices.virtual.cards import CARDS
from ...envs.lock import Environment
from ...results.options import Options
from ...results.result import DeviceInfo, Point
from ...session.repros import load_repro
from ...session.session import Session
from ...session.trial import Trial
from ...support.errors import InputError
from ...support.progress import Progress

_WORKLOADS = Path(__file__).parent / "workloads"
_METRICS = ("peak", "reserved", "allocated@step")


class Agreement(Struct, frozen=True):
    workload: str
    metric: str
    physical: int
    virtual: int
    error: float  # a fraction of the physical figure


class Comparison(Struct, kw_only=True):
    physical: DeviceInfo
    virtual: DeviceInfo
    torch: str = ""
    figures: list[Agreement] = []
    failures: list[str] = []


def workload_names() -> list[str]:
    return sorted(path.stem for path in _WORKLOADS.glob("*.py"))


def compare(names: Sequence[str], environment: Environment | None, options: Options, progress: Progress) -> Comparison:
    """Both devices run one environment: the user's, or one resolved for the card."""
    for name in set(names) - set(workload_names()):
        raise InputError(f"There is no workload {name!r}.", f"Choose from {', '.join(workload_names())}.")
    card = Session(options, progress)
    info = card.device
    twin = Session(replace(options, device=f"virtual:{_twin_of(info)}", capacity=info.capacity or None), progress)
    comparison = Comparison(physical=info, virtual=twin.device)
    lock = None
    for name in names or workload_names():
        workload = load_repro(str(_WORKLOADS / f"{name}.py"), options)
        lock = environment or lock or card.resolve(workload)
        comparison.torch = lock.packages.get("torch", "")
        points = {session.device: session.measure([Trial(workload, lock, name)])[0] for session in (card, twin)}
        failures = [f"{name} on the {on}: {point.reason}" for on, point in points.items() if point.status != "ok"]
        comparison.failures += failures
        comparison.figures += [] if failures else _figures(name, *points.values())
    return comparison


def _twin_of(card: DeviceInfo) -> str:
    named = (name for name, profile in CARDS.items() if profile.title == card.name)
    return next(named, f"sm_{card.capability.replace('.', '')}")


def _figures(name: str, physical: Point, virtual: Point) -> list[Agreement]:
    pairs = {metric: (physical.metrics.get(metric), virtual.metrics.get(metric, 0)) for metric in _METRICS}
    return [Agreement(name, metric, real, ours, (ours - real) / real) for metric, (real, ours) in pairs.items() if real]
