"""The verdict: one sentence that claims no more than the result shows."""

from __future__ import annotations

from msgspec.structs import replace

from ...results.metrics import AT_END
from ...results.result import Blame, Change, Gate, Point, Result, Scan
from ...results.tags import with_tags
from ...results.work import Work
from ...support.sizes import format_size
from ..render.words import STATUS, count, moves, one_line, series, short, with_article
from . import coverage, fit, growth, paging, room, stand_ins, stories, suite, whole_run
from .stories import LEFT_BEHIND, at_mark, noun_of, up_to
from .view import ResultView, is_measured

_MOST_OTHERS = 3
_NO_VERDICT = {
    "inconclusive": "the result is inconclusive",
    "no-device": "the script never used the GPU, so there is nothing to compare",
    "no-answer": "there is no answer",
    "absent": "there is nothing to compare",
}


def sentence(result: Result) -> str:
    """For a run, a measurement, a blame or a fit. A matrix has ``MatrixView.sentence``."""
    view = ResultView(result := with_tags(result))
    if result.vary:
        clauses = fit.clauses(result, result.vary)
    elif result.fitting:
        clauses = whole_run.clauses(result, result.fitting)
    elif result.blame:
        clauses = _blame(view, result.blame)
    elif suites := suite.suites(result):
        clauses = [clause for each in suites for clause in suite.clauses(view, each)]
        others = {point.repro for point in result.points} - {each.after.repro for each in suites}
        if others:
            kept = {
                name: [each for each in getattr(result, name) if each.repro in others]
                for name in ("points", "scans", "changes")
            }
            rest = ResultView(replace(result, **kept))
            clauses += stories.clauses(rest) + _scans(rest) or [_measurement(rest, each) for each in rest.result.points]
    elif result.scans or result.changes:
        clauses = stories.clauses(view) + _scans(view)
        if not result.scans:  # Variants, of which one may have given no figures.
            clauses += [_measurement(view, p) for p in result.points if not is_measured(p)][:_MOST_OTHERS]
    else:
        clauses = [_measurement(view, point) for point in result.points[:_MOST_OTHERS]]
        if len(result.points) > _MOST_OTHERS:
            clauses.append(f"the report has {count(len(result.points) - _MOST_OTHERS, 'more run')}")
    clauses += room.full_card(view) + room.close_calls(view)
    clauses += _gates(result.gates) + room.left_out(view) + paging.clauses(result)
    clauses += coverage.stopped_early(result.points) + stand_ins.clauses(result)
    return one_line(f"On {with_article(view.device)}, {'; '.join(clauses) or 'nothing was measured'}.")


def _scans(view: ResultView) -> list[str]:
    """Clauses for the scans that found no change, and for the candidates that failed or were skipped."""
    clauses = []
    for scan in view.scans:
        changes = [c for c in view.changes if (c.repro, c.package) == (scan.repro, scan.package)]
        where = f"in {short(scan.repro)}, " if len(view.repros) > 1 else ""
        if scan.outcome in _NO_VERDICT:
            said = _no_verdict(scan.outcome, scan.reason, view.points(scan))
            clauses.append(where + ("otherwise " if changes else "") + said)
        elif scan.outcome == "unchanged" and view.changes and where:
            small = coverage.small_differences(view.points(scan), scan.metrics)
            said = where + small if small else f"{short(scan.repro)} shows no change"
            clauses.append(said + _aside(_gaps(view, scan, changes)))
        elif scan.outcome == "unchanged":
            clauses.append(where + _unchanged(view, scan) + _aside(_gaps(view, scan, changes)))
        elif gaps := _gaps(view, scan, changes):
            clauses.append(where + gaps)
    if len(clauses) > _MOST_OTHERS:
        clauses[_MOST_OTHERS - 1 :] = [f"{len(clauses) - _MOST_OTHERS + 1} more searches are in the report"]
    return clauses


def _aside(text: str) -> str:
    return f", though {text}" if text else ""


