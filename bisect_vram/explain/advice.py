"""Remedies that a run has tried."""

from __future__ import annotations

from collections.abc import Sequence

from ..results.cause import Advice
from ..results.result import Change
from ..versions.candidate import Candidate
from .record import Remedy


def version(change: Change, candidate: Candidate | None, words: Sequence[str] = ()) -> Advice:
    """Advise the side that uses less memory, which has been measured. It is ``candidate``, run with ``words``."""
    good = int(change.direction == "fix")
    label = (change.before, change.after)[good]
    if change.arguments:
        text = _arguments(change.arguments, words, ("good", "bad")[good])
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


def _arguments(names: list[str], words: Sequence[str], side: str) -> str:
    given = {word.partition("=")[0] for word in words}
    absent = [name for name in names if name.startswith("-") and name not in given]
    parts = {"leave out `{}`": absent, f"take `{{}}` from the {side} arguments": [n for n in names if n not in absent]}
    text = ", and ".join(part.format("` and `".join(each)) for part, each in parts.items() if each)
    return text[0].upper() + text[1:]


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
    when = f"at the moment “{mark}”" if mark else "once the work is done"
    if remedy.collected < least:
        alone = Advice(text=f"Call `torch.cuda.empty_cache()` {when}.", saved_bytes=remedy.emptied)
        return [alone] if remedy.emptied >= least else []
    text = f"Call `gc.collect()`, then `torch.cuda.empty_cache()`, {when}."
    return [Advice(text=text, saved_bytes=remedy.collected)]
