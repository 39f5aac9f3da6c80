from itertools import pairwise

import pytest
from support.report import DEVICE, LEAK, change, leak, matrix, point, run, sha

from bisect_vram.report.content.verdict import sentence
from bisect_vram.report.matrix.view import MatrixView
from bisect_vram.results.result import Blame, Commit, DeviceInfo, Gate, Result
from bisect_vram.support.sizes import GIB, MIB

MOVED = {"peer": ("1", "2")}
COMMIT = Commit(hash=sha(1), subject="Cache the loss")


def one(before_bytes=0, after_bytes=LEAK, before="1.0", after="1.1", **fields):
    return run([point(before), point(after)], [change(before, after, before_bytes, after_bytes, **fields)])


def measured(*points, **fields):
    return Result(kind="measure", device=DEVICE, points=list(points), **fields)


def blamed(changes=(), points=(), **fields):
    blame = Blame(good={}, bad={}, **fields)
    return Result(kind="blame", device=DEVICE, changes=list(changes), points=list(points), blame=blame)


STAYS = "5.70 GiB stays in VRAM on lib 1.1 but not on 1.0"
CASES = [
    (one(LEAK, 0), "5.70 GiB stays in VRAM on lib 1.0, and 1.1 fixes it"),
    (leak(), "5.70 GiB stays in VRAM on lib 1.1 (yanked) but not on 1.0, and 1.3 fixes it"),
    (one(GIB, 3 * GIB), "2.00 GiB more stays in VRAM on lib 1.1 than on 1.0"),
    (one(GIB, 2 * GIB, metric="peak"), "peak memory is 1.00 GiB higher on lib 1.1 than on 1.0"),
    (one(0, GIB, metric="cached@ready"), "1.00 GiB more is cached at the moment “ready” on lib 1.1 than on 1.0"),
    (one(confirmed=False), f"{STAYS} (not confirmed by a second run)"),
    (one(kind="drift"), f"{STAYS}, a drift with no single step to blame"),
    (one(untested=["1.0.1"]), f"{STAYS}, because of 1.1 or the untested 1.0.1"),
    (one(untested=["a", "b"]), f"{STAYS}, because of 1.1 or one of 2 untested versions before it"),
    (one(commit=COMMIT), f"{STAYS}, because of commit 356a192b79 (“Cache the loss”) in 1.1"),
    (one(also_moved=MOVED, attribution="package"), STAYS),
    (
        one(LEAK, 0, also_moved=MOVED, attribution="others", commit=COMMIT),
        "5.70 GiB stays in VRAM on lib 1.0, and the change of peer (1 → 2), not lib itself, fixes it",
    ),
    (
        one(also_moved=MOVED, attribution="together"),
        f"{STAYS}, because of 1.1 together with the change of peer (1 → 2)",
    ),
    (
        one(also_moved=MOVED, attribution="inseparable"),
        f"{STAYS}, because of 1.1 or the change of peer (1 → 2) that comes with it",
    ),
    # The run that was cut short shows fewer bytes, and is the worse side all the same.
    (
        one(9 * GIB, 8 * GIB, metric="peak", direction="regression", lower_bound="after"),
        "memory runs out (at least 8.00 GiB is needed) on lib 1.1 but not on 1.0",
    ),
    # Two commits that are not parent and child: neither is named as the cause.
    (one(before=sha(0), after=sha(1)), "5.70 GiB stays in VRAM on lib 356a192b79 but not on b6589fc6ab"),
    (run([point("1"), point("2")]), "no change in peak or residual was found from lib 1 to 2"),
    (
        run([point("1", GIB), point("2", GIB)]),
        "no change in peak or residual was found from lib 1 to 2 (1.00 GiB stays in VRAM on each)",
    ),
    (
        run([point("1"), point("3"), point("4", status="failed")], candidates=list("1234"), not_looked_at=["2"]),
        "no change in peak or residual was found from lib 1 to 3, "
        "though 4 could not be measured and 1 of 4 versions was not looked at",
    ),
    (
        run([point("1", metrics={"peak": GIB}), point("2", metrics={"peak": GIB})]),
        "no change in peak was found from lib 1 to 2",
    ),
    (run([point("1", status="oom"), point("2", status="oom")]), "memory runs out in every run from lib 1 to 2"),
    (run([], outcome="inconclusive", reason="Too noisy."), "the result is inconclusive (Too noisy)"),
    (run([], outcome="no-device"), "the script never used the GPU, so there is nothing to compare"),
    (
        run([point("1"), point("2", status="timeout")], outcome="no-answer"),
        "there is no answer (1 of 2 runs gave figures)",
    ),
    (measured(), "nothing was measured"),
    (measured(point("x")), "train peaks at 8.00 GiB and leaves nothing in VRAM"),
    (
        measured(point("x", status="oom")),
        "train runs out of memory, needing at least 8.00 GiB; the card's 40.00 GiB must also have room for "
        "the CUDA context, "
        "gaps in PyTorch's reserved memory and the request that failed",
    ),
    (measured(point("x", metrics={"peak": 0}, used_device=False)), "train never used the GPU"),
    (measured(point("x", status="failed", reason="KeyError")), "there is no answer: train failed (KeyError)"),
    (
        measured(point("x", metrics={"peak": GIB, "residual": 0, "uncollected": 9 * MIB})),
        "train peaks at 1.00 GiB, holds 9.0 MiB in reference cycles until gc.collect() "
        "and leaves nothing in VRAM after that",
    ),
    (
        measured(point("x", GIB), gates=[Gate(metric="peak", limit=7 * GIB, bytes=8 * GIB, passed=False)]),
        "train peaks at 8.00 GiB and leaves 1.00 GiB in VRAM; peak is 1.00 GiB over its limit of 7.00 GiB",
    ),
    (
        measured(point("a"), point("b"), changes=[change("a", "b", 2 * GIB, GIB, metric="peak", kind="variant")]),
        "peak memory is 1.00 GiB higher with a than with b",
    ),
    (
        blamed(one().changes, outcome="changed", culprits={"lib": ("0.9", "1.3")}, cleared=["a", "b"]),
        f"lib (0.9 → 1.3) is to blame, not the 2 other differences: {STAYS}",
    ),
    (
        blamed(
            one(also_moved=MOVED, attribution="inseparable").changes,
            outcome="changed",
            culprits={"lib": ("1.0", "1.1"), **MOVED},
        ),
        "one or more of lib (1.0 → 1.1) and peer (1 → 2) is to blame: "
        f"{STAYS}, because of 1.1 or the change of peer (1 → 2) that comes with it",
    ),
    (blamed(outcome="unchanged", metric="peak"), "no change in peak was found between the two environments"),
    (
        blamed(outcome="unchanged", metric="peak", points=[point(f"{n}", metrics={"peak": GIB - n}) for n in (0, 512)]),
        "between the two environments, peak falls by 512 B, which is under the threshold",
    ),
    (blamed(outcome="inconclusive", culprits=MOVED), "the result is inconclusive"),
    (matrix(), f"the matrix nightly has 1 new regression: in train, {STAYS}; 1 combination is newly broken"),
    (
        matrix(state="open"),
        "the matrix nightly has no new regression in the 4 combinations that ran; "
        "1 regression is still open and 1 combination is newly broken",
    ),
]