def _gaps(view: ResultView, scan: Scan, changes: list[Change]) -> str:
    told = {label for change in changes for label in change.untested}
    failed = [point.label for point in view.points(scan) if not is_measured(point) and point.label not in told]
    skipped = [] if told.issuperset(scan.not_looked_at) else scan.not_looked_at  # All of them, as the page counts.
    noun, parts = noun_of(scan.candidates), []
    if failed:
        named = series([short(label) for label in failed]) if len(failed) < 3 else count(len(failed), noun)
        parts.append(f"{named} could not be measured")
    if skipped:
        verb = "was" if len(skipped) == 1 else "were"
        parts.append(f"{len(skipped):,} of {count(len(scan.candidates), noun)} {verb} not looked at")
    return " and ".join(parts)


def _unchanged(view: ResultView, scan: Scan) -> str:
    points = [point for point in view.points(scan) if is_measured(point)]
    labels = [short(label) for label in [point.label for point in points] or scan.candidates or ["?"]]
    span = f"between {labels[0]} and {labels[-1]}"
    if scan.package:
        span = f"from {short(scan.package)} {labels[0]} to {labels[-1]}"
    if points and all(point.status == "oom" for point in points):
        return f"memory runs out in every run {span}"
    taken = [metric for metric in scan.metrics if sum(metric in point.metrics for point in points) > 1]
    text = f"no change in {series([short(metric) for metric in taken or scan.metrics], last='or')} was found {span}"
    if small := coverage.small_differences(points, taken):
        text = f"{span}, {small}"
    for metric in (metric for metric in taken if metric in LEFT_BEHIND):
        least = min(point.figures.get(metric, 0) for point in points)
        if least >= max(view.result.threshold.of(metric).bytes, 1):
            return f"{text} ({LEFT_BEHIND[metric].format(format_size(least))} on each)"
    return text


def _no_verdict(outcome: str, reason: str | None, points: list[Point]) -> str:
    if outcome == "no-device":
        return _NO_VERDICT[outcome]
    if not reason and outcome == "no-answer" and points:
        reason = f"{sum(map(is_measured, points))} of {count(len(points), 'run')} gave figures"
    return _NO_VERDICT[outcome] + _because(reason)


def _because(reason: str | None) -> str:
    """The reason's first sentence; the report has the rest."""
    return f" ({one_line(reason, 240).partition('. ')[0].rstrip('.')})" if reason else ""


def _blame(view: ResultView, blame: Blame) -> list[str]:
    if blame.outcome in _NO_VERDICT:
        return [_no_verdict(blame.outcome, blame.reason, view.result.points)]
    metric = short(blame.metric) if blame.metric else "memory use"
    if blame.outcome == "unchanged":
        sides = "lists of arguments" if blame.between == "arguments" else "environments"
        ends = view.result.points[:2]
        if ends and (small := coverage.small_differences(ends, view.judged(ends[0].repro))):
            return [f"between the two {sides}, {small}"]
        return [f"no change in {metric} was found between the two {sides}{_because(blame.reason)}"]
    differences = count(len(blame.cleared), "other difference").removeprefix("1 ")
    cleared = f", not the {differences}" if blame.cleared else ""
    if blame.arguments:
        named = series([short(name) for name in blame.arguments], 5)
        first, *others = stories.clauses(view) or [f"{metric} differs"]
        return [f"{named} {'is' if len(blame.arguments) == 1 else 'are'} to blame{cleared}: {first}", *others]
    if not blame.culprits:
        return stories.clauses(view) or [f"{metric} differs, but no package could be blamed{_because(blame.reason)}"]
    blamed = f"{moves(blame.culprits, 5)} {'is' if len(blame.culprits) == 1 else 'are'} to blame"
    if len(blame.culprits) > 1 and any(change.attribution == "inseparable" for change in view.changes):
        blamed = f"one or more of {moves(blame.culprits, 5)} is to blame"
    told = stories.clauses(view)
    gaps = [_gaps(view, scan, view.changes) for scan in view.scans[:_MOST_OTHERS] if scan.outcome == "changed"]
    if not told:
        return [f"{blamed} for the change in {metric}{cleared}"]
    return [f"{blamed}{cleared}: {told[0]}", *told[1:], *filter(None, gaps)]


