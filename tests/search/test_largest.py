"""The search for the largest value that fits, on made-up memory curves."""

import random
from functools import partial
from statistics import mean

import pytest

from bisect_vram.search.largest import Attempt, Largest

VALUES, ROOM = range(1, 513), 24 << 30


def search(attempt, values=VALUES, neighbour=None):
    tried = {}
    while (value := (state := Largest(values, ROOM, tried, neighbour)).next_value()) is not None:
        assert value in values and value not in tried
        tried[value] = attempt(value)
    return state


def curve(limit, weights=0.3, power=1, waste=0.02):
    """Memory that grows from the weights and fills the room, but for fragments, just after ``limit``."""

    def attempt(value):
        peak = int(ROOM * (1 - waste) * (weights + (1 - weights) * (value / (limit + 0.5)) ** power))
        return Attempt("fits", peak) if value <= limit else Attempt("too-large", min(peak, ROOM))

    return attempt


def test_twelve_runs_are_enough_however_the_peaks_and_the_neighbour_mislead():
    chance = random.Random(0)
    peaks = [lambda value: 0, lambda value: value, lambda value: ROOM, lambda value: chance.randrange(2 * ROOM)]
    peaks += [lambda value, other=other: curve(other)(value).peak for other in (3, 60, 500)]
    neighbours = [None, None, *(search(curve(limit)) for limit in (0, 5, 300, 512))]
    for limit in [*range(513)] * 2:
        peak, neighbour = chance.choice(peaks), chance.choice(neighbours)
        found = search(lambda v: Attempt("fits" if v <= limit else "too-large", peak(v)), VALUES, neighbour)  # noqa: B023
        assert found.settled and found.floor == limit and len(found.tried) <= 12
        assert {each for each in (limit, limit + 1) if each in VALUES} <= found.tried.keys()


@pytest.mark.parametrize("values", [range(0, 1), range(7, 9), range(100, 131), range(0, 10**12)])
def test_any_range(values):
    for limit in {values.start - 1, values.start, values[len(values) // 3], values[-1]}:
        found = search(lambda value: Attempt("fits" if value <= limit else "too-large", 5), values)  # noqa: B023
        assert found.settled and found.floor == limit


def test_peaks_and_the_neighbour_save_runs():
    limits = range(1, 200, 3)
    alone = [search(curve(limit)) for limit in limits]
    assert mean(len(found.tried) for found in alone) < 8  # Bisection takes 9 or 10.
    assert {len(search(curve(found.floor), neighbour=found).tried) for found in alone} == {2}
    assert mean(len(search(curve(found.floor * 2 // 3), neighbour=found).tried) for found in alone) < 6


def test_fragments_are_allowed_for():
    def attempt(value, limit, error):
        return curve(limit, waste=0.22)(value)._replace(reserved=curve(limit, waste=error)(value).peak)

    for error in (-0.03, 0, 0.03):
        runs = [len(search(partial(attempt, limit=limit, error=error)).tried) for limit in range(2, 64, 3)]
        assert mean(runs) < 6.5


def test_a_failure_is_never_taken_for_either_side_of_the_limit():
    chance = random.Random(1)
    for _ in range(300):
        limit, broken = chance.randrange(513), set(chance.sample(VALUES, chance.choice([3, 100, 400])))
        found = search(lambda value: Attempt("failed") if value in broken else curve(limit)(value))  # noqa: B023
        assert len(found.tried) <= 12
        assert found.floor == limit if found.settled else broken & found.tried.keys()


def test_failures_away_from_the_limit_are_gone_around_and_a_broken_script_is_given_up():
    for fails in (lambda value: value == 1, lambda value: value > 41, lambda value: value == 22):
        found = search(lambda value: Attempt("failed") if fails(value) else curve(40)(value))  # noqa: B023
        assert found.settled and found.floor == 40
    assert len(search(lambda value: Attempt("failed")).tried) == 3
