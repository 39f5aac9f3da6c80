"""A cell uses more than the one it follows: is that true, and which package and release did it?"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...envs.lock import Lock, Source
from ...envs.resolve import differences
from ...envs.stack import DATING, moves_with_torch
from ...investigate import Findings, bisect
from ...investigate.range_runs import folded, reading_of
from ...results.matrix import Pick, Reference
from ...results.result import Change, Note, Point
from ...search import MAX_RUNS, Comparison, Reading, compare
from ...search.minimise import minimise
from ...session.session import Trial
from ...support.errors import Error, Unresolvable
from ...versions.git import Repository
from .plan import Bench

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
#: What a bisection finds explains a rise if it comes to this much of it.
_SHARE_THAT_EXPLAINS = 0.5


@dataclass
class Inquiry:
    bench: Bench
    earlier: Reference
    picks: Mapping[str, Pick]
    trial: Trial
    point: Point
    #: Each regression found, with the search that it came from.
    found: list[tuple[Change, Findings]] = field(default_factory=list)

    def __post_init__(self) -> None:
        assert isinstance(self.trial.lock, Lock)
        self.lab, self.new = self.bench.lab, self.trial.lock
        self.old = self._rebuilt()
        self.moves = differences(self.old, self.new)
        self.before: list[Point] = []
        self.after = [self.point]

    def run(self, metrics: Sequence[str]) -> list[tuple[Change, Findings]]:
        metrics = [metric for metric in metrics if self._holds(metric)]
        for package in self.picks:
            if package in self.moves and (open_ := self._unexplained(metrics)):
                self._bisect(package, self.new, open_)
        for metric in metrics:
            if self._unexplained([metric]):
                self._blame(metric)
        return self.found

    def _rebuilt(self) -> Lock:
        """The earlier cell's environment, from its list of packages."""
        listed, repos = self.earlier.packages, self.bench.catalog.repos
        commits = {package: version for package, version in listed.items() if _HASH.fullmatch(version)}
        torch = listed.get("torch")
        return Lock(
            python=self.earlier.python,
            packages={package: version for package, version in listed.items() if package not in commits},
            sources=[
                Source(package=package, repo=Repository.open(package, repos.get(package)).store.place, commit=commit)
                for package, commit in commits.items()
            ],
            torch_backend=self.new.torch_backend if torch == self.new.packages.get("torch") else self._backend(torch),
            interpreter=self.new.interpreter if self.earlier.python == self.new.python else None,
        )

    def _backend(self, torch: str | None) -> str | None:
        try:
            return self.lab.device.torch_backend(torch) if torch and "://" not in torch else None
        except Unresolvable:
            return None

    def _readings(self) -> tuple[Reading, Reading]:
        """The earlier side's figures are tonight's where its environment still runs, and else the baseline's."""
        before = reading_of(self.before)
        if not before.ran:
            before = Reading("oom" if self.earlier.state == "oom" else "ok", (self.earlier.metrics,))
        return before, reading_of(self.after)

    def _holds(self, metric: str) -> bool:
        """Run both environments tonight, since the repro or this tool may be what changed."""
        where = f"{self.bench.grid.repro} with {self.trial.label} uses more {metric} than before, but"
        if self.old.key == self.new.key:
            self.lab.note(Note("no-regression", f"{where} no package differs: the repro or its settings changed."))
            return False
        answer: Comparison = "noisy"
        for runs in range(2, MAX_RUNS + 1):
            earlier = Trial(self.trial.workload, self.old, "the earlier environment")
            for points, trial in ((self.before, earlier), (self.after, self.trial)):
                points += self.lab.measure([replace(trial, sample=sample) for sample in range(len(points), runs)])
            answer = compare(*self._readings(), metric, self.lab.options.threshold)
            if answer != "noisy":
                break
        if answer == "noisy":
            self.lab.note(Note("inconclusive", f"{where} its runs differ too much from each other to tell."))
        elif answer != "regression":
            self.lab.note(Note("no-regression", f"{where} not when both environments are run again."))
        return answer == "regression"

    def _unexplained(self, metrics: Sequence[str]) -> list[str]:
        before, after = self._readings()

        def explained(metric: str) -> bool:
            changes = [change for change, _ in self.found if change.metric == metric]
            if after.status == "oom":
                return any(change.lower_bound for change in changes)
            rise = sum(change.after_bytes - change.before_bytes for change in changes)
            return rise >= _SHARE_THAT_EXPLAINS * (after.value(metric) - before.value(metric))

        return [metric for metric in metrics if not explained(metric)]

    def _bisect(self, package: str, hold: Lock, metrics: Sequence[str]) -> bool:
        old, new = self.moves[package]
        if old is None or new is None:
            return False
        upstream = self.trial.workload.upstream
        paths = upstream.paths if upstream and upstream.package == package else []
        held = {name: pick for name, pick in self.picks.items() if hold.versions.get(name) == pick.label}
        pins = self.bench.pins({name: pick for name, pick in held.items() if name != package})
        try:
            candidates = self.bench.catalog.between(package, old, new, paths)
            findings = bisect(self.lab, self.trial.workload, candidates, metrics, hold=hold, pins=pins)
        except Error as error:  # The regression is real, and must be reported even so.
            self.lab.note(Note("not-bisected", f"{package} {old}..{new} could not be bisected: {error}"))
            return False
        regressions = [change for change in findings.changes if change.direction == "regression"]
        self.found += [(change, findings) for change in regressions]
        return any(change.metric in metrics for change in regressions)

    def _mixed(self, packages: frozenset[str]) -> Lock:
        """The earlier environment with some of tonight's versions. What only tonight's has comes along."""

        def side(name: str) -> Lock:
            follows = "torch" if moves_with_torch(name) else name
            return self.new if follows in packages or (name == follows and name not in self.old.versions) else self.old

        names = sorted({*self.old.versions, *self.new.versions})
        return replace(
            self.new,
            packages={name: side(name).packages[name] for name in names if name in side(name).packages},
            sources=[source for name in names for source in side(name).sources if source.package == name],
            torch_backend=side("torch").torch_backend,
            python=side("python").python if "python" in packages else self.old.python,
            moved={},
        )

    def _blame(self, metric: str) -> None:
        """No axis did it alone, so look among all the packages that differ."""
        before, after = self._readings()
        controls: list[Point] = []

        def rises(packages: frozenset[str]) -> bool | None:
            label = f"the earlier environment with the later {', '.join(sorted(packages))}"
            controls.extend(self.lab.measure([Trial(self.trial.workload, self._mixed(packages), label, control=True)]))
            mixed = reading_of(controls[-1:])
            if after.status == "oom" or not mixed.ran:
                return mixed.status == "oom" if mixed.ran else None
            rise = mixed.value(metric) - before.value(metric)
            return rise >= _SHARE_THAT_EXPLAINS * (after.value(metric) - before.value(metric))

        names = [
            name for name, move in self.moves.items() if all(move) and (name == "torch" or not moves_with_torch(name))
        ]
        names = sorted(names or self.moves, key=lambda name: (name not in self.picks, name not in DATING, name))
        rerun = reading_of(self.before).ran
        culprits = minimise(names, rises).changes if rerun else frozenset(names)
        for package in [name for name in names if name in culprits and name != "python"] if rerun else []:
            hold = self._mixed(culprits)
            if (package not in self.picks or hold.key != self.new.key) and self._bisect(package, hold, [metric]):
                return
        if not any(change.metric == metric for change, _ in self.found):
            self._report_whole(metric, [name for name in names if name in culprits], controls)

    def _report_whole(self, metric: str, culprits: list[str], controls: list[Point]) -> None:
        """No release could be named: report the step between the two environments as it is."""
        before, after = self._readings()
        package, *others = culprits or ["torch"]
        old, new = (version or "absent" for version in self.moves.get(package, (None, None)))
        rerun = reading_of(self.before).ran
        why = "No single release could be named." if rerun else "The earlier environment no longer runs."
        change = Change(
            repro=self.bench.grid.repro,
            package=package,
            metric=metric,
            direction="regression",
            before=old,
            after=new,
            before_bytes=before.value(metric),
            after_bytes=after.value(metric),
            lower_bound="after" if after.status == "oom" else None,
            confirmed=rerun,
            also_moved={name: move for name, move in self.moves.items() if name != package},
            attribution="inseparable" if others else "package" if len(self.moves) > 1 else "alone",
            control=f"{why} The cause is among: {', '.join([package, *others])}.",
        )
        sides = ((self.before, old), (self.after, new))
        points = [replace(folded(runs), label=label, package=package, cell={}) for runs, label in sides]
        self.found.append((change, Findings(points=points, changes=[change], controls=controls)))