def _measurement(view: ResultView, point: Point) -> str:
    name, metrics = short(point.repro), point.figures
    if point.status == "oom" and point.out_of_memory:
        return f"{name} {room.runs_out(point.out_of_memory, view.result.device)}"
    if point.status == "oom":
        return f"{name} runs out of memory" + (
            f", needing at least {format_size(metrics['peak'])}" if metrics.get("peak") else ""
        )
    if point.status != "ok":
        happened = "has no environment that installs" if point.status == "unresolved" else STATUS[point.status]
        happened = f"is {happened}" if point.status == "absent" else happened
        return f"there is no answer: {name} {happened}{_because(point.reason)}"
    if not is_measured(point):
        return f"{name} never used the GPU"
    parts = [f"peaks at {format_size(metrics['peak'])}"] if "peak" in metrics else ["ran"]
    at_marks = [metric for metric in view.judged(point.repro) if "@" in metric and metric in metrics][:2]
    for metric in dict.fromkeys(at_marks + [AT_END] * bool(metrics.get(AT_END))):
        state, _, mark = metric.partition("@")
        amount = format_size(metrics[metric])
        parts.append(
            f"has a peak {up_to(mark)} of {amount}" if state == "peak" else f"has {amount} {state} {at_mark(metric)}"
        )
    if metrics.get("per_step", 0) >= max(view.result.threshold.of("per_step").bytes, 1):
        outlook = growth.extent(point, view.result.cause)
        parts.append(f"grows by {format_size(metrics['per_step'])} with each step{outlook}")
    waiting = metrics.get("uncollected", 0)
    if "residual" in metrics:
        nothing = "only cuBLAS workspaces" if point.workspace else "nothing"
        left = format_size(metrics["residual"]) if metrics["residual"] else nothing
        if waiting >= max(view.result.threshold.bytes, 1):
            parts.append(f"holds {format_size(waiting)} in reference cycles until gc.collect()")
            parts.append(f"leaves {left} in VRAM after that")
        else:
            dropped = metrics.get(AT_END, 0) - metrics["residual"] - point.workspace
            when = " once its variables are gone" * (dropped >= max(view.result.threshold.bytes, 1))
            parts.append(f"leaves {left} in VRAM{when}")
    if metrics.get("growth", 0) > 0:
        parts.append(f"leaks {format_size(metrics['growth'])} with each further run")
    return f"{name} {series(parts)}{_aside(_mishap(point.work or Work()))}"


def _mishap(work: Work) -> str:
    """An error that may have left a part of the script unmeasured."""
    if work.crashes:
        return f"a {work.crashes[0].within} of it failed{_because(work.crashes[0].error)}"
    own = next((error for error in work.swallowed if error.own_catch_all), None)
    return f"it swallowed an error at {short(own.file)}:{own.line}{_because(own.error)}" if own else ""


def _gates(gates: list[Gate]) -> list[str]:
    if failed := [_failed_gate(gate) for gate in gates if not gate.passed]:
        return [series(failed, 3)]
    return ["the limit is met" if len(gates) == 1 else f"all {len(gates)} limits are met"] if gates else []


def _failed_gate(gate: Gate) -> str:
    metric, limit = one_line(gate.metric, 200), f"its limit of {format_size(gate.limit)}"
    if gate.bytes is None:
        return f"{metric} could not be checked against {limit}"
    if gate.bytes > gate.limit:
        return f"{metric} is {format_size(gate.bytes - gate.limit)} over {limit}"
    return f"{metric} fails {limit}, since the run did not finish"
