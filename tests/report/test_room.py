"""Verdicts that hang on the size of the CUDA context, or on what the virtual GPU leaves out, say so."""

import pytest
from msgspec.structs import replace
from support.report import change, matrix, run

from bisect_vram.report.content.verdict import sentence
from bisect_vram.report.matrix.view import MatrixView
from bisect_vram.results.fit import Fit, Vary
from bisect_vram.results.result import DeviceInfo, Gate, Note, Point, Result
from bisect_vram.support.sizes import MIB

CARD = DeviceInfo(kind="virtual", name="small", capacity=8300 * MIB, context=300 * MIB)
DOUBT = ", within the uncertainty of the CUDA context (100.0 MiB), so a real card may go the other way."


def needing(mib, label="train.py", **fields):
    if mib > 8000:
        fields |= {"status": "oom", "needed": mib * MIB, "metrics": {"peak": MIB, "reserved": MIB}}
    ran = {"status": "ok", "metrics": {"peak": mib * MIB, "reserved": mib * MIB}, "repro": "train.py"}
    return Point(label=label, used_device=True, **ran | fields)


@pytest.mark.parametrize(
    ("mib", "said"), [(7900, None), (7901, "fits by about 99.0"), (8099, "misses by about 99.0"), (8100, None)]
)
def test_a_measurement_near_the_limit(mib, said):
    result = Result(kind="measure", device=CARD, points=[needing(mib)])
    assert sentence(result).endswith(f"; train.py {said} MiB{DOUBT}") if said else "uncertainty" not in sentence(result)
    physical = replace(result, device=DeviceInfo(kind="physical", name="Card", capacity=8000 * MIB))
    assert "context" not in sentence(physical)


def test_a_search_is_in_doubt_only_where_it_says_that_memory_runs_out():
    def searched(after, **fields):
        found = change("1.0", "1.1", 7950 * MIB, after * MIB, metric="peak", **fields)
        sides = [needing(7950, "1.0"), needing(after, "1.1")]
        points = [replace(side, repro=found.repro, package=found.package) for side in sides]
        return sentence(replace(run(points, [found]), device=CARD))

    assert searched(9000, lower_bound="after").endswith(f"; 1.0 fits by about 50.0 MiB{DOUBT}")
    assert "context" not in searched(7990)


@pytest.mark.parametrize(
    ("sizes", "said"),
    [((7990, 7000, 9000), None), ((1, 7960, 8010), "n 2 fits by about 40.0 MiB and n 3 misses by about 10.0 MiB")],
)
def test_a_fit_is_in_doubt_by_the_two_values_at_its_limit(sizes, said):
    points = [needing(mib, f"n {n}", cell={"n": str(n)}) for n, mib in enumerate(sizes, start=1)]
    fits = [Fit(label="train.py", outcome="limit", largest=2)]
    told = sentence(Result(kind="fit", device=CARD, points=points, vary=Vary(name="n", low=1, high=9), fits=fits))
    assert told.endswith(f"; {said}{DOUBT}") if said else "context" not in told


@pytest.mark.parametrize(
    ("metric", "note", "said"),
    [
        ("process", Note("seeded", ""), "process is 10.0 MiB from its limit, within the uncertainty"),
        ("reserved", Note("other-stream", ""), "a card may reserve more"),
        ("peak", Note("other-stream", ""), None),
        ("peak", Note("estimate", "The workspace of cuFFT is left out."), "leave out the workspace of cuFFT, so"),
        ("peak", Note("no-driver", "fast.so found no driver."), "; fast.so found no driver."),
    ],
)
def test_a_limit_that_is_met_says_what_a_card_may_add(metric, note, said):
    gate = Gate(metric=metric, limit=1010 * MIB, bytes=1000 * MIB, passed=True)
    told = sentence(Result(kind="measure", device=CARD, points=[needing(1000, notes=[note])], gates=[gate]))
    assert said in told if said else told.endswith("MiB; the limit is met.")


@pytest.mark.parametrize(("runs", "budgets", "said"), [(1, {}, True), (9, {}, False), (9, {"peak": 1 << 40}, True)])
def test_a_matrix_says_what_is_left_out_of_some_of_its_runs_or_of_a_budget(runs, budgets, said):
    result = matrix()
    result.matrix.grids[0].budgets = budgets
    for point in result.points[:runs]:
        point.notes = [Note("estimate", "The workspace of cuFFT is left out.")]
    assert ("leave out the workspace of cuFFT" in MatrixView(result, result.matrix).sentence()) == said
