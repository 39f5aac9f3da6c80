"""Who holds the memory at the moments of one run, and the words for those moments and holders."""

from __future__ import annotations

from collections import Counter

from ..guest.protocol import STEP_MOMENT
from ..results.cause import Held, Holder, Link
from . import holders, sites, usage
from .record import Chain, Frame, Look, Moment
from .side import Side
from .suspects import Suspects

_LEAST = 1 << 20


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
    """A moment with the same holders as the one before is told with it."""
    found: list[Held] = []
    for look in side.record.looks:
        moment = Moment(chains=look.moment.chains)
        named = [each for each in holders.compare(side, moment, Moment(), Suspects.nobody()) if each.bytes >= _LEAST]
        if look.why == "round" or not named:
            continue
        if found and [(each.name, each.bytes) for each in found[-1].holders] == [(e.name, e.bytes) for e in named]:
            found[-1].moment += f" and {when(side, look)}"
        else:
            found.append(Held(moment=when(side, look), allocated=look.moment.allocated, holders=named))
    return found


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
