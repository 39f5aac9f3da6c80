"""The opening of a ``triage`` report, addressed to the reporter: what was seen, what did it, and what to do."""

from __future__ import annotations

from collections.abc import Mapping

from ...results.result import Change
from ...results.triage import Latest, Triage
from ...support.sizes import format_size
from ..render.document import Span, Text, code
from ..render.words import figure, one_line, series, short, with_article
from . import why
from .view import ResultView, is_measured

_MOST_ADVICE = 3
_MISMATCHES = {
    "symptom": "showed something else",
    "size": "showed a change of another size",
    "versions": "showed a change that came before the version that you name",
}


def lines(view: ResultView, told: Triage) -> list[Text]:
    if told.outcome == "measured":
        return _of_one_run(view, told)
    change = None if told.change is None else view.result.changes[told.change]
    said = [_seen(view, told, change)]
    other = None if told.instead is None else view.result.changes[told.instead]
    if rise := change or other:
        said.append([Span("What did it: " if change else "What caused that rise: ", "strong"), _culprit(view, rise)])
    if other and (setting := _tested_setting(other)):
        said.append([Span("To undo that rise: ", "strong"), *why.prose(setting)])
    if told.latest:
        said.append([Span("The latest release: ", "strong"), _latest(view, told, told.latest)])
    return [*said, [Span("What to do: ", "strong"), *_advice(told, change)]]


def _versions(versions: Mapping[str, str]) -> str:
    return series([f"{short(name)} {short(version)}" for name, version in versions.items()], 4)


def _ran(view: ResultView, told: Triage) -> str:
    device = with_article(view.device)
    if view.result.device.capacity:
        device += f" with {format_size(view.result.device.capacity)}"
    if told.card:
        device += f" (you reported {one_line(told.card, 60)})"
    return f"Your script was run on {device}"


def _of_one_run(view: ResultView, told: Triage) -> list[Text]:
    cause, point = view.result.cause, view.result.points[0]
    seen = "runs out of memory" if point.status == "oom" else f"peaks at {figure(point, 'peak')}"
    versions = _versions(told.bad) or "the latest releases"
    said: list[Text] = [[Span("Measured. ", "strong"), f"{_ran(view, told)}. With {versions} it {seen}."]]
    if cause and cause.healthy:
        said.append([Span("No mistake was found. ", "strong"), *why.prose(cause.summary)])
    elif cause:
        said.append(why.summary(cause))
    to_do = [why.advice(advice, view.device) for advice in cause.advice[:_MOST_ADVICE]] if cause else []
    other: list[str | Span] = ["if another version did better, please say which, so that the two can be compared."]
    return [*said, *([Span("What to do: ", "strong"), *each] for each in to_do or [other])]


def _seen(view: ResultView, told: Triage, change: Change | None) -> Text:
    ran = _ran(view, told)
    if change and told.outcome == "rise-found":
        caveat = " Your report does not describe a rise in GPU memory, so this may not be your trouble."
        return [Span("A rise was found. ", "strong"), f"{ran}, where ", *_went(change), caveat]
    if change:
        return [Span("Reproduced. ", "strong"), f"{ran}, where ", *_went(change)]
    if told.instead is not None:
        other = _went(view.result.changes[told.instead])
        differs = _MISMATCHES[told.mismatch or "symptom"]
        return [Span("Not reproduced. ", "strong"), f"You reported {told.symptom}. {ran}, and {differs}: ", *other]
    label = "bad" if view.result.blame else next(iter(told.bad.values()), "")
    point = next((point for point in view.result.points if point.label == label), None)
    point = view.result.points[0] if view.result.kind == "measure" else point
    bad = _versions(told.bad) or "the latest releases"
    if point is None or not is_measured(point):
        reason = one_line(point.reason, 300) if point and point.reason else "it put nothing on the device"
        return [Span("Not measured. ", "strong"), f"{ran}, and gave no figures with {bad}: ", code(reason)]
    seen = "runs out of memory" if point.status == "oom" else f"peaks at {figure(point, 'peak')}"
    title, rest = {
        "not-reproduced": ("Not reproduced. ", f", and {_versions(told.good)} does no better"),
        "no-better-release": ("No regression found. ", ", and no older release that was tried does better"),
    }.get(told.outcome, ("No verdict. ", ", but that could not be compared with another version"))
    return [Span(title, "strong"), f"{ran}. With {bad} it {seen}{rest}."]


