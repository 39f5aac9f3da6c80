"""Remedies that a run has tried."""

from __future__ import annotations

from ..results.cause import Advice
from ..results.result import Change
from ..support.sizes import format_size
from ..versions.candidate import Candidate
from .record import Remedy


def version(change: Change, candidate: Candidate | None) -> Advice:
    """Advise the version that uses less memory, which has been measured. ``candidate`` is that version."""
    good = int(change.direction == "fix")
    label = (change.before, change.after)[good]
    if change.arguments:
        text = f"Give `{'` and `'.join(change.arguments)}` as the {('good', 'bad')[good]} arguments do"
    elif change.kind == "variant":
        text = f"Run it as {label}"
    else:
        pins = {} if change.attribution == "others" else {change.package: label}
        if change.attribution not in ("alone", "package"):
            pins |= {name: version for name, versions in change.also_moved.items() if (version := versions[good])}
        wanted = [_requirement(name, version) for name, version in (pins or {change.package: label}).items()]
        text = f"{'Upgrade to' if good else 'Pin'} {' with '.join(wanted)}"
        text += ", though that release was yanked" if candidate and candidate.yanked else ""
    if change.lower_bound:
        return Advice(text=f"{text}, which does not run out of memory.", saved_bytes=0)
    return Advice(text=f"{text}.", saved_bytes=abs(change.after_bytes - change.before_bytes))


def _requirement(package: str, version: str) -> str:
    return (
        f"{package} at commit `{version[:10]}`"
        if len(version) == 40 and version.isalnum()
        else f"`{package}=={version}`"
    )


def cleanup(remedy: Remedy | None, mark: str, least: int) -> list[Advice]:
    """``mark`` is where it was tried; "" is the end of the script."""
    if remedy is None or max(remedy.collected, remedy.returned) < least:
        return []
    when = f"at the mark {mark}" if mark else "once the work is done"
    if remedy.collected < least:
        alone = Advice(text=f"Call `torch.cuda.empty_cache()` {when}.", saved_bytes=remedy.emptied)
        return [alone] if remedy.emptied >= least else []
    text = (
        f"Call `gc.collect()`, then `torch.cuda.empty_cache()`, {when}: the card gets {format_size(remedy.returned)} "
        f"back, against {format_size(remedy.emptied)} from `empty_cache()` alone."
    )
    return [Advice(text=text, saved_bytes=remedy.collected)]
