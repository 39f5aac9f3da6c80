"""Which of the changes found among commits explain a change that was seen around them."""

from __future__ import annotations

from collections.abc import Sequence

from ..results.result import Change

_SAME_SIZE = 0.1  # two changes are one size when they differ by less than this share
_LEAST_SHARE = 0.5  # of the outer change, for a lone inner one


def accounting_for(outer: Change, inner: Sequence[Change]) -> list[Change]:
    """``inner`` is in the order of history. Empty if nothing in it, or more than one thing, could be the reason."""
    lasting = _lasting([change for change in inner if change.metric == outer.metric])
    alike = [change for change in lasting if change.direction == outer.direction]
    if outer.lower_bound or any(change.lower_bound for change in alike):  # There are no sizes to compare.
        alike = [change for change in alike if change.lower_bound] or alike
        return alike if len(alike) == 1 else []
    matching = [change for change in alike if _same_size(_delta(change), _delta(outer))]
    if len(matching) == 1:
        return matching
    if _same_size(sum(map(_delta, lasting)), _delta(outer)):
        return lasting
    return alike if len(alike) == 1 and abs(_delta(alike[0])) >= _LEAST_SHARE * abs(_delta(outer)) else []


def _lasting(changes: Sequence[Change]) -> list[Change]:
    """Without each change that a later one plainly takes back, and without that later one."""
    kept: list[Change] = []
    for change in changes:
        undone = [earlier for earlier in kept if _undoes(change, earlier)]
        # A step from a release branch to its fork point drops the cherry-picks, whose originals come later.
        undone = [earlier for earlier in undone if not (earlier.commit or earlier.untested)][:1] or undone
        if len(undone) == 1:
            kept.remove(undone[0])
        else:
            kept.append(change)
    return kept


def _undoes(later: Change, earlier: Change) -> bool:
    if later.lower_bound or earlier.lower_bound:
        return bool(later.lower_bound and earlier.lower_bound) and later.direction != earlier.direction
    return _same_size(_delta(later), -_delta(earlier))


def _delta(change: Change) -> int:
    return change.after_bytes - change.before_bytes


def _same_size(a: int, b: int) -> bool:
    return abs(a - b) <= _SAME_SIZE * max(abs(a), abs(b))
