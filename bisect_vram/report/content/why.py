"""The part of a report that says why."""

from __future__ import annotations

from itertools import groupby

from ...results.cause import Advice, Allocation, Cause, Held, Holder, Link, OutOfMemory, Segment, Site
from ...support.sizes import format_size
from ..render.document import Block, Bullets, CodeBlock, Paragraph, Section, Span, Table, Text, code
from ..render.words import count, series, signed

_OPEN_HOLDERS = 2
_OPEN_HUNKS = 1
_OPEN_SITES = 6
_MOST_CALLERS = 4
_MOST_LINKS = 5
_MOST_ON_A_LINE = 4


def blocks(cause: Cause, device: str, sides: tuple[str, str] | None) -> list[Block]:
    """``sides`` names before and after; a lone measurement has none."""
    parts: list[Block] = [Paragraph(Span(note.replace("`", ""), "quiet")) for note in cause.notes]
    helps = [Section("What helps", [Bullets([advice(each, device) for each in cause.advice])])] if cause.advice else []
    if cause.culprit:
        parts += [*helps, Section("Who holds it", _holder(cause.culprit, device, freed=False))]
    if cause.growing:
        parts.append(Section("What grows with each step", _holders(cause.growing, device)))
    if cause.oom:
        parts.append(Section("Where memory ran out", _out_of_memory(cause.oom, device)))
    if cause.holders:
        freed = any("gc.collect()" in tested.text for tested in cause.advice)
        parts.append(Section(f"Who holds the memory {cause.moment}", _holders(cause.holders, device, freed)))
    for held in cause.held:
        title = f"Who holds the memory {held.moment.replace('`', '')}"
        parts.append(Section(title, _holders(held.holders, device), folded=True))
    if cause.saved:
        parts.append(Section("What keeps tensors for the backward pass", [_saved(cause.saved, device, bool(sides))]))
    if cause.segments:
        parts.append(Section(f"What keeps memory reserved {cause.moment}", [_segments(cause.segments, device)]))
    if cause.split:
        parts.append(Section("What the peak is made of", [_split(cause.split, device)]))
    secondary = bool(cause.holders or cause.segments or cause.growing)
    alive = Section(f"What is alive {cause.moment}", _alive(cause, device, sides), secondary)
    code_changes = Section("Suspects among the changed lines", [] if cause.proof else _hunks(cause))
    parts += [
        section for section in ([code_changes, alive] if alive.folded else [alive, code_changes]) if section.blocks
    ]
    parts += [] if cause.culprit else helps
    if cause.snapshots:
        files = Bullets([code(name, name) for name in cause.snapshots])
        viewer = Paragraph(
            ["Open them in ", Span("PyTorch's memory viewer", link="https://pytorch.org/memory_viz"), "."]
        )
        parts.append(Section("PyTorch snapshots", [files, viewer], folded=True, detail=True))
    return parts


def summary(cause: Cause, details: bool = True) -> list[str | Span]:
    if not cause.found:
        return [Span(cause.summary.replace("`", ""), "quiet")]
    text = " ".join([cause.summary, *cause.details * details])
    return [Span("Largest: " if cause.healthy else "Cause: ", "strong"), *prose(text)]


def split(cause: Cause) -> list[str | Span]:
    """One line on what the peak is made of; empty for a cause that does not say."""
    parts = [f"{kind} {format_size(size)}" for kind, size in cause.split.items() if size]
    return [Span("At the peak: ", "strong"), f"{series(parts, len(parts))}."] if parts else []


def held_line(held: Held) -> list[str | Span]:
    """The largest holders at one moment."""
    line: list[str | Span] = [Span("Held ", "strong"), *prose(held.moment), f", of {format_size(held.allocated)}"]
    shown = [each for each in held.holders[:_MOST_ON_A_LINE] if each.bytes >= held.holders[0].bytes / 50]
    for index, holder in enumerate(shown):
        line += [", " if index else ": ", *holder_name(holder), f" ({format_size(holder.bytes)})"]
    return [*line, "."]


