"""What the terminal says for ``check``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...results.check import Check, Coverage, Effect, Known
from ..content.why import prose
from ..render.document import Span, Text, code
from ..render.words import count, one_line, series, shell, short, signed, step
from . import telling
from .view import tally

_RISES_IN_FULL, _SAVINGS_IN_FULL = 10, 3
_UNKNOWN = {
    "older": "is older than the data",
    "newer": "is newer than the data",
    "gap": "lies between the versions that were measured",
    "unclear": "is not stated as one release",
}


def paragraphs(answer: Check) -> list[list[Text]]:
    return [
        [Span(one_line(_verdict(answer)), "strong")],
        *_section("Known rises in these versions", answer.findings, _RISES_IN_FULL),
        *_section("Rises that these versions may have", answer.possible, _RISES_IN_FULL),
        *_section("Savings in newer releases", answer.savings, _SAVINGS_IN_FULL),
        [
            Span(f"How far the data reaches (last added to on {one_line(answer.updated[:10])})", "strong"),
            *_reach(answer),
        ],
    ]


def _section(title: str, found: Sequence[Known], in_full: int) -> list[list[Text]]:
    if not found:
        return []
    shown = [[_heading(each), *(["  ", *line] for line in _details(each))] for each in found[:in_full]]
    rest: list[Text] = [_heading(each) for each in found[in_full:]]
    rest += [Span("--json has the details of each.", "quiet")] * bool(rest)
    return [[Span(title, "strong")], *shown, rest]


def _heading(found: Known) -> Text:
    rise = found.direction == "rise"
    size = step(found.change) if found.change.lower_bound else f"{'▲' if rise else '▼'} {signed(found.bytes)}"
    where = f" in {telling.what(found)}, {telling.where(found)}, on {found.device} ({telling.sureness(found)})"
    return [Span(size, "bad" if rise else "good"), " ", one_line(where)]


def _details(found: Known) -> Iterator[list[str | Span]]:
    if found.matches:
        shared = series(["training" if word in ("train", "tune") else word for word in found.matches])
        yield [Span(one_line(f"Matches your script: {shared}."), "strong")]
    if found.doubt:
        yield [one_line(found.doubt)]
    if others := found.effects[1:]:
        yield [f"Also in {series([_effect(each, found) for each in others])}."]
    if found.state == "accepted":
        yield [one_line(f"Accepted: {found.reason}")]
    if found.cause:
        yield ["Cause: ", *prose(one_line(found.cause))]
    elif found.command:
        yield ["Its cause is not known yet. To find it: ", code(one_line(shell(found.command)))]
    yield ["Way out: " if found.direction == "rise" else "To get it: ", *prose(one_line(" Or: ".join(found.way_out)))]


def _effect(effect: Effect, found: Known) -> str:
    metric = f" of {short(effect.metric)}" * (effect.metric != found.metric)
    return telling.name(effect.scenario) + (f" ({signed(effect.bytes)}{metric})" if effect.bytes else "")


def _reach(answer: Check) -> Iterator[Text]:
    for each in (each for each in answer.reach if each.status != "no data"):
        torch = f", with torch {series(each.torch)}" * bool(each.torch)
        versions = ", ".join(map(short, each.versions))
        data = f"{short(each.package)}: {count(each.scenarios, 'scenario')} on {each.device}{torch}, at {versions}."
        yield ["  ", one_line(f"{data} {_place(each)}", 20_000)]
    if lacking := [_name(each) for each in answer.reach if each.status == "no data"]:
        yield ["  ", one_line(f"There is no data on {series(lacking, 20, 'or')}.")]


def _name(each: Coverage) -> str:
    return f"{short(each.package)} {short(each.installed or '')}".strip()


def _place(each: Coverage) -> str:
    if each.status == "not installed":
        return "It is not in this environment."
    if each.status != "measured":
        return f"Yours{f', {each.installed},' if each.installed else ''} {_UNKNOWN[each.status]}."
    ran = f"Yours, {each.installed}, was measured in {each.scenarios_here:,} of them."
    return f"{ran} Rises up to {short(each.versions[0])} are not known."


def _verdict(answer: Check) -> str:
    had, measured = answer.findings, [each for each in answer.reach if each.status == "measured"]
    if had:
        told = [f"{count(len(had), 'known rise')} {'applies' if len(had) == 1 else 'apply'} ({tally(list(had))})."]
    elif compared := [each for each in measured if each.installed != each.versions[0]]:
        where = (f"{_name(each)} ({each.scenarios_here:,} of {count(each.scenarios, 'scenario')})" for each in compared)
        told = [f"No known rise applies to {series(list(where), last='or')}."]
    else:
        told = ["The data cannot say whether these versions have a rise."]
    if answer.repro and had:
        matching = sum(bool(each.matches) for each in had)
        told.append(f"Of these, {matching or 'none'} {'match' if matching > 1 else 'matches'} {answer.repro}.")
    if answer.possible:
        told.append(f"{count(len(answer.possible), 'rise')} may apply.")
    if answer.savings:
        told.append(f"{count(len(answer.savings), 'newer release')} would save memory in some scenario.")
    if unknown := [_name(each) for each in answer.reach if each.status in (*_UNKNOWN, "no data")]:
        told.append(f"Not measured, and so not cleared: {series(list(dict.fromkeys(unknown)), 20)}.")
    return f"{answer.environment}: {' '.join(told)}"
