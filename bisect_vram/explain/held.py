"""Who holds the memory at the moments of one run, and the words for those moments and holders."""

from __future__ import annotations

import re
from collections import Counter

from msgspec.structs import replace

from ..guest.protocol import STEP_MOMENT
from ..results.cause import Held, Holder, Link
from . import holders, sites, usage
from .record import Chain, Frame, Look, Moment
from .side import Side
from .suspects import Suspects

_LEAST = 1 << 20
_OUTSIDE = ("outside", "tensor")
_CELL = re.compile(r"# Cell (\d+)")


def looks(side: Side) -> list[Look]:
    """With the moment when memory ran out, and that after the script's names were dropped."""
    moments = side.record.moments
    others = [
        Look(why, moments[why].stack, moments[why]) for why in ("oom", "uncollected", "residual") if why in moments
    ]
    return [*side.record.looks, *others]


def rounds(side: Side) -> list[tuple[Look, Look]]:
    """Two looks at each loop in which memory grew. Optimizer steps count as a loop, with no place."""
    record = side.record
    of_loops = [look for look in record.looks if look.why == "round"]
    of_steps = [
        Look("round", 0, record.moments[STEP_MOMENT.format(step)], round=step, backwards=step)
        for step in record.steps[-2:]
        if side.per_step
    ]
    return [pair for each in (of_steps, of_loops) for pair in zip(each[::2], each[1::2], strict=False)]


def at_moments(side: Side) -> list[Held]:
    """Moments with the same holders are told as one."""
    found: dict[tuple[tuple[str, int], ...], tuple[Held, list[str]]] = {}
    for look in (look for look in side.record.looks if look.why != "round"):
        # In the middle of a statement, Python itself has the values of an expression, and they look like C's.
        chains = [chain for chain in look.moment.chains if look.why != "fullest" or chain.root.form not in _OUTSIDE]
        named = holders.compare(side, Moment(chains=chains), Moment(), Suspects.nobody())
        if named := [holder for holder in named if holder.bytes >= _LEAST]:
            first = Held(moment="", allocated=look.moment.allocated, holders=named)
            found.setdefault(tuple((holder.name, holder.bytes) for holder in named), (first, []))[1].append(
                when(side, look)
            )
    return [replace(held, moment=series(moments)) for held, moments in found.values()]


def in_cells(side: Side, text: str) -> str:
    """For a notebook: the text with cells in place of the lines of the script that was made of it."""

    def cell(match: re.Match[str]) -> str:
        outline = side.outline(match[1]) if match[1] in side.loose else None
        above = reversed(outline.lines[: int(match[2])] if outline else [])
        headings = ((line, heading) for line, each in enumerate(above) if (heading := _CELL.fullmatch(each)))
        return next((f"line {line} of cell {heading[1]}" for line, heading in headings), match[0])

    return re.sub(r"([^\s(]+\.py):(\d+)", cell, text)


def when(side: Side, look: Look) -> str:
    if look.why == "freeing":
        frames = [frame for frame in side.record.stack(look.stack) if usage.in_script(side, frame)]
        return f"after `{look.call}` ({', called from '.join(line(side, frame) for frame in frames[:2])})"
    if look.why == "fullest":
        return "near the peak" if look.moment.allocated >= side.record.figure("peak") / 2 else "between calls"
    if look.why == "round":
        return f"after {look.round - 1:,} rounds of the loop at {loop(side, look)}"
    return {"last line": "at the script's last line", "oom": "when memory ran out"}.get(
        look.why, "after the script ends"
    )


def loop(side: Side, look: Look) -> str:
    """The line of the ``for`` or ``while``. A library's loop is given by the script's line that led to it."""
    frames = side.record.stack(look.stack)
    file, number, function = frame = next((each for each in frames if usage.in_script(side, each)), frames[0])
    if frame == frames[0]:
        above = (each for each in range(number, 0, -1) if side.text((file, each, "")).startswith(("for ", "while ")))
        frame = file, next(above, number), function
    return line(side, frame)


def line(side: Side, frame: Frame) -> str:
    return f"{side.relative(frame[0])}:{frame[1]}"


def place(link: Link) -> str:
    return f" ({link.file}:{link.line})" if link.file and link.line else ""


def name(holder: Holder) -> str:
    """With backticks if it is code, and with its line."""
    text = holder.name if holder.in_words else f"`{holder.name}`"
    return text + (place(holder.chain[holder.telling]) if holder.chain and not holder.outside_python else "")


def kinds(chains: list[Chain]) -> str:
    """Such as " of weights and optimizer state", or nothing if much of it has no name."""
    sizes = Counter(sites.split([group for chain in chains for group in chain.groups]))
    named = [kind for kind, size in sizes.most_common() if size >= sizes.total() / 10]
    return "" if "other" in named or not named else f" of {series(named)}"


def series(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
