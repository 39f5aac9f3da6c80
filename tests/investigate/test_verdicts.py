"""How runs become verdicts. The packages here state their figures, so the runs are real and need no torch."""

import pytest
from support.stated import SCRIPT, publish

import bisect_vram
from bisect_vram.cli.common import parse_threshold
from bisect_vram.report.content.verdict import sentence
from bisect_vram.support.sizes import MIB

VERSION_CHECK = """\
from importlib.metadata import version
if version("dep") != f"1.{NEW}":
    raise ImportError(f"found dep=={version('dep')}")
"""


def run(text, **keywords):
    options = bisect_vram.Options(device="virtual", explain=False)
    return bisect_vram.run("core", text, "repro/", options=options, **keywords)


def pairs(result):
    return [(change.direction, change.before, change.after) for change in result.changes]


def test_one_change_among_64_takes_ten_measurements(stated):
    publish(stated, [100] * 41 + [200] * 23)
    result = run("1.0..")
    assert pairs(result) == [("regression", "1.40", "1.41")]
    assert result.changes[0].confirmed and result.counts.measurements <= 10
    assert len(result.points) + len(result.scans[0].not_looked_at) == 64


def test_backwards_stops_at_the_first_better_version(stated):
    publish(stated, [50] * 20 + [100] * 7 + [200] * 3)
    result = run("..1.29")
    assert pairs(result) == [("regression", "1.26", "1.27")]
    assert result.scans[0].candidates[0] == "1.25"


def test_a_script_that_never_used_the_device_is_no_answer(stated):
    publish(stated, [0, 0])
    result = run("1.0..1.1")
    assert (result.scans[0].outcome, bisect_vram.exit_code(result)) == ("no-device", 125)


def test_a_script_that_never_imported_the_package_is_no_answer(stated, tmp_path):
    publish(stated, [100, 200])
    (tmp_path / "repro/run.py").write_text(SCRIPT.replace("import core", "class core: MIB = 1"))
    [scan] = run("1.0..1.1").scans
    assert (scan.outcome, scan.reason) == ("no-answer", "the script never imported core")


def test_falling_back_on_the_cpu_is_not_a_fix(stated):
    publish(stated, [100, 0, 100])
    result = run("1.0..1.2")
    assert (pairs(result), result.scans[0].outcome) == ([], "unchanged")
    assert [note.kind for note in result.points[1].notes].count("no-device") == 1


@pytest.mark.parametrize(
    ("figure", "attribution"),
    [
        ("100 + 100 * NEW", "package"),
        (f"100 + 100 * NEW\n{VERSION_CHECK}", "package"),
        ("100 + 100 * dep.NEW", "others"),
        (f"100 + 100 * dep.NEW\n{VERSION_CHECK}", "others"),
        ("100 + 100 * NEW * dep.NEW", "together"),
        ("(100 + 100 * NEW) // (NEW == dep.NEW)", "inseparable"),
    ],
)
def test_controls(stated, figure, attribution):
    for new in (0, 1):
        stated.add("dep", f"1.{new}", {"dep.py": f"NEW = {new}"})
        code = f"import dep\nNEW = {new}\nMIB = {figure}"
        stated.add("core", f"1.{new}", {"core.py": code}, requires=[f"dep==1.{new}"])
    [change] = run("1.0..1.1").changes
    assert (change.attribution, change.after_bytes) == (attribution, 200 * MIB)
    assert change.also_moved == {"dep": ("1.0", "1.1")}


def test_variants_are_compared_with_the_first(stated, tmp_path):
    publish(stated, [100, 200])
    with (tmp_path / "repro/repro.toml").open("a") as file:
        file.write('[variants.same]\nargs = ["x"]\n[variants.old]\nrequirements = ["core==1.0"]\n')
    options = bisect_vram.Options(device="virtual", explain=False)
    result = bisect_vram.measure(["repro/", "repro/:same", "repro/:old"], options=options)
    [change] = result.changes
    assert (change.kind, change.direction, change.after, change.confirmed) == ("variant", "fix", "repro:old", True)
    assert [note.message for note in result.notes] == ["No change in peak between repro and repro:same."]