def _went(change: Change) -> list[str | Span]:
    sides = [("before", change.before, change.before_bytes), ("after", change.after, change.after_bytes)]
    old, new = (
        f"{'out of memory' if change.lower_bound == side else format_size(size)} on {short(label)}"
        for side, label, size in sides
    )
    return [code(change.metric), f" goes from {old} to {new} of {short(change.package)}."]


def _culprit(view: ResultView, change: Change) -> str:
    package, others = short(change.package), series(list(change.also_moved), 3)
    if change.attribution == "others":
        return f"the change of {others} that comes with {package} {short(change.after)}, and not {package} itself."
    if change.direction == "fix":
        return f"something that {package} fixed after {short(change.before)}."
    if change.kind == "drift":
        return f"a gradual rise from {package} {short(change.before)} to {short(change.after)}."
    text = f"{package} {short(change.after)}" + (" or an untested release before it" if change.untested else "")
    if commit := view.commit(change):
        text += f", in commit {short(commit.hash)}"
    shared = {
        "together": f", together with the change of {others}",
        "inseparable": f", or the change of {others} with it",
    }
    return f"{text}{shared.get(change.attribution, '')}."


def _latest(view: ResultView, told: Triage, latest: Latest) -> str:
    name = f"{short(latest.package)} {short(latest.version)}"
    if latest.outcome == "reported":
        return f"you have it already ({name})."
    if latest.outcome == "unknown":
        return f"{name} could not be checked ({one_line(latest.reason or 'no figures', 200).rstrip('.')})."
    verbs = {"fixed": "fixes it", "partly": "does better, but not as well as before", "not-fixed": "does not fix it"}
    if told.outcome != "reproduced":
        verbs |= {"fixed": "does better", "not-fixed": "does no better"}
    point = next((p for p in view.result.points if (p.package, p.label) == (latest.package, latest.version)), None)
    facts = [f"{short(latest.metric)} {figure(point, latest.metric)}"] if point else []
    facts += [f"run with {series(latest.moved)}"] if latest.moved else []
    text = f"{name} {verbs[latest.outcome]}" + (f" ({', '.join(facts)})." if facts else ".")
    if control := next((p for p in view.result.controls if p.label == latest.control), None):
        return f"{text} On that torch, your version's {short(latest.metric)} is {figure(control, latest.metric)}."
    if any(each.startswith("torch ") for each in latest.moved):
        return f"{text} Your version could not be run on that torch, so a difference may be torch's doing."
    return text


def _tested_setting(change: Change) -> str | None:
    texts = (each.text for each in (change.cause.advice if change.cause else []) if each.setting and each.measured)
    return next((text[0].lower() + text[1:] for text in texts), None)


def _advice(told: Triage, change: Change | None) -> list[str | Span]:
    latest = told.latest
    if latest and latest.outcome == "fixed":
        pins = [f"{latest.package}=={latest.version}", *(each.replace(" ", "==") for each in latest.moved)]
        since = f" The fix came in {latest.fixed_in}." if latest.fixed_in not in (None, latest.version) else ""
        return ["upgrade, with ", code(f"pip install {' '.join(pins)}"), f".{since}"]
    if change and (setting := _tested_setting(change)):
        return why.prose(f"for now, {setting}")
    if change:
        side = int(change.direction == "fix")
        moves = {change.package: (change.before, change.after)}
        needed = {**moves, **({} if change.attribution in ("alone", "package") else change.also_moved)}
        pins = [f"{name}=={move[side]}" for name, move in needed.items() if move[side] not in (None, "absent")]
        if not pins:
            return [f"remove {short(change.package)}."]
        return ["upgrade, with " if side else "for now, go back with ", code(f"pip install {' '.join(pins)}"), "."]
    if told.mismatch in ("symptom", "size"):
        return ["please check that the script shows it as posted, and add your card and ", code("pip freeze"), "."]
    if told.outcome == "no-answer":
        return ["please check that the script runs as posted, and add the output of ", code("pip freeze"), "."]
    return ["please add the output of ", code("pip freeze"), " from a setup that works and from one that does not."]