@pytest.mark.parametrize(("result", "said"), CASES, ids=range(len(CASES)))
def test_sentence(result, said):
    verdict = MatrixView(result, result.matrix).sentence() if result.matrix else sentence(result)
    assert verdict == f"On a virtual a100, {said}."


def test_a_physical_card_is_not_called_virtual():
    result = one()
    result.device = DeviceInfo(kind="physical", name="NVIDIA H100")
    assert sentence(result) == f"On an NVIDIA H100, {STAYS}."


def test_releases_that_undo_each_other_are_told_in_order():
    sizes = [LEAK, 0, LEAK, 0]
    changes = [change(str(n), str(n + 1), sizes[n], sizes[n + 1]) for n in range(3)]
    assert sentence(run([], changes)).endswith("and 1 fixes it; then 2 brings it back, and 3 fixes it.")


def test_a_small_fix_is_not_said_to_undo_a_large_regression():
    said = sentence(run([], [change("1", "2", 0, 8 * GIB), change("2", "3", 8 * GIB, 7 * GIB)]))
    assert said.endswith(
        "on lib 2 but not on 1; 1.00 GiB more stays in VRAM on lib 2, and 3 lowers it, but 7.00 GiB is left above 1."
    )


@pytest.mark.parametrize(
    ("metric", "sizes", "ending"),
    [
        ("peak", [1000, 9000, 1500], "and 2 lowers it, but 500.0 MiB is left above 0."),
        ("peak", [1000, 9000, 1001], "and 2 fixes it."),
        ("peak", [9000, 1500], "and 1 fixes it."),
        ("residual", [9000, 500], "and 1 lowers it, but 500.0 MiB is left."),
    ],
)
def test_it_is_fixed_only_when_the_memory_is_back(metric, sizes, ending):
    changes = [change(f"{n}", f"{n + 1}", a * MIB, b * MIB, metric=metric) for n, (a, b) in enumerate(pairwise(sizes))]
    assert sentence(run([], changes)).endswith(ending)


def test_a_change_and_the_commit_inside_it_are_one_finding():
    result = one(commit=COMMIT)
    result.changes.append(change(sha(0), sha(1), 0, LEAK, within=("1.0", "1.1"), commit=COMMIT))
    assert sentence(result) == sentence(one(commit=COMMIT))


def test_many_changes_are_counted_and_the_largest_told():
    said = sentence(run([], [change(f"{n}", f"{n + 1}", 0, n * GIB, metric="peak") for n in range(1, 50)]))
    assert "49.00 GiB higher on lib 50" in said and said.endswith("46 more changes were found.")


def test_a_night_on_which_nothing_ran_says_so():
    result = matrix(state=None)
    for cell in result.matrix.cells:
        cell.state = "failed"
    assert "gives no answer, since no combination gave figures" in MatrixView(result, result.matrix).sentence()
