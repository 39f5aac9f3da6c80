"""The verdict: one sentence that claims no more than the result shows."""

from __future__ import annotations

from itertools import takewhile

from ...results.labels import is_commit
from ...results.metrics import AT_END
from ...results.result import Blame, Change, Commit, Gate, Point, Result, Scan, Threshold
from ...results.work import Work
from ...support.sizes import format_size
from ..render.words import STATUS, count, moves, one_line, series, short, with_article
from . import arguments, coverage, fit, growth, paging, room
from .view import ResultView, is_measured, size, weight

_MOST_STORIES = 3
_MOST_TURNS = 6
_MOST_OTHERS = 3
#: Metrics that should be zero, whose phrases therefore read well without the word "more".
_LEFT_BEHIND = {
    "residual": "{} stays in VRAM",
    "uncollected": "{} stays in VRAM until gc.collect()",
    "growth": "{} leaks with each further run",
    "per_step": "{} is added with each step",
}
_HIGHER = {
    "peak": "peak memory is {} higher",
    "reserved": "peak reserved memory is {} higher",
    "process": "the process takes {} more",
}
_NO_VERDICT = {
    "inconclusive": "the result is inconclusive",
    "no-device": "the script never used the GPU, so there is nothing to compare",
    "no-answer": "there is no answer",
    "absent": "there is nothing to compare",
}


def sentence(result: Result) -> str:
    """For a run, a measurement, a blame or a fit. A matrix has ``MatrixView.sentence``."""
    view = ResultView(result)
    if result.vary:
        clauses = fit.clauses(result, result.vary)
    elif result.blame:
        clauses = _blame(view, result.blame)
    elif result.scans or result.changes:
        clauses = _changes(view) + _scans(view)
        if not result.scans:  # Variants, of which one may have given no figures.
            clauses += [_measurement(view, p) for p in result.points if not is_measured(p)][:_MOST_OTHERS]
    else:
        clauses = [_measurement(view, point) for point in result.points[:_MOST_OTHERS]]
        if len(result.points) > _MOST_OTHERS:
            clauses.append(f"the report has {count(len(result.points) - _MOST_OTHERS, 'more point')}")
    clauses += room.close_calls(view) + _gates(result.gates) + room.left_out(view) + paging.clauses(result)
    clauses += coverage.stopped_early(result.points)
    return one_line(f"On {with_article(view.device)}, {'; '.join(clauses) or 'nothing was measured'}.")


def _changes(view: ResultView) -> list[str]:
    stories = _stories(view)
    turns = [change for story in stories for change in story]
    if len(turns) > 2 and any(is_commit(change.after) or change.commit for change in turns):
        return _one_of_many(view, turns)
    told = sorted(stories, key=lambda story: max(map(weight, story)), reverse=True)[:_MOST_STORIES]
    clauses = []
    for story in (story for story in stories if any(story is chosen for chosen in told)):
        where = f"in {short(story[0].repro)}, " if len(view.repros) > 1 and story[0].kind != "variant" else ""
        text = tell(view, story[:_MOST_TURNS], subject=len(stories) == len(story) == 1)
        clauses.append(where + text + _growth(view, story[0]))
    if untold := sum(map(len, stories)) - sum(len(story[:_MOST_TURNS]) for story in told):
        clauses.append(f"{count(untold, 'more change')} {'was' if untold == 1 else 'were'} found")
    return clauses


def _one_of_many(view: ResultView, turns: list[Change]) -> list[str]:
    """A chain of hashes is unreadable, so tell the main change, and how its range ends."""
    main = view.main_change()
    assert main
    last = [change for change in view.changes if (change.repro, change.metric) == (main.repro, main.metric)][-1]
    others = f"{count(len(turns) - 1, 'more change')} were found"
    kind = "fall" if last.direction == "fix" and _fixes(view, last) != "fixes it" else last.direction
    ending = f", the last a {kind} at {short((view.commit(last) or Commit(hash=last.after)).hash)}"
    return [tell(view, [main], subject=False), others + ending * (last is not main)]


def _growth(view: ResultView, told: Change) -> str:
    """What growth by the step at the same place means for the user, whichever metric was told."""
    place = (told.repro, told.before, told.after, told.direction)
    for leak in view.changes:
        if leak.metric == "per_step" and (leak.repro, leak.before, leak.after, leak.direction) == place:
            worse = int(leak.direction == "regression")
            label, rate = (leak.before, leak.after)[worse], (leak.before_bytes, leak.after_bytes)[worse]
            outlook = growth.extent(view.sides(leak)[worse], leak.cause)
            if leak is told:
                return outlook
            return f"; on {short(label)}, memory grows by {format_size(rate)} with each step{outlook}"
    return ""


