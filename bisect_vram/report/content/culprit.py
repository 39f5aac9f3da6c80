"""The change in a package that is to blame, told without its source lines."""

from __future__ import annotations

import re

from ...results.cause import Cause, Hunk, Proof
from ...results.result import Change
from ..render.words import series, short

_MOST_SITES = 2
_CAST = re.compile(r"(?:\.to\(|dtype ?= ?)torch\.(b?float\d+)\b|\.(float|half|bfloat16|double)\(\)")
_DTYPES = {"float": "float32", "half": "float16", "double": "float64"}


def casts(hunk: Hunk) -> tuple[list[str], list[str]]:
    """The dtypes that only its removed lines cast to, and those that only its added lines do."""
    if not hunk.lines:
        return hunk.casts

    def dtypes(sign: str) -> set[str]:
        code = "\n".join(line.partition("#")[0] for line in hunk.lines if line.startswith(sign))
        return {named or _DTYPES.get(method, method) for named, method in _CAST.findall(code)}

    return sorted(dtypes("-") - dtypes("+")), sorted(dtypes("+") - dtypes("-"))


def main_hunk(proof: Proof) -> Hunk:
    return max(proof.hunks, key=lambda hunk: (any(casts(hunk)), hunk.function not in ("", "<module>")))


def borne_out(cause: Cause) -> list[Hunk]:
    """The suspects that are worth naming by themselves: a setting has undone it, or their file has the memory."""
    if any(each.setting and each.measured for each in cause.advice):
        return cause.hunks
    files = {site.file for site in cause.sites[:_MOST_SITES]}
    files |= {link.file for holder in (*cause.growing[:1], *cause.holders[:1]) for link in holder.chain}
    return [hunk for hunk in cause.hunks if hunk.file in files]


def in_words(change: Change) -> str | None:
    """What changed, then where the memory went."""
    if not change.cause:
        return None
    return " ".join([*sentences(change), *[change.cause.summary] * change.cause.found]) or None


def sentences(change: Change) -> list[str]:
    """The proved patch or else a suspect, and any setting that was seen to undo it."""
    if not (cause := change.cause):
        return []
    told = []
    if (proof := cause.proof) and proof.hunks:
        hunks = [main_hunk(proof), *proof.hunks]
        told.append(f"The change to {_places(hunks, proof.applies_to, proof.taken_from)}, as a patch has proved.")
    elif suspects := borne_out(cause):
        told.append(f"The suspect is the change to {_places(suspects[:1], change.before, change.after)}.")
    if setting := next((each.setting for each in cause.advice if each.setting and each.measured), None):
        told.append(f"A default has changed, and a run with `{setting}` used less memory.")
    return told


def _places(hunks: list[Hunk], removed_from: str, added_from: str) -> str:
    places: dict[tuple[str, str], str] = {}
    for hunk in hunks:
        versions = zip(casts(hunk), (removed_from, added_from), strict=True)
        facts = [f"casts to {series(dtypes)} in {short(version)}" for dtypes, version in versions if dtypes]
        name = "the top level" if hunk.function in ("", "<module>") else f"`{hunk.function}`"
        places.setdefault((hunk.file, hunk.function), f"{name} ({'; '.join([hunk.file, *facts])})")
    return series(list(places.values()), 3)
