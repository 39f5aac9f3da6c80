"""What goes on the page of a history. A matrix's page has the same findings and scenarios."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from ...results.history import FINDINGS, Finding
from ...results.result import DeviceInfo, Result
from ...support.sizes import format_size
from ..content import culprit, frame, pages, proof, why
from ..content.repeat import HOW_TO_GET_IT, command_blocks, script_blocks
from ..content.view import ResultView
from ..filenames import FEED
from ..render.document import Block, Bullets, Filters, Page, Paragraph, Section, Span, Table, Text, Tile, Tiles, code
from ..render.words import series, short, step
from . import scenarios, telling
from .view import HistoryView, Subject, tally

_OPEN_ROWS = 16
_OPEN_FALLS = 6
_MOST_IN_MARKDOWN = 12


def page(view: HistoryView) -> Page:
    history = view.history
    tiles = [
        Tile("Rises that stand", f"{len(view.standing):,}", tally(view.standing), "bad" if view.standing else ""),
        Tile("Rises fixed", f"{len(view.fixed):,}"),
        Tile("Falls", f"{len(view.falls):,}", tally(view.falls)),
        Tile("Scenarios", f"{len({name for name, _ in view.lines}):,}", f"on {series(view.devices, 3)}"),
    ]
    rows: list[list[Text]] = [
        [
            short(each.package) + view.on(each.device),
            short(each.first) + f" to {short(each.last)}" * (each.first != each.last),
            f"{len(each.versions):,}",
        ]
        for each in history.reach
    ]
    reach: list[Block] = [
        Paragraph("Nothing is known of other versions, and not every scenario ran on each of these."),
        Table("", ["Package", "Range", "Versions"], rows, (2,)),
        Paragraph([Span("Atom feed", link=FEED), " · ", code(FINDINGS, FINDINGS), " has all that is on this page."]),
    ]
    sections = [*details(view), Section("What was measured", reach), Section("Repeat a finding", [HOW_TO_GET_IT])]
    dates = list(dict.fromkeys([history.started[:10], history.updated[:10]]))
    footer = f"Made by bisect-vram from results of {' to '.join(dates)}."
    footer += f" {frame.ON_VIRTUAL_FIGURES}." * any(device.startswith("virtual") for device in view.devices)
    title = f"history of {series([short(name) for name in history.names], 3)} · {dates[-1]}"
    return Page(title, view.sentence(), [Tiles(tiles), *overview(view), *sections], footer, FEED)


def overview(view: HistoryView, states: Mapping[str, str] = {}) -> list[Block]:
    """The filters, and a row for each finding. ``states`` has a night's word for a finding, by its id."""
    everything = view.tags([name for name, _ in (*view.lines, *view.findings)], [e.package for e in view.history.lines])
    everything = {
        **everything,
        "package": sorted({*everything["package"], *(f.package for f in view.history.findings)}),
    }
    choices = {kind: words for kind, words in everything.items() if len(words) > 1}
    blocks: list[Block] = [Filters(choices)] if choices else []
    lists = (
        ("Rises that stand", view.standing, _OPEN_ROWS),
        ("Fixed", view.fixed, _OPEN_FALLS),
        ("Falls", view.falls, _OPEN_FALLS),
    )
    for title, findings, most in (each for each in lists if each[1]):
        inner: list[Block] = [_table(view, findings[:most], states)]
        if rest := findings[most:]:
            inner.append(Section(f"{len(rest):,} smaller", [_table(view, rest, states)], folded=True))
        blocks.append(Section(title, inner))
    return [*blocks, Paragraph(Span(telling.CERTAINTIES, "quiet"))] if view.history.findings else blocks


def _table(view: HistoryView, findings: list[Finding], states: Mapping[str, str]) -> Table:
    """All the words share one column, so that it fits a phone."""
    rows: list[list[Text]] = []
    for found in findings:
        cause, link = found.change.cause, f"#{found.id}"
        words: list[str | Span] = [Span(telling.where(found), "strong", link), f": {telling.what(found)}"]
        if cause and cause.proof and cause.proof.hunks:
            words += [", by a change to ", code(short(culprit.main_hunk(cause.proof).function))]
        elif cause and (holder := next(iter(cause.growing or cause.holders), None)):
            words += [", held by ", code(short(holder.name))]
        elif cause and cause.sites:
            words += [", in ", code(short(cause.sites[0].function))]
        words.append(view.on(found.device))
        size = Span(step(found.change), "bad" if found.direction == "rise" else "good")
        if found.state == "fixed":
            words += [", ", Span(telling.fix(found), "strong")]
            size = Span(size.text.replace("▲", "was"), "quiet")
        state = states.get(found.id) or "accepted" * (found.state == "accepted")
        words.append(Span(f" ({'; '.join(filter(None, [state, telling.sureness(found)]))})", "quiet"))
        rows.append([size, words])
    return Table("", ["Change", "Where"], rows, tags=[view.tags_of(found) for found in findings])


