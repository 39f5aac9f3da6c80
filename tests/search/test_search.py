import random
from itertools import cycle, pairwise

import pytest

from bisect_vram.results.result import Measurement, Threshold
from bisect_vram.results.work import Survived, Work
from bisect_vram.search import MAX_RUNS, Reading, compare, differs, judge, moved_metrics, next_steps
from bisect_vram.support.sizes import GIB, MIB

THRESHOLD = Threshold()
LOW, HIGH = 4 * GIB, 6 * GIB


def measurement(figure):
    """A number is a peak, a dict is several metrics, and a word is a status."""
    if isinstance(figure, Measurement):
        return figure
    if isinstance(figure, str):
        return Measurement(status=figure, metrics={"peak": GIB} if figure == "oom" else {})
    return Measurement(status="ok", metrics=figure if isinstance(figure, dict) else {"peak": figure, "residual": 0})


def reading(*figures):
    return Reading.of([measurement(figure) for figure in figures])


def search(history, metrics=("peak", "residual"), **options):
    """Run a search to its end. An entry of the history may be a function, called for each run."""
    runs, readings = {}, {}
    while batch := next_steps(len(history), readings, metrics, THRESHOLD, **options):
        assert len(set(batch)) == len(batch)
        for index in batch:
            assert 0 <= index < len(history)
            entry = history[index]
            runs.setdefault(index, []).append(entry() if callable(entry) else entry)
            assert len(runs[index]) <= MAX_RUNS
            readings[index] = reading(*runs[index])
    found = judge(len(history), readings, metrics, THRESHOLD)
    assert found.not_looked_at == [index for index in range(len(history)) if index not in runs]
    return found, sum(map(len, runs.values()))


def moves(found):
    return [(step.direction, step.before, step.after) for step in found.steps]


def scan(history):
    """The answer from looking at every candidate, worked out without the search."""
    levels = [(i, float("inf") if entry == "oom" else entry) for i, entry in enumerate(history) if entry != "failed"]
    return [("regression" if b > a else "fix", i, j) for (i, a), (j, b) in pairwise(levels) if a != b]


def staircase(rng, count, levels):
    cuts = sorted(rng.sample(range(1, count), len(levels) - 1))
    return [levels[sum(cut <= index for cut in cuts)] for index in range(count)]


def damage(rng, history, share):
    return ["failed" if rng.random() < share else entry for entry in history]


@pytest.mark.parametrize("after", [HIGH, GIB, "oom", {"peak": LOW, "residual": GIB}])
@pytest.mark.parametrize("metrics", [("peak", "residual"), ("residual", "peak", "process")])
def test_one_change_among_64_takes_ten_runs(after, metrics):
    for culprit in range(1, 64):
        found, runs = search([LOW] * culprit + [after] * (64 - culprit), metrics)
        assert [(step.before, step.after, step.confirmed) for step in found.steps] == [(culprit - 1, culprit, True)]
        assert runs <= 10


def test_the_history_of_the_sd3_script():
    likely = [13, 18, 19, 23, 24, 25, 41, 45, 54, 63, 65, 100, 121, 156, 231, 252, 265, 323, 350, 393]
    history = [HIGH] * 19 + [LOW] * 46 + ["failed"] * 35 + [HIGH] * 165 + [LOW] * 58 + [HIGH] * 70 + [LOW]
    found, runs = search(history, likely=likely)
    assert moves(found) == scan(history)
    assert [step.after for step in found.steps] == [19, 100, 265, 323, 393]
    assert found.steps[1].untested == list(range(65, 100))
    assert all(step.confirmed for step in found.steps)
    assert runs <= 36


def test_short_ranges_and_all_match_an_exhaustive_scan():
    for seed in range(400):
        rng = random.Random(seed)
        count = rng.randint(1, 12 if seed % 2 else 40)
        history = damage(rng, [rng.choice([LOW, LOW, HIGH, "oom"]) for _ in range(count)], 0.2)
        found, _ = search(history, exhaustive=count > 12)
        assert moves(found) == scan(history), seed
        assert not found.not_looked_at


