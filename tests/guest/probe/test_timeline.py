import random

from bisect_vram.guest.probe.timeline import Timeline


def test_a_long_run_stays_small_and_keeps_its_extremes():
    chance = random.Random(0)
    timeline = Timeline()
    for tick in range(100_000):
        allocated = {31_337: 10**9, 77_777: 0}.get(tick, chance.randrange(1000, 2000))
        timeline.add(tick / 50, allocated, 10**9)
    times, values, _ = zip(*timeline.samples, strict=True)
    assert len(times) <= 800
    assert list(times) == sorted(times)
    assert (times[0], times[-1]) == (0, 99_999 / 50)
    assert (min(values), max(values)) == (0, 10**9)


def test_a_level_stretch_keeps_only_its_ends():
    timeline = Timeline()
    for tick in range(10):
        timeline.add(tick, 5, 5)
    timeline.add(10, 6, 6)
    assert timeline.samples == [(0, 5, 5), (9, 5, 5), (10, 6, 6)]