def _stories(view: ResultView) -> list[list[Change]]:
    """A story is a change and those that undo it in turn. Of metrics with the same story, the largest is kept."""
    by_metric: dict[tuple[str, str, str], list[list[Change]]] = {}
    for change in view.changes:
        runs = by_metric.setdefault((change.repro, change.package, change.metric), [])
        if runs and _undoes(change, runs[-1][-1]):
            runs[-1].append(change)
        else:
            runs.append([change])
    stories: dict[tuple[tuple[str, ...], ...], list[Change]] = {}
    for story in (story for runs in by_metric.values() for story in runs):
        place = tuple((c.repro, c.package, c.before, c.after, c.direction) for c in story)
        stories[place] = max(stories.get(place, story), story, key=lambda told: weight(told[0]))
    return list(stories.values())


def _undoes(change: Change, earlier: Change) -> bool:
    if change.direction == earlier.direction or not change.kind == earlier.kind == "step":
        return False
    if change.lower_bound or earlier.lower_bound:
        return bool(change.lower_bound and earlier.lower_bound)
    return abs(size(change) - size(earlier)) <= 0.1 * size(earlier)


def tell(view: ResultView, story: list[Change], subject: bool) -> str:
    """A change and those that undo it in turn, as a clause. ``subject`` adds the commit's subject line."""
    first = story[0]
    effect, against = _effect(first)
    before, after = view.name(first, first.before), view.name(first, first.after)
    worse, better = (after, before) if first.direction == "regression" else (before, after)
    package = short(first.package)
    if first.arguments and view.result.blame:
        worse, better = arguments.sides(view.result.blame, first)
        text = f"{effect} {worse} {against} {better}{arguments.less_work(first)}"
    elif first.kind == "variant":
        text = f"{effect} with {worse} {against} with {better}"
    elif "absent" in (worse, better):
        sides = [f"without {package}" if side == "absent" else f"with {package} {side}" for side in (worse, better)]
        text = f"{effect} {sides[0]} {against} {sides[1]}"
    elif first.kind == "drift":
        text = f"{effect} on {package} {worse} {against} on {better}, a drift with no single step to blame"
        if first.also_moved and first.attribution not in ("alone", "package"):
            text += f", over which {moves(first.also_moved)} also moved"
    elif first.direction == "fix":
        text = f"{effect} on {package} {worse}, and {_culprit(view, first, subject)} {_fixes(view, first)}"
    else:
        text = f"{effect} on {package} {worse} {against} on {better}"
        if (culprit := _culprit(view, first, subject)) != after:
            text += f", because of {culprit.rstrip(',')}"
    for index, change in enumerate(story[1:], start=2):
        verb = _fixes(view, change, story[index - 2]) if change.direction == "fix" else "brings it back"
        joint = "; then " if index == 2 and (len(story) > 2 or first.direction == "fix") else ", "
        joint += "and " if joint == ", " and index == len(story) else ""
        text += f"{joint}{_culprit(view, change, False)} {verb}"
    if first.kind != "variant" and not all(change.confirmed for change in story):
        text += " (not confirmed by a second run)"
    return text


def _fixes(view: ResultView, fix: Change, rise: Change | None = None) -> str:
    """It fixes it only if memory is back where it was before ``rise``, or else before the earlier rises."""
    line = [c for c in view.changes if (c.repro, c.package, c.metric) == (fix.repro, fix.package, fix.metric)]
    earlier = [rise] if rise else takewhile(lambda change: change is not fix, line)
    rises = [change for change in earlier if change.direction == "regression"]
    if rises:
        lowest = min(rises, key=lambda change: change.before_bytes)
        left, above = fix.after_bytes - lowest.before_bytes, f" above {short(lowest.before)}"
    else:
        left, above = fix.after_bytes if fix.metric in _LEFT_BEHIND else 0, ""
    if left < max(min(view.result.threshold.of(fix.metric).bytes, Threshold().of(fix.metric).bytes), 1):
        return "fixes it"
    return f"lowers it, but {format_size(left)} is left{above}"