def test_long_ranges_match_an_exhaustive_scan_when_no_level_returns():
    for seed in range(400):
        rng = random.Random(seed)
        count = rng.randint(13, 200)
        levels = rng.sample([GIB, 2 * GIB, LOW, HIGH, 9 * GIB, "oom"], rng.randint(1, 5))
        history = damage(rng, staircase(rng, count, levels), rng.choice([0, 0.1, 0.25]))
        found, _ = search(history, likely=rng.sample(range(count), rng.choice([0, 0, 3, count // 2])))
        # A long stretch is given up once several tries in it have all failed.
        tried = sorted(set(range(count)) - set(found.not_looked_at))
        for low, high in pairwise([-1, *(index for index in tried if history[index] != "failed"), count]):
            if high - low > 13 and sum(low < index < high for index in tried) >= 5:
                history[low + 1 : high] = ["failed"] * (high - low - 1)
        assert moves(found) == scan(history), seed
        assert all(step.confirmed and step.untested == list(range(step.before + 1, step.after)) for step in found.steps)


def test_whatever_is_reported_is_true_however_broken_the_range():
    for seed in range(400):
        rng = random.Random(seed)
        levels = [rng.choice([LOW, HIGH, "oom"]) for _ in range(rng.randint(1, 8))]
        history = damage(rng, staircase(rng, rng.randint(13, 150), levels), rng.random())
        found, _ = search(history)
        seen = ["failed" if index in found.not_looked_at else entry for index, entry in enumerate(history)]
        assert moves(found) == scan(seen), seed
        for step in found.steps:
            assert history[step.before + 1] == history[step.after - 1] == "failed" or not step.untested, seed


def test_equal_ends_are_sampled():
    found, runs = search([LOW] * 40 + [HIGH] * 9 + [LOW] * 51)
    assert moves(found) == [("regression", 39, 40), ("fix", 48, 49)]
    found, runs = search([LOW] * 1000)
    assert (found.outcome, found.reason) == ("unchanged", None)
    assert 12 <= runs <= 24


def test_a_long_break_is_not_tried_whole_but_an_island_in_it_is_found():
    found, runs = search([LOW] * 20 + ["failed"] * 200 + [HIGH] * 20)
    assert moves(found) == [("regression", 19, 220)]
    assert runs < 30
    island = [LOW] * 5 + ["failed"] * 10 + [LOW] * 12 + ["failed"] * 30 + [HIGH] * 5
    assert moves(search(island)[0]) == [("regression", 26, 57)]


def test_an_unlikely_culprit_is_found_among_likely_commits():
    assert moves(search([LOW] * 37 + [HIGH] * 63, likely=[10, 40, 80])[0]) == [("regression", 36, 37)]


@pytest.mark.parametrize(
    ("history", "outcome", "reason"),
    [
        (["failed"] * 3 + [LOW] * 30 + ["timeout"], "unchanged", "before candidate 4 or after candidate 33"),
        ([LOW] * 3 + ["failed"] * 30, "no-answer", "nothing could be measured after candidate 3"),
        (["unresolved", LOW, HIGH], "changed", "nothing could be measured before candidate 2"),
        (["failed"] * 300, "no-answer", "no version that was tried"),
        (["failed", LOW], "no-answer", "only candidate 2"),
        (["oom"] * 30, "no-answer", "out of memory"),
        ([{"peak": LOW}] * 3, "unchanged", "no residual could be measured anywhere"),
        ([{"reserved": LOW}] * 3, "no-answer", "peak or residual"),
        ([], "no-answer", "no version"),
    ],
)
def test_what_has_no_answer_is_said(history, outcome, reason):
    found, runs = search(history)
    assert found.outcome == outcome
    assert reason in found.reason
    assert runs < 25


def test_out_of_memory_is_a_peak_change_whatever_is_judged():
    found, _ = search([LOW] * 20 + ["oom"] * 20 + [HIGH] * 20, ["residual"])
    assert [(step.metric, step.direction, step.after, step.lower_bound) for step in found.steps] == [
        ("peak", "regression", 20, "after"),
        ("peak", "fix", 40, "before"),
    ]
    assert search([LOW, HIGH], ["residual"])[0].outcome == "unchanged"


def test_repeats_that_end_differently():
    endings = iter(["oom", LOW])
    found, _ = search([LOW, lambda: next(endings)])
    assert (found.outcome, found.steps) == ("inconclusive", [])
    assert "in some runs" in found.reason
    endings = iter([HIGH] + ["failed"] * MAX_RUNS)
    assert [step.confirmed for step in search([LOW, lambda: next(endings)])[0].steps] == [False]


def test_drift_is_drift_and_a_step_inside_it_is_a_step():
    creep = [LOW + index * 8 * MIB for index in range(60)]
    found, runs = search(creep)
    assert [(step.kind, step.before, step.after, step.confirmed) for step in found.steps] == [("drift", 0, 59, True)]
    assert runs < 25
    found, _ = search([figure + GIB * (index >= 23) for index, figure in enumerate(creep)])
    assert [(step.before, step.after) for step in found.steps if step.kind == "step"] == [(22, 23)]
    hill = [LOW + 50 * MIB * height for height in (0, 0, 1, 2, 3, 3, 2, 1, 1)]
    assert moves(search(hill)[0]) == [("regression", 1, 4), ("fix", 5, 7)]


def jitter(rng, history, width):
    return [lambda figure=figure: figure + rng.randrange(width) for figure in history]


def test_noise_alone_is_seldom_a_change_and_does_not_cost_the_whole_range():
    results = [search(jitter(random.Random(seed), [LOW] * 100, GIB)) for seed in range(200)]
    assert {found.outcome for found, _ in results} == {"inconclusive"}
    assert sum(runs for _, runs in results) / len(results) < 45


@pytest.mark.parametrize("width", [MIB, 60 * MIB, 300 * MIB])
def test_a_step_is_found_through_noise(width):
    for seed in range(100):
        rng = random.Random(seed)
        history = staircase(rng, rng.randint(2, 80), [LOW, HIGH])
        assert moves(search(jitter(rng, history, width))[0]) == scan(history), seed


def test_one_unsteady_version_does_not_hide_a_clean_step():
    rng = random.Random(0)
    found, _ = search([LOW, lambda: LOW + rng.randrange(-GIB, GIB), LOW, LOW, LOW + 200 * MIB, LOW + 200 * MIB])
    assert moves(found) == [("regression", 3, 4)]
    assert "varies by" in found.reason


def test_a_change_must_reach_both_limits():
    assert differs(200 * MIB, 204 * MIB, THRESHOLD) and differs(204 * MIB, 200 * MIB, THRESHOLD)
    assert not differs(0, 4 * MIB - 1, THRESHOLD)
    assert not differs(LOW, LOW + 80 * MIB, THRESHOLD)
    assert not differs(5, 5, Threshold(0, 0))


@pytest.mark.parametrize(
    ("a", "b", "metric", "answer"),
    [
        ([LOW], [HIGH], "peak", "regression"),
        ([HIGH, HIGH + MIB], [LOW, LOW], "peak", "fix"),
        ([LOW], [LOW + MIB], "peak", "same"),
        ([LOW, HIGH], [HIGH, HIGH], "peak", "noisy"),
        ([LOW, HIGH], [LOW, LOW], "peak", "noisy"),
        ([LOW], ["oom"], "peak", "regression"),
        ([LOW], ["oom"], "residual", "unknown"),
        (["oom"], ["oom"], "peak", "unknown"),
        ([LOW], ["failed"], "peak", "unknown"),
        ([LOW], [HIGH], "process", "unknown"),
    ],
)
def test_compare(a, b, metric, answer):
    assert compare(reading(*a), reading(*b), metric, THRESHOLD) == answer


def working(figure, **work):
    run = measurement(figure)
    run.work = Work(**work)
    return run


def coin(rng, outcomes, chance, **work):
    return lambda: working(outcomes[rng.random() < chance], **work)


@pytest.mark.parametrize("outcomes", [(LOW, HIGH), (LOW, "oom")])
@pytest.mark.parametrize(("count", "searches"), [(2, 3000), (3, 1500), (5, 1000), (12, 400), (64, 300)])
def test_a_script_with_two_random_outcomes_is_seldom_a_change(outcomes, count, searches):
    """Our seeds leave a script no other source of chance than those that the probe notices."""
    rng = random.Random(count)
    histories = (
        [coin(rng, outcomes, rng.choice([0.5, 0.5, 0.2]), unseeded=["train.py:3"])] * count for _ in range(searches)
    )
    assert sum(bool(search(history)[0].steps) for history in histories) < searches / 100


def test_a_script_that_seeds_itself_from_the_clock_is_repeated_as_a_random_one():
    seeds = map(str, range(100))
    found, runs = search([lambda peak=peak: working(peak, seeds=next(seeds)) for peak in (LOW, HIGH)])
    assert (moves(found), runs) == ([("regression", 0, 1)], 10)


def test_sides_that_never_overlap_are_a_change_however_each_scatters():
    for seed in range(100):
        rng = random.Random(seed)
        assert moves(search(jitter(rng, [LOW, LOW + 2 * GIB], 2 * GIB - 200 * MIB))[0]) == [("regression", 0, 1)], seed
    for endings in (["oom", HIGH], [HIGH, "oom"]):
        found, _ = search([cycle(endings).__next__, LOW])
        assert [(step.direction, step.before_bytes, step.confirmed) for step in found.steps] == [("fix", HIGH, True)]


CRASHED = [Survived(within="thread", error="TypeError: no such argument", place="train.py:4")]


@pytest.mark.parametrize(
    ("history", "steps", "outcome", "short"),
    [
        ([working(HIGH, steps=20), working(LOW, steps=2)], [], "no-answer", {1: "2 optimizer steps against 20"}),
        ([working(LOW, steps=2), working(HIGH, steps=20)], [], "no-answer", {0: "2 optimizer steps against 20"}),
        ([working(LOW, steps=20), working(LOW, steps=2)], [], "no-answer", {1: "2 optimizer steps against 20"}),
        ([working(LOW, steps=20), working(HIGH, steps=2)], [("regression", 0, 1)], "changed", {}),
        ([working(HIGH, errors=CRASHED), working(LOW, errors=CRASHED)], [("fix", 0, 1)], "changed", {}),
        ([working("oom"), working(LOW, errors=CRASHED)], [], "no-answer", {1: "no such argument"}),
        (
            [working(LOW), working(GIB, errors=CRASHED), working(HIGH)],
            [("regression", 0, 2)],
            "changed",
            {1: "train.py:4"},
        ),
    ],
)
def test_the_lower_side_must_have_done_the_same_work(history, steps, outcome, short):
    found, _ = search(history)
    assert (moves(found), found.outcome, list(found.short)) == (steps, outcome, list(short))
    assert all(words in found.short[index] and words in found.reason for index, words in short.items())


def test_a_leak_by_the_step_has_a_floor_of_its_own():
    for leak, outcome in ((16 << 10, "changed"), (512, "unchanged")):
        history = [{"peak": LOW, "per_step": 0}, {"peak": LOW + 20 * leak, "per_step": leak}]
        assert search(history, ["peak", "per_step"])[0].outcome == outcome
    found, _ = search([LOW, LOW], ["peak", "per_step"])
    assert (found.outcome, found.reason) == ("unchanged", None)


@pytest.mark.parametrize(
    ("rises", "chosen"),
    [
        ({}, []),
        ({"cached@loaded": GIB, "allocated@step": GIB}, []),
        ({"reserved": GIB, "reserved@loaded": 2 * GIB}, ["reserved"]),
        ({"reserved": 2 * GIB, "peak@loaded": GIB // 2, "peak@step": GIB}, ["peak@step"]),
        ({"allocated@loaded": GIB, "reserved": -GIB}, ["allocated@loaded", "reserved"]),
    ],
)
def test_what_is_judged_when_the_usual_metrics_are_silent(rises, chosen):
    names = [
        "reserved",
        *(f"{kind}@{mark}" for kind in ("peak", "allocated", "reserved", "cached") for mark in ("loaded", "step")),
    ]
    readings = {0: reading(dict.fromkeys(names, LOW)), 1: reading({name: LOW + rises.get(name, 0) for name in names})}
    assert moved_metrics(readings, THRESHOLD) == chosen


@pytest.mark.parametrize(
    ("seconds", "last", "at_once", "looked_at"),
    [(60, HIGH, 1, 6), (59, HIGH, 1, 12), (60, LOW, 1, 12), (60, HIGH, 12, 12)],
)
def test_a_short_range_is_halved_only_if_its_runs_are_slow_and_its_ends_differ(seconds, last, at_once, looked_at):
    history = [Measurement(status="ok", metrics={"peak": peak}, seconds=seconds) for peak in [LOW] * 7 + [last] * 5]
    found, _ = search(history, ["peak"], at_once=at_once)
    assert moves(found) == [("regression", 6, 7)] * (last == HIGH)
    assert 12 - len(found.not_looked_at) == looked_at
