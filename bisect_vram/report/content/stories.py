"""The verdict's clauses for the changes that were found."""

from __future__ import annotations

from itertools import takewhile

from ...results.labels import is_commit
from ...results.metrics import AT_END
from ...results.result import Change, Commit, Threshold
from ...support.sizes import format_size
from ..render.words import count, moves, one_line, short
from . import arguments, growth
from .view import ResultView, size, weight

_MOST_STORIES = 3
_MOST_TURNS = 6
#: Metrics that should be zero, whose phrases therefore read well without the word "more".
LEFT_BEHIND = {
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


def clauses(view: ResultView) -> list[str]:
    stories = view.stories
    turns = [change for story in stories for change in story]
    if len(turns) > 2 and any(is_commit(change.after) or change.commit for change in turns):
        return _one_of_many(view, turns)
    told = sorted(stories, key=lambda story: max(map(weight, story)), reverse=True)[:_MOST_STORIES]
    said = []
    for story in (story for story in stories if any(story is chosen for chosen in told)):
        where = f"in {short(story[0].repro)}, " if len(view.repros) > 1 and story[0].kind != "variant" else ""
        text = tell(view, story[:_MOST_TURNS], subject=len(stories) == len(story) == 1)
        said.append(where + text + _growth(view, story[0]))
    if untold := sum(map(len, stories)) - sum(len(story[:_MOST_TURNS]) for story in told):
        said.append(f"{count(untold, 'more change')} {'was' if untold == 1 else 'were'} found")
    return said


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
            text += f", over which {moves(first.also_moved)} changed too"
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
        left, above = fix.after_bytes if fix.metric in LEFT_BEHIND else 0, ""
    if left < max(min(view.result.threshold.of(fix.metric).bytes, Threshold().of(fix.metric).bytes), 1):
        return "fixes it"
    return f"lowers it, but {format_size(left)} is left{above}"


def _effect(change: Change) -> tuple[str, str]:
    """What is wrong on the worse side, and the words that set it against the better one."""
    if change.lower_bound:
        bound = change.before_bytes if change.lower_bound == "before" else change.after_bytes
        return "memory runs out" + (f" (at least {format_size(bound)} is needed)" if bound else ""), "but not"
    amount = format_size(size(change))
    if change.metric in LEFT_BEHIND:
        if amount == format_size(max(change.before_bytes, change.after_bytes)):
            return LEFT_BEHIND[change.metric].format(amount), "but not"
        return LEFT_BEHIND[change.metric].format(f"{amount} more"), "than"
    if change.metric in _HIGHER:
        return _HIGHER[change.metric].format(amount), "than"
    state, at, mark = change.metric.partition("@")
    if not at:
        return f"{short(change.metric)} is {amount} higher", "than"
    if state == "peak":
        return f"the peak {up_to(mark)} is {amount} higher", "than"
    return f"{amount} more is {state} {at_mark(change.metric)}", "than"


def up_to(mark: str) -> str:
    if "::" in mark:
        return f"of {one_line(mark, 200)}"
    return "of an optimizer step" if mark == "step" else f"before the moment “{short(mark)}”"


def at_mark(metric: str) -> str:
    mark = metric.partition("@")[2]
    if metric == AT_END:
        return "at the script's last line"
    if "::" in mark:
        return f"after {one_line(mark, 200)}"
    return "after an optimizer step" if mark == "step" else f"at the moment “{short(mark)}”"


def _culprit(view: ResultView, change: Change, subject: bool) -> str:
    others = moves(change.also_moved) or "other packages"
    if change.attribution == "others":
        return f"the change of {others}, not {short(change.package)} itself,"
    name = view.name(change, change.after)
    if commit := view.commit(change):
        title = f" (“{one_line(commit.subject, 72)}”)" if subject and commit.subject else ""
        release = "" if is_commit(change.after) or change.untested else f" in {name}"
        name = f"commit {short(commit.hash)}{title}{release}"
    elif len(change.untested) == 1:
        name = f"{name} or the untested {short(change.untested[0])}"
    elif change.untested:
        name = f"{name} or one of {count(len(change.untested), 'untested ' + noun_of(change.untested))} before it"
    if change.attribution == "together":
        return f"{name} together with the change of {others}"
    if change.attribution == "inseparable":
        return f"{name} or the change of {others} that comes with it"
    return name


def noun_of(labels: list[str]) -> str:
    return "commit" if labels and is_commit(labels[-1]) else "version"