def saved_line(cause: Cause) -> list[str | Span]:
    """For the ``ctx`` of a custom function. What torch's own functions keep is no news beside their call sites."""
    custom = (holder for holder in cause.saved if not (holder.chain[0].file or "torch/").startswith("torch/"))
    for holder in custom:
        more = " more" * (not cause.split)
        size = format_size(holder.bytes - holder.other_bytes)
        return [*located(holder.chain[0]), f" keeps {size}{more} for the backward pass."]
    return []


def short_chain(holder: Holder) -> str:
    """A chain on one line. However long it is, its two ends and the link that names the holder stay."""
    last = len(holder.chain) - 1
    wanted = dict.fromkeys([0, holder.telling, last, min(holder.telling + 1, last), *range(1, last)])
    kept = list(wanted)[:_MOST_LINKS]
    names = [link.name if place in kept else "…" for place, link in enumerate(holder.chain)]
    return " → ".join(name for name, _ in groupby(names))


def holder_name(holder: Holder) -> list[str | Span]:
    return prose(holder.name) if holder.in_words else [code(holder.name)]


def advice(tested: Advice, device: str) -> list[str | Span]:
    if not tested.measured:
        return [*prose(tested.text.rstrip(".")), Span(" (not measured)", "quiet")]
    size = format_size(tested.saved_bytes)
    saved = f": saves {size}" if tested.saved_bytes > 0 and size not in tested.text else ""
    return [*prose(tested.text.rstrip(".")), Span(f" (tested on {device}{saved})", "quiet")]