def details(view: HistoryView, folders: Mapping[str, str] = {}, compared: Collection[Subject] = ()) -> list[Section]:
    """Each finding in full, and each scenario's chart. ``folders`` has those of a night's bisections, by id."""
    ordered = [*view.standing, *view.fixed, *view.falls]
    cards = [_card(view, found, folders.get(found.id)) for found in ordered]
    for number, (found, card) in enumerate(zip(ordered, cards, strict=True)):
        card.detail = number >= _MOST_IN_MARKDOWN or not found.bisected
    if len(single := [card for found, card in zip(ordered, cards, strict=True) if not found.bisected]) > _OPEN_FALLS:
        cards = [card for found, card in zip(ordered, cards, strict=True) if found.bisected]
        cards.append(Section(f"{len(single):,} that were seen once", single, folded=True, detail=True))
    sections = [Section("Each finding", cards), Section("Scenarios", scenarios.blocks(view, compared), detail=True)]
    return [section for section in sections if section.blocks]


def _card(view: HistoryView, found: Finding, folder: str | None) -> Section:
    change, cause, subject = found.change, found.change.cause, (found.scenario, found.device)
    alone = ResultView(Result(device=DeviceInfo(kind="physical", name=found.device), changes=[change]))
    blocks: list[Block] = [Paragraph([Span("Warning: ", "strong"), warning]) for warning in found.warnings]
    if what_changed := " ".join(culprit.sentences(change)):
        blocks.append(Paragraph([Span("What changed: ", "strong"), *why.prose(what_changed)]))
    blocks += [Paragraph(why.summary(cause)), *proof.blocks(change, cause, found.device)] if cause else []
    if found.direction == "rise" and (found.fixed or found.state != "fixed"):
        way_out = " Or: ".join(telling.way_out(found, found.fixed))
        blocks.append(Paragraph([Span("What to do: ", "strong"), *why.prose(way_out)]))
    facts = [pages.amounts(change, found.device), *_fate(found), *pages.evidence(alone, change)]
    if change.kind == "drift":
        facts.append(f"It is a drift: no single release reaches the threshold.{_halfway(view, found)}")
    elif not found.exact and not change.untested:
        facts.append("Any versions between the two were not measured.")
    if found.also_in:
        facts.append(["Also in ", *_links(view, found.also_in, found.device), "."])
    if found.first_seen:
        facts.append(f"First seen on {found.first_seen[:10]}.")
    blocks += [Bullets(facts), *pages.ruled_out(change)]
    chart = scenarios.trend(view, subject, (found.package, found.metric)) if found.bisected else None
    blocks += [chart] if chart else []
    if cause and (
        more := why.blocks(replace(cause, advice=[]), found.device, (short(found.before), short(found.introduced)))
    ):
        blocks.append(Section("More on the cause", more, folded=True, detail=True))
    if found.command:
        blocks += [Paragraph("To repeat it:" if found.bisected else "To run it again:"), *command_blocks(found.command)]
    if found.bisected and found.script in view.history.scripts:
        blocks += script_blocks(view.history.scripts[found.script])
    else:
        blocks.append(Paragraph(["Its chart and script: ", *_links(view, [found.scenario], found.device), "."]))
    if folder:
        report = code(f"{folder}/report.html", f"{folder}/report.html")
        blocks.append(Paragraph(["In the output folder, ", report, " has every run, beside the body of an issue."]))
    title = f"{telling.title(found)}{view.on(found.device)} ({telling.sureness(found)})"
    return Section(title, blocks, folded=True, anchor=found.id, tags=view.tags_of(found))


def _halfway(view: HistoryView, found: Finding) -> str:
    """The first version of a drift that has most of it."""
    place, start = view.places[found.package], found.change.before_bytes
    parts = {
        label: abs(size - start)
        for line in view.lines.get((found.scenario, found.device), [])
        if (line.package, line.metric) == (found.package, found.metric)
        for label, size in line.figures.items()
        if isinstance(size, int) and place[found.before] < place[label] < place[found.introduced]
    }
    most = min((label for label in parts if 2 * parts[label] > abs(found.bytes)), key=place.__getitem__, default=None)
    return f" {format_size(parts[most])} of it is there by {short(most)}." if most else ""


def _fate(found: Finding) -> list[Text]:
    told: list[Text] = []
    if found.fixed:
        release = Span(f"{short(found.package)} {short(found.fixed)}", "strong")
        told.append(["Fixed: ", release, " is the first later version that was measured without it."])
    if found.reason:
        told.append(f"Accepted: {found.reason}" if found.state == "accepted" else f"A night saw it {found.reason}.")
    return told


def _links(view: HistoryView, names: list[str], device: str) -> list[str | Span]:
    links = [Span(telling.name(name), link=f"#{view.anchor((name, device))}") for name in names]
    return [part for link in links for part in (", ", link)][1:]
