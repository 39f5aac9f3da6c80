"""Which findings bear on an environment, and how far the data reaches for it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import asdict, replace
from packaging.version import Version

from ..report.history import telling
from ..report.render.words import series, short
from ..results.check import Coverage, Effect, Known, Status
from ..results.history import Finding, History, as_version
from ..versions.packages import SUSPECTS
from .figures import Figures


class Installed:
    """``packages`` are exact versions. ``shared`` has what each scenario has in common with the user's script."""

    def __init__(self, history: History, packages: Mapping[str, str], shared: Mapping[str, list[str]]) -> None:
        self._history, self._shared = history, shared
        self._versions = {name: number for name, text in packages.items() if (number := as_version(text))}
        subjects = [(each.package, each.device) for each in history.reach]
        subjects += [(each.package, each.device) for each in history.findings]
        self._figures = {subject: Figures(history, *subject) for subject in set(subjects)}

    def rises(self) -> tuple[list[Known], list[Known]]:
        """Those that it has, and those that it may have. One that stood when the data ends still counts."""
        had, possible = [], []
        for rise, figures, version in self._findings("rise"):
            if (before := figures.up_to(rise.before)) and version <= before:
                continue
            effects = [e for e in figures.effects(rise) if not (end := figures.from_on(e.fixed)) or version < end]
            if not effects:
                continue
            doubts = {effect.scenario: self._why_maybe(rise, effect, figures, version) for effect in effects}
            if sure := [effect for effect in effects if not doubts[effect.scenario]]:
                had.append(self._rise(rise, sure, _unmeasured(sure[0], figures, version)))
            else:
                possible.append(self._rise(rise, effects, doubts[effects[0].scenario]))
        return self._in_order(had), self._in_order(possible)

    def savings(self) -> list[Known]:
        """The falls of one release are told together, the largest first."""
        releases: dict[tuple[str, ...], list[tuple[Finding, Effect, str | None]]] = {}
        for fall, figures, version in self._findings("fall"):
            if not (introduced := figures.from_on(fall.introduced)) or version >= introduced:
                continue
            measured = figures.measured(fall.scenario)
            start = max((number for number in measured if number <= version), default=None)
            size = figures.saving(fall, measured[start]) if start else None
            against = fall.before if size is None or start is None else measured[start]
            doubt = None if figures.releases.get(against) == version else f"Measured against {short(against)}."
            if (before := figures.up_to(fall.before)) and version > before:
                doubt = f"It came after {short(fall.before)}, so {version} may have it already."
            if size != 0:
                effect = Effect(scenario=fall.scenario, metric=fall.metric, bytes=size or fall.bytes)
                releases.setdefault((fall.package, fall.introduced, fall.device), []).append((fall, effect, doubt))
        found = []
        for falls in releases.values():
            falls.sort(key=lambda each: (-len(self._shared.get(each[1].scenario, [])), each[1].bytes or 0))
            fall, _, doubt = falls[0]
            way_out = [f"Upgrade to {telling.pin(fall.package, fall.introduced)}."]
            found.append(self._known(fall, [effect for _, effect, _ in falls], doubt, way_out))
        return self._in_order(found)

    def reach(self, unclear: Collection[str]) -> list[Coverage]:
        """``unclear`` are the packages that the environment names without one release."""
        covered = []
        for reach in self._history.reach:
            figures, version = self._figures[reach.package, reach.device], self._versions.get(reach.package)
            numbers = [figures.releases[label] for label in reach.versions if label in figures.releases]
            held = {pin for lines in figures.lines.values() for line in lines for pin in line.beside}
            torches = [pin.removeprefix("torch==") for pin in held if pin.startswith("torch==")]
            covered.append(
                Coverage(
                    package=reach.package,
                    installed=str(version) if version else None,
                    status="unclear" if reach.package in unclear else _status(version, numbers),
                    device=reach.device,
                    versions=reach.versions,
                    scenarios=reach.scenarios,
                    scenarios_here=sum(version in figures.measured(scenario) for scenario in figures.lines),
                    torch=sorted(torches, key=lambda text: as_version(text) or Version("0")),
                )
            )
        for name in sorted({*SUSPECTS} & {*self._versions, *unclear} - {each.package for each in covered}):
            version = self._versions.get(name)
            covered.append(Coverage(package=name, installed=str(version) if version else None, status="no data"))
        return covered

    def _findings(self, direction: str) -> Iterator[tuple[Finding, Figures, Version]]:
        for found in self._history.findings:
            if found.direction == direction and found.package in self._versions:
                yield found, self._figures[found.package, found.device], self._versions[found.package]

    def _why_maybe(self, rise: Finding, effect: Effect, figures: Figures, version: Version) -> str | None:
        introduced, fixed = figures.from_on(rise.introduced), figures.from_on(effect.fixed)
        if not introduced or version < introduced:
            return f"It came after {short(rise.before)} and by {short(rise.introduced)}; {version} may have it."
        if fixed and not any(version <= number < fixed for number in (introduced, *figures.measured(effect.scenario))):
            return f"It was gone by {short(effect.fixed or '')}, and {version} was not measured."
        if rise.state == "fixed" and not rise.fixed:
            return f"It went away when another package changed: {rise.reason or 'fixed'}."
        if rise.change.attribution not in ("alone", "package"):
            needed = {name: as_version(new or "") for name, (_, new) in rise.change.also_moved.items()}
            lacking = [
                f"{name} {new}" for name, new in needed.items() if new and self._versions.get(name, Version("0")) < new
            ]
            if lacking:
                return f"It was seen with {series(lacking, 3)}, which this environment does not state."
        return None

    def _rise(self, rise: Finding, effects: Sequence[Effect], doubt: str | None) -> Known:
        return self._known(rise, effects, doubt, telling.way_out(rise, effects[0].fixed))

    def _known(self, found: Finding, effects: Sequence[Effect], doubt: str | None, way_out: list[str]) -> Known:
        first, *others = effects
        own = replace(found, scenario=first.scenario, metric=first.metric, bytes=first.bytes or found.bytes)
        own.fixed, own.also_in = first.fixed, [effect.scenario for effect in others]
        if first.scenario != found.scenario:  # Only the finding's own scenario was run again.
            own.certainty = "seen once"
        return Known(
            **asdict(own),
            installed=str(self._versions[found.package]),
            effects=list(effects),
            doubt=doubt,
            matches=max((self._shared.get(effect.scenario, []) for effect in effects), key=len),
            way_out=way_out,
        )

    @staticmethod
    def _in_order(found: list[Known]) -> list[Known]:
        return sorted(found, key=lambda each: (-len(each.matches), not each.change.lower_bound, -abs(each.bytes)))


def _unmeasured(effect: Effect, figures: Figures, version: Version) -> str | None:
    measured = figures.measured(effect.scenario)
    if version in measured or not (older := [number for number in measured if number < version]):
        return None
    return f"It stood in {max(older)}; this scenario was not measured on {version}."


def _status(version: Version | None, measured: Sequence[Version]) -> Status:
    if version is None:
        return "not installed"
    if version in measured:
        return "measured"
    if version < min(measured, default=version):
        return "older"
    return "newer" if version > max(measured, default=version) else "gap"
