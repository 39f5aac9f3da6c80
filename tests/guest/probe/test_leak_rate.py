"""The estimator of ``per_step``, on runs that are drawn from a seed."""

import random

import pytest

from bisect_vram.guest.probe.leak_rate import per_step

KIB, MIB = 1 << 10, 1 << 20


def rate(steps, kept, size, batch=lambda step: 0):
    """``kept(step)`` tensors of ``size`` are held, beside a batch. The first step is still warming up."""
    allocated = [(900 if step else 700) * MIB + kept(step) * size + batch(step) for step in range(steps)]
    return per_step(allocated, [50 + kept(step) for step in range(steps)])


@pytest.fixture
def draws():
    source = random.Random(0)
    return [(source.randint(16, 150), source.choice([16 * KIB, 2 * MIB]), random.Random(n)) for n in range(150)]


def test_four_steps_are_the_fewest():
    assert [rate(steps, lambda step: step, MIB) for steps in (3, 4, 5)] == [None, MIB, MIB]
    assert rate(4, lambda step: 0, MIB) == rate(4, lambda step: step >= 2, MIB) == 0


def test_a_leak_is_exact_even_when_it_comes_every_few_steps_or_beside_a_jump(draws):
    for steps, size, source in draws:
        every, jump = source.randint(1, steps // 4), source.randrange(steps)
        assert rate(steps, lambda step: step // every, size) == round(size / every), (steps, every)  # noqa: B023
        assert rate(steps, lambda step: step, size, lambda step: (step >= jump) * 99 * MIB) == size  # noqa: B023


@pytest.mark.parametrize(
    "shape",
    [
        lambda step, steps, share: min(step, int(share * (steps - 2))),
        lambda step, steps, share: step >= share * steps,
        lambda step, steps, share: step % (2 + int(share * (steps // 2 - 1))),
    ],
    ids=["plateau", "jump", "saw"],
)
def test_what_is_bounded_is_no_leak(draws, shape):
    for steps, size, source in draws:
        share = source.random()
        assert rate(steps, lambda step: shape(step, steps, share), size) == 0, (steps, share)  # noqa: B023


def test_batches_of_varying_length_are_no_leak_and_hide_none(draws):
    exact = 0
    for steps, size, source in draws:
        batch = [source.randint(1, 12) * 3 * MIB for _ in range(steps)].__getitem__
        assert rate(steps, lambda step: 0, size, batch) == 0
        assert rate(steps, lambda step: min(step, 10), size, batch) == 0
        found = rate(steps, lambda step: step, size, batch)
        assert found > 0
        exact += found == size
    assert exact >= 0.9 * len(draws)


def test_one_tensor_that_grows_beneath_varying_batches(draws):
    for steps, _, source in draws:
        sizes = [step * MIB + source.randrange(3 * MIB) for step in range(steps + 10)]
        assert per_step(sizes, [50] * len(sizes)) == pytest.approx(MIB, rel=0.2)
