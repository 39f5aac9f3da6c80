"""Where a later release undoes a rise, upgrading is the first advice."""

from __future__ import annotations

from msgspec.structs import replace

from ..results.result import Change, Result
from ..search.reading import differs
from . import advice


def offer(result: Result) -> None:
    """Each rise's cause gets the last release at which a fix brought its metric back, ahead of its other advice."""
    for scan in (scan for scan in result.scans if scan.within is None):
        place = {label: index for index, label in enumerate(scan.candidates)}
        line = [c for c in result.changes if (c.repro, c.package, c.within) == (scan.repro, scan.package, None)]
        line = sorted((change for change in line if change.after in place), key=lambda change: place[change.after])
        yanked = {point.label for point in result.points if point.yanked and point.package == scan.package}
        for index, rise in enumerate(line):
            fixes = [fix for fix in line[index + 1 :] if _undoes(fix, rise, result) and fix.after not in yanked]
            if fixes and rise.cause and rise.direction == "regression":
                since = replace(fixes[-1], before_bytes=rise.after_bytes, lower_bound=rise.lower_bound)
                rise.cause.advice.insert(0, advice.version(since, None))


def _undoes(fix: Change, rise: Change, result: Result) -> bool:
    """Running out of memory is undone by any release that fits."""
    if (fix.direction, fix.metric) != ("fix", rise.metric):
        return False
    left = fix.after_bytes > rise.before_bytes and differs(
        rise.before_bytes, fix.after_bytes, result.threshold.of(fix.metric)
    )
    return bool(fix.lower_bound if rise.lower_bound else not left)
