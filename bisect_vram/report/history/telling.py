"""What is said of one finding. Wherever it is named, it is with how sure it is."""

from __future__ import annotations

from ...results.findings import SCENARIO
from ...results.history import Finding
from ..content.sureness import doubts, warned
from ..render.words import count, short, step

CERTAINTIES = (
    "Proved: a patch of the changed lines alone brings it about, or undoes it. "
    "Confirmed: a second run of both versions showed it too. "
    "Seen once: one run of each, so another package or noise may be the cause."
)


def name(scenario: str) -> str:
    return short(scenario.removeprefix(SCENARIO))


def where(found: Finding) -> str:
    return f"{short(found.package)} {short(found.before)} → {short(found.introduced)}"


def what(found: Finding) -> str:
    others = f" and {count(len(found.also_in), 'other')}" * bool(found.also_in)
    return f"{short(found.metric)} of {name(found.scenario)}{others}"


def sureness(found: Finding) -> str:
    between = ["somewhere in this range"] * (not found.exact and found.change.kind != "drift")
    return "; ".join([found.certainty, *between, *doubts(found.change), *warned(found.warnings)])


def fix(found: Finding) -> str:
    return f"fixed in {short(found.package)} {short(found.fixed)}" if found.fixed else found.reason or "fixed"


def way_out(rise: Finding, fixed: str | None) -> list[str]:
    """Best first: upgrading comes before a setting, and that before going back."""
    tried = [advice.text for advice in rise.change.cause.advice if advice.measured] if rise.change.cause else []
    upgrade = [f"Upgrade to {pin(rise.package, fixed)}."] if fixed else []
    return list(dict.fromkeys(upgrade + (tried or [f"Pin {pin(rise.package, rise.before)}."])))


def pin(package: str, label: str) -> str:
    return f"`{package}=={label}`" if short(label) == label else f"{package} at commit `{short(label)}`"


def title(found: Finding) -> str:
    if found.state == "fixed":
        fixed = fix(found)
        return f"{fixed[0].upper()}{fixed[1:]}: {what(found)} had risen ({step(found.change)[2:]}) at {where(found)}"
    return f"{step(found.change)} in {what(found)}, {where(found)}"
