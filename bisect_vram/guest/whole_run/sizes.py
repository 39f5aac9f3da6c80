"""Predicts a stretch's allocations for a batch from those of batches of its kind that were really run.

Each size must be ``a * term + b``, for a term such as the length, its square or the number of labels. Nothing
is predicted beyond the shortest or longest batch that was run, or between two that took different paths.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy

from .shapes import Shape
from .tape import Stretch

_FEWEST_SAMPLES = 4
_MANY_SAMPLES = 8  # for a rule that is not exact


class Samples:
    """Of one kind of batch."""

    def __init__(self) -> None:
        self._samples: list[tuple[Shape, Stretch]] = []
        self._rules: dict[tuple[int, bytes], _Rules] = {}

    def add(self, shape: Shape, stretch: Stretch) -> None:
        self._samples.append((shape, stretch))
        self._rules.pop(stretch.structure, None)

    def contradicts(self, shape: Shape, stretch: Stretch) -> bool:
        """Whether a batch of this very shape has done something else."""
        return any(other == shape and not stretch.is_like(done) for other, done in self._samples)

    def predict(self, shape: Shape, negligible: int) -> Stretch | None:
        """A block of a ``negligible`` size that follows no rule takes its size from the next longer batch."""
        below, above = self._nearest(shape, -1), self._nearest(shape, 1)
        if below is None or above is None or below.structure != above.structure:
            return None
        if above.structure not in self._rules:
            self._rules[above.structure] = _Rules([s for s in self._samples if s[1].structure == above.structure])
        sizes = self._rules[above.structure].sizes(shape, below.sizes, above.sizes, negligible)
        if sizes is not None:
            return above._replace(sizes=sizes)
        twins = [stretch for other, stretch in self._samples if other.lengths == shape.lengths]
        return above if len(twins) > 1 and all(numpy.array_equal(each.sizes, above.sizes) for each in twins) else None

    def _nearest(self, shape: Shape, side: int) -> Stretch | None:
        best: tuple[float, Stretch | None] = numpy.inf, None
        for other, stretch in self._samples:
            gaps = [side * (theirs - ours) for theirs, ours in zip(other.lengths, shape.lengths)]
            if min(gaps, default=0) >= 0 and sum(gaps) <= best[0]:
                best = sum(gaps), stretch
        return best[1]


class _Rules:
    """For stretches of one structure. Layers repeat, so thousands of allocations follow a few dozen rules."""

    def __init__(self, samples: list[tuple[Shape, Stretch]]) -> None:
        self._count = len(samples)
        table = numpy.stack([stretch.sizes for _, stretch in samples])
        columns, self._first, rule_of = numpy.unique(table, axis=1, return_index=True, return_inverse=True)
        self._rule_of, self._sizes = rule_of.ravel(), columns[0]
        terms = numpy.stack([_terms(shape) for shape, _ in samples])
        self._origin, terms = terms[0], terms - terms[0]
        # Two values of a term fix a line, and it takes a third to test it.
        testable = (numpy.diff(numpy.sort(terms, axis=0), axis=0) != 0).sum(axis=0) >= 2
        squares = numpy.maximum((terms**2).sum(axis=0), 1)
        #: For each size that varies: the terms that fit it best, their slopes, and how far they miss a sample.
        self._lines: dict[int, tuple[Any, Any, float]] = {}
        for rule, sizes in enumerate(columns.T):
            if (rises := (sizes - sizes[0]).astype(float)).any():
                slopes = rises @ terms / squares
                errors = numpy.where(testable, abs(terms * slopes - rises[:, None]).max(axis=0), numpy.inf)
                best = numpy.flatnonzero(errors <= errors.min() + 0.01)
                self._lines[rule] = best, slopes[best], errors.min()
        self._largest = columns.max(axis=0)
        in_order = sorted(range(len(samples)), key=lambda sample: samples[sample][0].lengths)
        self._never_falls = (numpy.diff(columns[in_order], axis=0) >= 0).all(axis=0) & (len(samples) >= _MANY_SAMPLES)

    def sizes(self, shape: Shape, shorter: Any, longer: Any, negligible: int) -> Any:
        """None unless all the terms that fit best agree."""
        if self._count < _FEWEST_SAMPLES:
            return None
        sizes, terms = self._sizes.copy(), _terms(shape) - self._origin
        for rule, (fitting, slopes, error) in self._lines.items():
            rises = (terms[fitting] * slopes).tolist()
            # A workspace may be rounded in a way of its own, as that of an embedding's gradient is.
            close = self._count >= _MANY_SAMPLES and error <= min(negligible, self._largest[rule] / 200)
            # That of a sum rises in stairs, and is known where both neighbours are on one stair.
            level = self._never_falls[rule] and shorter[self._first[rule]] == longer[self._first[rule]]
            if (error < 0.01 or close) and max(rises) - min(rises) < 0.5:
                sizes[rule] += round(rises[0])
            elif level or self._largest[rule] <= negligible:
                sizes[rule] = longer[self._first[rule]]
            else:
                return None
        return sizes[self._rule_of] if (sizes > 0).all() else None


def _terms(shape: Shape) -> Any:
    return numpy.concatenate([_of_lengths(shape.lengths), shape.counts])


@lru_cache(maxsize=4096)
def _of_lengths(lengths: tuple[int, ...]) -> Any:
    rounded = [-(-length // unit) * unit for length in lengths for unit in (8, 16, 32, 64, 128)]
    factors = numpy.array([1, *(length + more for length in lengths for more in (-1, 0, 1)), *rounded], float)
    return numpy.outer(factors, factors)[numpy.triu_indices(len(factors))]