def _effect(change: Change) -> tuple[str, str]:
    """What is wrong on the worse side, and the words that set it against the better one."""
    if change.lower_bound:
        bound = change.before_bytes if change.lower_bound == "before" else change.after_bytes
        return "memory runs out" + (f" (at least {format_size(bound)} is needed)" if bound else ""), "but not"
    amount = format_size(size(change))
    if change.metric in _LEFT_BEHIND:
        if amount == format_size(max(change.before_bytes, change.after_bytes)):
            return _LEFT_BEHIND[change.metric].format(amount), "but not"
        return _LEFT_BEHIND[change.metric].format(f"{amount} more"), "than"
    if change.metric in _HIGHER:
        return _HIGHER[change.metric].format(amount), "than"
    state, at, mark = change.metric.partition("@")
    if not at:
        return f"{short(change.metric)} is {amount} higher", "than"
    if state == "peak":
        return f"the peak {_up_to(mark)} is {amount} higher", "than"
    return f"{amount} more is {state} {_at(change.metric)}", "than"


def _up_to(mark: str) -> str:
    return "of an optimizer step" if mark == "step" else f"on the way to the mark “{short(mark)}”"


def _at(metric: str) -> str:
    mark = metric.partition("@")[2]
    if metric == AT_END:
        return "at the script's last line"
    return "after an optimizer step" if mark == "step" else f"at the mark “{short(mark)}”"


def _culprit(view: ResultView, change: Change, subject: bool) -> str:
    others = moves(change.also_moved) or "other packages"
    if change.attribution == "others":
        return f"the move of {others}, not {short(change.package)} itself,"
    name = view.name(change, change.after)
    if commit := view.commit(change):
        title = f" (“{one_line(commit.subject, 72)}”)" if subject and commit.subject else ""
        release = "" if is_commit(change.after) or change.untested else f" in {name}"
        name = f"commit {short(commit.hash)}{title}{release}"
    elif len(change.untested) == 1:
        name = f"{name} or the untested {short(change.untested[0])}"
    elif change.untested:
        name = f"{name} or one of {count(len(change.untested), 'untested ' + _noun(change.untested))} before it"
    if change.attribution == "together":
        return f"{name} together with the move of {others}"
    if change.attribution == "inseparable":
        return f"{name} or the move of {others} that comes with it"
    return name


def _noun(labels: list[str]) -> str:
    return "commit" if labels and is_commit(labels[-1]) else "version"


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
        clauses[_MOST_OTHERS - 1 :] = [f"{len(clauses) - _MOST_OTHERS + 1} more scans are in the report"]
    return clauses


def _aside(text: str) -> str:
    return f", though {text}" if text else ""


def _gaps(view: ResultView, scan: Scan, changes: list[Change]) -> str:
    told = {label for change in changes for label in change.untested}
    failed = [point.label for point in view.points(scan) if not is_measured(point) and point.label not in told]
    skipped = [label for label in scan.not_looked_at if label not in told]
    noun, parts = _noun(scan.candidates), []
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
    for metric in (metric for metric in taken if metric in _LEFT_BEHIND):
        least = min(point.figures.get(metric, 0) for point in points)
        if least >= max(view.result.threshold.of(metric).bytes, 1):
            return f"{text} ({_LEFT_BEHIND[metric].format(format_size(least))} on each)"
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
    cleared = f", not the {count(len(blame.cleared), 'other difference')}" if blame.cleared else ""
    if blame.arguments:
        named = series([short(name) for name in blame.arguments], 5)
        first, *others = _changes(view) or [f"{metric} differs"]
        return [f"{named} {'is' if len(blame.arguments) == 1 else 'are'} to blame{cleared}: {first}", *others]
    if not blame.culprits:
        return _changes(view) or [f"{metric} differs, but no package could be blamed{_because(blame.reason)}"]
    blamed = f"{moves(blame.culprits, 5)} {'is' if len(blame.culprits) == 1 else 'are'} to blame"
    if len(blame.culprits) > 1 and any(change.attribution == "inseparable" for change in view.changes):
        blamed = f"one or more of {moves(blame.culprits, 5)} is to blame"
    stories = _changes(view)
    gaps = [_gaps(view, scan, view.changes) for scan in view.scans[:_MOST_OTHERS] if scan.outcome == "changed"]
    if not stories:
        return [f"{blamed} for the change in {metric}{cleared}"]
    return [f"{blamed}{cleared}: {stories[0]}", *stories[1:], *filter(None, gaps)]


def _measurement(view: ResultView, point: Point) -> str:
    name, metrics = short(point.repro), point.figures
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
            f"has a peak {_up_to(mark)} of {amount}" if state == "peak" else f"has {amount} {state} {_at(metric)}"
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
            parts.append(f"leaves {left} in VRAM")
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
    metric, limit = short(gate.metric), f"its limit of {format_size(gate.limit)}"
    if gate.bytes is None:
        return f"{metric} could not be checked against {limit}"
    if gate.bytes > gate.limit:
        return f"{metric} is {format_size(gate.bytes - gate.limit)} over {limit}"
    return f"{metric} fails {limit}, since the run did not finish"
