import math

from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_vram.search.minimise import minimise

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@st.composite
def worlds(draw):
    names = [f"p{number}" for number in range(draw(st.integers(1, 60)))]
    culprits = draw(st.frozensets(st.sampled_from(names), min_size=1, max_size=3))
    pairs = draw(st.lists(st.tuples(st.sampled_from(names), st.sampled_from(names)), max_size=5))
    return names, culprits, pairs


def closed(chosen, needs):
    while more := {second for first, second in needs if first in chosen} - chosen:
        chosen |= more
    return chosen


@quick
@given(worlds())
def test_finds_exactly_the_interacting_set_in_few_tests(world):
    names, culprits, _ = world
    tried = []
    found = minimise(names, lambda chosen: tried.append(chosen) or culprits <= chosen)
    assert found.changes == found.needed == culprits
    assert len(tried) == len(set(tried)) <= len(culprits) * (2 * math.log2(len(names)) + 4)


@quick
@given(worlds())
def test_only_what_the_resolver_forces_joins_the_culprits(world):
    names, culprits, needs = world

    def test(chosen):
        assert closed(chosen, needs) == chosen
        return culprits <= chosen

    found = minimise(names, test, lambda chosen: closed(chosen, needs))
    assert found.changes == closed(culprits, needs)
    assert found.needed <= culprits


@quick
@given(worlds())
def test_crashing_mixtures_never_convict_an_innocent_package(world):
    names, culprits, needs = world
    found = minimise(names, lambda chosen: culprits <= chosen if closed(chosen, needs) == chosen else None)
    assert found.needed <= culprits <= found.changes == closed(found.changes, needs)


@quick
@given(st.integers(1, 8), st.randoms(use_true_random=False))
def test_any_answers_leave_a_set_that_was_seen_to_have_the_effect(size, random):
    names = list("abcdefgh"[:size])
    answers = {frozenset(names): True, frozenset(): False}
    found = minimise(names, lambda chosen: answers.setdefault(chosen, random.choice([True, False, None])))
    assert answers[found.changes] is True
    assert all(answers[found.changes - {name}] is not True for name in found.changes)
    assert all(answers[found.changes - {name}] is False for name in found.needed)


def test_the_likeliest_package_takes_one_test():
    tried = []
    minimise(list("abcdefgh"), lambda chosen: tried.append(chosen) or "a" in chosen)
    assert tried == [{"a"}]


def test_an_unresolvable_mixture_is_never_tested():
    def complete(chosen):
        return None if len(chosen & {"a", "b"}) == 1 else chosen

    found = minimise(list("abcd"), lambda chosen: {"a", "b"} <= chosen or ("c" in chosen and None), complete)
    assert (found.changes, found.needed) == ({"a", "b"}, set())