def prose(text: str) -> list[str | Span]:
    """One of our own sentences, in which backticks stand around code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return [text]
    return [code(part) if index % 2 else part for index, part in enumerate(parts)]


def place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file or ""


def located(link: Link | Site) -> list[str | Span]:
    name = link.name if isinstance(link, Link) else link.function
    where = place(link.file, link.line)
    return [
        name if name.startswith("the ") else code(name.replace("`", "")),
        Span(f" {where}", "quiet") if where else "",
    ]


def _holders(holders: list[Holder], device: str, freed: bool = False) -> list[Block]:
    """``freed``: a run has shown that collecting garbage frees the cycles among them."""
    parts: list[Block] = []
    for holder in holders[:_OPEN_HOLDERS]:
        parts += _holder(holder, device, freed)
    if rest := holders[_OPEN_HOLDERS:]:
        more = [block for holder in rest for block in _holder(holder, device, freed)]
        parts.append(Section(count(len(rest), "smaller holder"), more, folded=True))
    return parts


def _holder(holder: Holder, device: str, freed: bool) -> list[Block]:
    facts = [f"{count(holder.tensors, 'tensor')}" if holder.tensors else "", device]
    if holder.other_bytes:
        facts.append(f"{format_size(holder.other_bytes)} in the other run")
    size = format_size(holder.bytes)
    if holder.per_step:
        facts.insert(0, f"{size} by step {holder.step:,}")
        size = f"{format_size(holder.per_step)} a step"
    text = [Span(size, "strong"), " held by ", *holder_name(holder)]
    text.append(Span(f" ({'; '.join(filter(None, facts))})", "quiet"))
    if holder.cycle and freed:
        text += [". Only a reference cycle keeps it, so ", code("gc.collect()"), " frees it."]
    elif holder.cycle:
        text.append(". No variable leads to this cycle.")
    if holder.outside_python:
        text.append(". The holder is outside Python.")
    chain = [Bullets([located(link) for link in holder.chain], chain=True)] if holder.chain else []
    also = [part for link in holder.also[:_MOST_CALLERS] for part in (", ", *located(link))][1:]
    return [Paragraph(text), *chain, *([Paragraph(["Also held by ", *also, "."])] if also else [])]


def _alive(cause: Cause, device: str, sides: tuple[str, str] | None) -> list[Block]:
    columns = [*sides, "Difference"] if sides else ["Size"]

    def figures(before: int, after: int) -> list[Text]:
        if not sides:
            return [format_size(max(before, after))]
        return [format_size(before), format_size(after), Span(signed(after - before), "strong")]

    def sites(chosen: list[Site]) -> Table:
        rows = [[located(site), site.kind, *figures(site.before_bytes, site.after_bytes)] for site in chosen]
        return Table(f"By call site, on {device}", ["Allocated in", "Kind", *columns], rows, (2, 3, 4))

    parts: list[Block] = []
    if cause.sites:
        parts.append(sites(cause.sites[:_OPEN_SITES]))
        first = cause.sites[0]
        if sides and (first.before_blocks or first.after_blocks):
            parts.append(_blocks(first, sides))
        if callers := [located(frame) for frame in first.stack]:
            title = (
                f"What allocated the weights of {first.function}" if first.layer else f"The callers of {first.function}"
            )
            parts.append(Section(title, [Bullets(callers, chain=True)], True))
    if rest := cause.sites[_OPEN_SITES:]:
        parts.append(Section(count(len(rest), "more call site"), [sites(rest)], folded=True))
    kinds = [[kind, *figures(*sizes)] for kind, sizes in cause.kinds.items() if any(sizes)]
    if kinds and not (cause.split and cause.moment == "at the peak"):
        parts.append(Table(f"By kind, on {device}", ["Kind", *columns], kinds, (1, 2, 3)))
    return parts


def _blocks(site: Site, sides: tuple[str, str]) -> Table:
    def row(label: str, blocks: Allocation) -> list[Text]:
        return [label, [code(blocks.function)] if blocks.function else "", ", ".join(blocks.operators), str(blocks)]

    both = zip(sides, (site.before_blocks, site.after_blocks), strict=True)
    rows = [row(label, blocks) for label, each in both for blocks in each]
    return Table("The largest blocks of the first call site", ["In", "Called", "Operators", "Blocks"], rows, ())


def _saved(holders: list[Holder], device: str, compared: bool) -> Table:
    rows: list[list[Text]] = [
        [located(each.chain[0]), f"{each.tensors:,}", format_size(each.bytes), format_size(each.other_bytes)]
        for each in holders
    ]
    columns = ["Kept in", "Tensors", "Size", "In the other run"][: 3 + compared]
    return Table(f"By autograd function, on {device}", columns, [row[: len(columns)] for row in rows], (1, 2, 3))


def _split(sizes: dict[str, int], device: str) -> Table:
    total = sum(sizes.values()) or 1
    rows: list[list[Text]] = [[kind, format_size(size), f"{size / total:.0%}"] for kind, size in sizes.items()]
    return Table(f"The peak, on {device}", ["Kind", "Size", "Share"], rows, (1, 2))


def _segments(segments: list[Segment], device: str) -> Table:
    rows: list[list[Text]] = [
        [
            format_size(segment.size) + (f" in {segment.count:,}" if segment.count > 1 else ""),
            format_size(segment.cached),
            located(segment.created_by) if segment.created_by else "unknown",
            series([f"{s.function} ({format_size(max(s.before_bytes, s.after_bytes))})" for s in segment.pinned_by], 4)
            or ["nothing: ", code("empty_cache()"), " returns it"],
        ]
        for segment in segments
    ]
    return Table(f"Segments with free space, on {device}", ["Size", "Free", "Created by", "Pinned by"], rows, (0, 1))


def _out_of_memory(oom: OutOfMemory, device: str) -> list[Block]:
    request = "A request" if oom.requested is None else f"A request for {format_size(oom.requested)}"
    capacity = f" of {format_size(oom.capacity)}" if oom.capacity else ""
    totals = f"{format_size(oom.allocated)} allocated and {format_size(oom.reserved)} reserved{capacity}"
    stack = [Bullets([located(frame) for frame in oom.stack], chain=True)] if oom.stack else []
    return [Paragraph(f"{request} failed on {device}, with {totals}."), *stack]


def _hunks(cause: Cause) -> list[Block]:
    shown: list[list[Block]] = [
        [
            Paragraph(located(Link(name=hunk.function, file=hunk.file, line=hunk.line))),
            *([CodeBlock("\n".join(hunk.lines), "diff")] if hunk.lines else []),
        ]
        for hunk in cause.hunks
    ]
    parts = [block for hunk in shown[:_OPEN_HUNKS] for block in hunk]
    if parts:
        parts.insert(
            0,
            Paragraph(
                Span("Ranked by how much of the change can be traced to them. No patch has tested them.", "quiet")
            ),
        )
    if rest := shown[_OPEN_HUNKS:]:
        parts.append(
            Section(count(len(rest), "more changed function"), [block for hunk in rest for block in hunk], folded=True)
        )
    return parts
