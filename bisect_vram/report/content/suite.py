"""What is said of a pytest suite: the tests that moved or take most, those that were left out, and a table of all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...results import tests
from ...results.findings import place_of
from ...results.result import Change, Point, Result, Scan
from ...results.tests import Test
from ...support.sizes import format_size
from ..render.document import Block, Paragraph, Section, Span, Table, Text
from ..render.words import count, one_line, series, short, signed
from .view import ResultView

_ROWS = 10
_OUTCOMES = {"passed": "passed", "failed": "failed", "oom": "ran out of memory", "skipped": "skipped"}
_OUTCOMES["made-up"] = "stopped at an assertion on made-up values"
_MADE_UP = (
    "The virtual GPU makes up large tensors' values, so an assertion on them may fail through no fault of the code. "
    "Such a test's figures cover it up to that line, and are compared only if both sides stopped there."
)


class Suite(NamedTuple):
    """``before`` and ``scan`` are None for a measurement."""

    before: Point | None
    after: Point
    scan: Scan | None
    changes: list[Change]  # the largest rise first


def suites(result: Result) -> list[Suite]:
    if result.kind == "measure":
        return [Suite(None, point, None, []) for point in result.points if _is_suite(point) and not result.changes]
    found = []
    for scan in result.scans if result.kind == "run" else ():
        whole = [point for point in result.points if point.repro == scan.repro and _is_suite(point)]
        whole.sort(key=lambda point: scan.candidates.index(point.label) if point.label in scan.candidates else 0)
        if len(whole) > 1 and not scan.within:
            own = [change for change in result.changes if change.repro == scan.repro and not change.within]
            own.sort(key=lambda change: (_by(change) < 0, -abs(_by(change))))
            found.append(Suite(whole[0], whole[-1], scan, own))
    return found


def _is_suite(point: Point) -> bool:
    return point.status == "ok" and len(tests.real(point.tests)) > 1


def _by(change: Change) -> int:
    return change.after_bytes - change.before_bytes


def _name(metric: str) -> str:
    return one_line(tests.test_of(metric) or metric, 500)


def _largest(point: Point, kind: str, least: int = 1) -> list[tuple[str, int]]:
    sizes = ((test.id, point.metrics.get(f"{kind}@{test.id}", 0)) for test in point.tests)
    return sorted((each for each in sizes if each[1] >= least), key=lambda each: -each[1])


def left_out(suite: Suite) -> list[tuple[str, str]]:
    """Each test whose figures do not count, and why."""
    if suite.before is None:
        return [(test.id, _told(test)) for test in suite.after.tests if not test.has_figures]
    found, sides = {}, (short(suite.before.label), short(suite.after.label))
    for old, new in tests.pairs(suite.before.tests, suite.after.tests):
        test = old or new
        sizes = (side.metrics.get(f"peak@{test.id}") for side in (suite.before, suite.after) if test)
        if test and not tests.is_comparable(old, new) and (not test.runs_with or any(sizes)):
            if not (old and new):
                found[test.id] = f"only on {sides[not old]}"
            elif old.outcome == new.outcome:
                found[test.id] = "stopped at different assertions" if old.has_figures else _told(new)
            else:
                found[test.id] = f"{_OUTCOMES[old.outcome]} on {sides[0]}, and on {sides[1]} {_told(new)}"
    return list(found.items())


def _told(test: Test) -> str:
    return _OUTCOMES[test.outcome] + (f": {one_line(test.reason, 160)}" if test.reason else "")


def clauses(view: ResultView, suite: Suite) -> list[str]:
    name, omitted = short(suite.after.repro), len(left_out(suite))
    stopped = sum(test.outcome == "made-up" for test in suite.after.tests)
    tail = [f"{stopped:,} stopped at an assertion on made-up values"] * bool(stopped)
    if not (suite.before and suite.scan):
        return _measured(view, suite.after, name) + tail
    scan = suite.scan
    both = tests.pairs(tests.real(suite.before.tests), tests.real(suite.after.tests))
    compared = count(sum(tests.is_comparable(*each) for each in both), "test")
    span = f"from {short(scan.package)} {short(suite.before.label)} to {short(suite.after.label)}"
    told: list[str] = []
    for direction, word in (("regression", "more"), ("fix", "less")):
        if own := [change for change in suite.changes if change.direction == direction]:
            number, first = len({_name(change.metric) for change in own}), own[0]
            what = "leaves" if first.metric.startswith("residual") else "takes"
            most = f"{_name(first.metric)} {what} {format_size(abs(_by(first)))} {word}"
            most += f" from {short(first.after)} on" * (len(scan.candidates) > 2)
            verb = "uses" if number == 1 else "use"
            told.append(f"{number:,} of {compared} {verb} {word} memory{f' {span}' * (not told)}: {most}")
    if scan.outcome not in ("changed", "unchanged"):
        told.append(f"there is no answer for {name} ({one_line(scan.reason or scan.outcome, 240)})")
    elif not told:
        told.append(f"no change was found in {compared} {span}")
    if failing := scan.newly_failing:
        verb = "fails" if len(failing) == 1 else "fail"
        told.insert(
            0, f"{count(len(failing), 'test')} newly {verb} ({series([one_line(each, 200) for each in failing], 2)})"
        )
    tail += [f"{count(len(set(scan.unsteady)), 'test')} did otherwise when run again"] * bool(
        scan.unsteady and suite.changes
    )
    tail += [f"{omitted:,} could not be compared"] * bool(omitted)
    return (
        told + tail + [f"{count(len(scan.not_looked_at), 'version')} between were not tried"] * bool(scan.not_looked_at)
    )


def _measured(view: ResultView, point: Point, name: str) -> list[str]:
    own = tests.real(point.tests)
    outcomes, largest = Counter(test.outcome for test in own), _largest(point, "peak")
    told = [f"{sum(test.has_figures for test in own):,} of {count(len(own), 'test')} in {name} gave figures"]
    told.append(
        f"{one_line(largest[0][0], 200)} takes most, {format_size(largest[0][1])}" if largest else "none used the GPU"
    )
    if leaving := len(_largest(point, "residual", view.result.threshold.bytes)):
        told.append(f"{leaving:,} {'leaves' if leaving == 1 else 'leave'} memory behind")
    lacking = [f"{outcomes[each]:,} {_OUTCOMES[each]}" for each in ("failed", "oom", "skipped") if outcomes[each]]
    return told + [series(lacking)] * bool(lacking)


def _groups(suite: Suite) -> list[tuple[str, list[Change]]]:
    """Tests that moved alike go with the one that was traced, and traced ones with one cause go together."""
    leaders = {change.metric: change for change in suite.changes if change.like is None}
    groups: dict[Hashable, list[Change]] = {}
    for change in suite.changes:
        leader = leaders.get(change.like or change.metric)
        cause = leader and leader.cause
        where = (cause.hunks[0].file, cause.hunks[0].function) if cause and cause.hunks else cause and place_of(cause)
        groups.setdefault(
            (change.direction, change.before, change.after, where or (leader and leader.metric)), []
        ).append(change)
    titled = []
    for changes in groups.values():
        first, causes = changes[0], [change.cause for change in changes if change.cause]
        title = f"{count(len({_name(each.metric) for each in changes}), 'test')} {'rose' if _by(first) > 0 else 'fell'}"
        title += f", {short(first.before)} → {short(first.after)}"
        if causes and causes[0].hunks:
            title += f", with {causes[0].hunks[0].function} ({causes[0].hunks[0].file}) as the suspect"
        titled.append((title + " (not traced)" * (not causes), changes))
    return titled


def tables(view: ResultView, suite: Suite, most: int = _ROWS) -> list[Table]:
    """The first rows of each."""
    found = []
    for title, changes in _groups(suite):
        rows: list[list[Text]] = [
            [
                Span(signed(_by(change)), "bad" if _by(change) > 0 else "good"),
                f"{change.metric.partition('@')[0]}, from {format_size(change.before_bytes)}",
                _name(change.metric),
            ]
            for change in changes
        ]
        found.append(Table(title, ["Change", "In", "Test"], _first(rows, most), (0,)))
    least = view.result.threshold.bytes
    for title, kind, smallest in (
        () if suite.before else (("The largest", "peak", 1), ("Left behind", "residual", least))
    ):
        rows = [[format_size(size), one_line(name, 500)] for name, size in _largest(suite.after, kind, smallest)]
        found += [Table(f"{title}, on {view.device}", [kind, "Test"], _first(rows, most), (0,))] if rows else []
    return found


def _first(rows: list[list[Text]], most: int) -> list[list[Text]]:
    rest: list[Text] = [*[""] * (len(rows[0]) - 1), Span(f"and {len(rows) - most:,} more", "quiet")]
    return rows[:most] + [rest] * (len(rows) > most)


def left_out_lines(suite: Suite, most: int) -> list[Text]:
    """Those that fail the gate come first, and skipped ones last."""
    failing = set(suite.scan.newly_failing if suite.scan else ())
    omitted = sorted(left_out(suite), key=lambda each: (each[0] not in failing, each[1].startswith("skipped")))
    lines: list[Text] = [
        [Span(one_line(name, 500), "bad" if name in failing else ""), f": {why}"] for name, why in omitted[:most]
    ]
    lines += [Span(f"{count(len(omitted) - most, 'more test')} left out: see the report.", "quiet")] * (
        len(omitted) > most
    )
    return lines + [Span(_MADE_UP, "quiet")] * any(test.outcome == "made-up" for test in suite.after.tests)


def blocks(view: ResultView, suite: Suite) -> tuple[list[Block], list[Section]]:
    """What leads the page, as in a pull request's comment, and its sections."""
    lead: list[Block] = [*tables(view, suite, 3 * _ROWS), *map(Paragraph, left_out_lines(suite, 5))]
    reasons: Sequence[list[Text]] = [[one_line(name, 500), why] for name, why in left_out(suite)]
    omitted: list[Block] = [Table("", ["Test", "Why"], reasons, searchable=True)] if reasons else []
    return lead, [
        Section(f"{count(len(reasons), 'test')} left out", omitted, folded=True),
        Section(f"Every test of {short(suite.after.repro)}", [_every_test(view, suite)], folded=True, detail=True),
    ]


def _every_test(view: ResultView, suite: Suite) -> Table:
    before, after, rows = suite.before, suite.after, []
    comparable = (
        {new.id for old, new in tests.pairs(before.tests, after.tests) if new and tests.is_comparable(old, new)}
        if before
        else set()
    )
    for test in sorted(after.tests, key=lambda test: -after.metrics.get(f"peak@{test.id}", 0)):
        row: list[Text] = [one_line(test.id, 500), "shared" if test.runs_with else test.outcome]
        for metric in (f"{kind}@{test.id}" for kind in tests.KINDS):
            size = after.metrics.get(metric)
            row.append("–" if size is None else format_size(size))
            if before:
                row.append(
                    signed(size - before.metrics.get(metric, 0)) if size is not None and test.id in comparable else "–"
                )
        rows += [row] * bool(not test.runs_with or after.metrics.get(f"peak@{test.id}"))
    columns = ["Test", "Outcome", *(name for kind in tests.KINDS for name in [kind, "Change"][: 1 + bool(before)])]
    return Table(f"{short(after.label)}, on {view.device}", columns, rows, range(2, len(columns)), searchable=True)