def test_limits(stated):
    publish(stated, [100])
    options = bisect_vram.Options(device="virtual", explain=False)
    for limits, code in (({"peak": 100 * MIB}, 0), ({"peak": 99 * MIB}, 1), ({"allocated@never": MIB}, 125)):
        assert bisect_vram.exit_code(bisect_vram.measure("repro/", limits=limits, options=options)) == code


def test_a_limit_is_not_met_by_a_run_whose_thread_crashed(stated, tmp_path):
    publish(stated, [100])
    (tmp_path / "repro/run.py").write_text(SCRIPT + "import threading\nthreading.Thread(target=lambda: 1 / 0).start()")
    options = bisect_vram.Options(device="virtual", explain=False)
    result = bisect_vram.measure("repro/", limits={"peak": 200 * MIB}, options=options)
    assert bisect_vram.exit_code(result) == 125
    assert "a thread of it failed (ZeroDivisionError" in sentence(result)


def test_256_mib_is_a_change_at_any_percentage_and_less_is_given_in_bytes(stated):
    publish(stated, [70_000, 70_255, 70_511])
    assert pairs(run("1.1..1.2")) == [("regression", "1.1", "1.2")]
    small = run("1.0..1.1")
    assert (small.scans[0].outcome, bisect_vram.exit_code(small)) == ("unchanged", 0)
    assert sentence(small).endswith("from core 1.0 to 1.1, peak rises by 255.0 MiB, which is under the threshold.")
    asked = bisect_vram.Options(device="virtual", explain=False, threshold=parse_threshold("2%"))
    assert bisect_vram.run("core", "1.1..1.2", "repro/", options=asked).changes == []


#: The two versions keep apart for two runs each, as a toss of the clock does one time in eight.
UNLUCKY = """\
from _bisect_vram.probe import meter, process
with open({tally!r}) as tally:
    runs = tally.read().split().count(tiny.__version__)
size = (300 if tiny.__version__ == "1.1" and runs <= 2 else 100) << 20
process.meter._peaks[0] = meter.Counters(size, size)
"""


@pytest.mark.parametrize(
    ("line", "changes"),
    [
        ("def unused(): return time.time_ns()\nbegan = time.time(); print(f'{time.time() - began:.1f} s')", 1),
        ("def size(): return time.time_ns()\nlist(map(lambda _: size(), [1]))", 0),
        ("from datetime import datetime as day; now = day.now(); range(now.second)", 0),
    ],
)
def test_a_script_that_the_clock_may_steer_gets_more_repeats(bench, line, changes):
    bench.write(UNLUCKY.format(tally=str(bench.signals / "tally")) + line)
    result = bisect_vram.run("tiny", "1.0..1.1", bench.script, options=bench.options(explain=False))
    assert len(result.changes) == changes, sentence(result)
    assert (len(bench.tally) == 4) == bool(changes)


def test_a_measurement_names_an_error_that_the_script_swallowed(stated, tmp_path):
    publish(stated, [100])
    (tmp_path / "repro/run.py").write_text(SCRIPT + "try: core.train()\nexcept Exception: pass")
    said = sentence(bisect_vram.measure("repro/", options=bisect_vram.Options(device="virtual", explain=False)))
    assert "though it swallowed an error at run.py:5 (AttributeError: " in said


@pytest.mark.parametrize(
    ("tried", "named"),
    [
        ("size = json.loads('auto')", False),
        ("json.loads('auto'); core.train()", True),
        ("print(json.loads('auto'))", True),
        ("for text in 'ab': json.loads(text)", True),
    ],
)
def test_a_failed_call_apart_from_torch_is_named_only_if_it_skips_another(stated, tmp_path, tried, named):
    publish(stated, [100])
    (tmp_path / "repro/run.py").write_text(SCRIPT + f"import json\ntry:\n    {tried}\nexcept Exception: pass")
    said = sentence(bisect_vram.measure("repro/", options=bisect_vram.Options(device="virtual", explain=False)))
    assert ("swallowed" in said) == named
