"""A matrix passes only what it saw, and a repeat gives the same exit code."""

import errno
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.matrix import states

import bisect_vram
from bisect_vram import report
from bisect_vram.cli import main
from bisect_vram.report.publish import ownership
from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Work
from bisect_vram.runs.executor import LocalExecutor
from bisect_vram.support.sizes import MIB

LATEST, BOTH = 'versions.core = "latest"\n', 'versions.core = "latest 2"\n'
ACCEPT = '[[accept]]\npackage = "core"\nreason = "known"\n'


def night(out, baseline=None, *more):
    words = ["matrix", "matrix.toml", "--device=virtual", "--no-explain", "--jobs=1", f"--out={out}", *more]
    return main([*words, *([f"--baseline={baseline}"] if baseline else [])])


def errors(out):
    """The messages of the cells that JUnit calls errors."""
    cases = ElementTree.parse(f"{out}/junit.xml").iterfind("testsuite/testcase")
    return [error.get("message") for case in cases if "core" in case.get("name") for error in case.iter("error")]


def by_core(figures):
    return lambda versions: figures.get(versions["core"], 100)


@pytest.fixture
def monday(world):
    """core 1.0 has passed, and 1.1 is out."""
    world.publish("core", "1.0")
    world.write(BOTH)
    assert night("mon") == 0
    world.publish("core", "1.1")
    return world


@pytest.mark.parametrize("how", ["failed", "timeout", 0])
def test_a_crash_fails_every_night_until_it_is_accepted(monday, how):
    monday.peak = by_core({"1.1": how})
    assert [night("tue", "mon"), night("wed", "tue"), night("first")] == [125] * 3
    assert "it fails, and ran with core 1.0" in errors("wed")[0]
    assert "does not pass, since repro with core 1.1 could not be judged" in Path("wed/report.md").read_text()
    monday.write(BOTH + ACCEPT + 'version = "1.1"')
    assert night("thu", "wed") == 0 and not errors("thu")
    assert "accepted: known" in Path("thu/report.md").read_text()


def test_an_accept_waives_only_what_it_names(monday):
    monday.peak = by_core({"1.1": "failed"})
    narrowed = [f'"1.1"\n{key}' for key in ('repro = "other"', 'metric = "peak"', 'up_to = "1GiB"')]
    for version, code in [('"1.0"', 125), *((each, 125) for each in narrowed), ('">=1.1"', 0)]:
        monday.write(f"{LATEST}{ACCEPT}version = {version}")
        assert night("tue", "mon") == code, version


def test_an_accepted_rise_does_not_excuse_a_later_crash_of_that_version(monday):
    monday.peak = by_core({"1.1": 200})
    monday.write(LATEST + ACCEPT + 'version = "1.1"')
    assert night("tue", "mon") == 0
    monday.peak = by_core({"1.1": "failed"})
    assert night("wed", "tue", "--fresh") == 125


def test_a_cell_that_never_ran_fails_the_night_only_if_something_was_asked_of_it(world):
    world.publish("core", "1.0", "1.1")
    world.peak = by_core({"1.0": "failed"})
    for text, code in ((BOTH, 0), (BOTH + 'budgets.peak = "1GiB"', 125), (LATEST + 'since.core = "1.0"', 125)):
        world.write(text)
        assert night("out") == code, text


def test_a_budget_that_could_not_be_checked_is_no_pass(monday):
    monday.write(BOTH + 'budgets."peak@typo" = "1GiB"')
    assert night("tue", "mon") == 125 and "it gave no peak@typo" in errors("tue")[0]


def test_the_verdict_says_that_a_budget_was_kept_for_a_few_steps_only(monday, monkeypatch):
    run = Measurement(status="ok", metrics={"peak": MIB}, used_device=True, work=Work(steps=5, stopped=True))
    monkeypatch.setattr(LocalExecutor, "execute", lambda *_: run)
    monday.write(BOTH + 'budgets.peak = "1GiB"')
    assert night("out", None, "--steps=5") == 0
    assert "in 2 combinations, only the first 5 steps were run" in Path("out/report.md").read_text()


def test_a_release_that_the_pins_rule_out_is_a_loss_only_when_no_cell_is_left(monday):
    monday.publish("core", "1.2", requires=["dep>=3"])
    monday.publish("dep", "2.0")
    beside = '[[include]]\nversions.dep = "2.0"\nwith = ["core==1.0"]\n'
    for text, code in ((BOTH, 0), (LATEST, 125)):
        monday.write(text + beside)
        assert night("tue", "mon") == code


def test_less_work_is_no_pass_and_never_the_baseline(world):
    world.steps = lambda versions: 20 if versions["core"] == "1.0" else 2
    world.publish("core", "1.0")
    world.write(BOTH)
    assert night("mon") == 0
    world.publish("core", "1.1")
    assert night("first") == 125
    world.publish("core", "1.2")
    assert [night("tue", "mon"), night("wed", "tue")] == [125, 125]
    assert errors("wed") == ["it did less work than with core 1.0: 2 optimizer steps against 20"] * 2
    world.write(BOTH + ACCEPT + 'version = "1.1"')
    assert night("thu", "wed") == 0
    world.publish("core", "1.3")
    assert night("fri", "thu") == 0


def test_a_repro_that_was_shortened_fails_nothing(world):
    world.publish("core", "1.0")
    world.write(LATEST)
    world.steps = lambda versions: 20
    assert night("mon") == 0
    world.publish("core", "1.1")
    world.steps = lambda versions: 2
    Path("repro/run.py").write_text("# two steps")
    assert night("tue", "mon") == 0
    assert "the repro or its settings changed" in Path("tue/report.md").read_text()


@pytest.mark.parametrize("wheel", ["core-1.2", "core-1.1"], ids=["of the cell", "of a release between"])
def test_a_bad_download_is_no_pass_and_the_next_night_finds_the_rise(monday, monkeypatch, wheel):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monday.publish("core", "1.2")
    monday.peak = by_core({"1.1": 50})
    monday.write('versions.core = ["1.0", "1.2"]')
    monday.index.fault = lambda path: 503 if wheel in path else None
    assert night("tue", "mon") == 125
    assert "503" in errors("tue")[0] and "503" in Path("tue/report.md").read_text()
    monday.index.fault = lambda path: None
    monday.write(LATEST)
    assert night("wed", "tue") == 1


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
def test_a_disturbed_run_is_no_pass(world, monkeypatch, version):
    def execute(_, job, *rest):
        if job.lock.versions["core"] == version:
            return Measurement(status="failed", reason="it was killed", disturbed=True, cacheable=False)
        return world.execute(job, *rest)

    monkeypatch.setattr(LocalExecutor, "execute", execute)
    world.publish("core", "1.0", "1.1", "1.2")
    world.write(f'versions.core = ["1.0", "1.2"]\nsince.core = "1.0"\n{ACCEPT}version = "{version}"')
    assert night("out") == 125 and "it was killed" in errors("out")[0]


def test_a_night_does_not_pass_on_yesterdays_list_of_releases(monday):
    monday.index.fault = lambda path: "garbage"
    assert night("tue", "mon") == 125


def test_a_rise_too_noisy_to_confirm_is_no_pass(monday, monkeypatch):
    def execute(_, job, *rest):
        monday.peak = by_core({"1.1": 100 if job.sample % 2 else 200})
        return monday.execute(job, *rest)

    monkeypatch.setattr(LocalExecutor, "execute", execute)
    assert [night("tue", "mon"), night("wed", "tue")] == [125, 125]
    assert "its runs differ too much" in errors("wed")[0]


@pytest.mark.parametrize("baseline", ["mon", None])
@pytest.mark.parametrize("trouble", ["crash", "less work"])
def test_merged_shards_give_the_exit_code_of_the_whole(world, trouble, baseline):
    world.steps = lambda versions: 20 if versions["core"] == "1.0" else 2
    world.peak = by_core({"1.1": "failed" if trouble == "crash" else 100})
    world.publish("core", "1.0")
    world.write(BOTH)
    assert night("mon") == 0
    world.publish("core", "1.1")
    for text, code in ((BOTH, 125), (BOTH + ACCEPT + 'version = "1.1"', 0)):
        world.write(text)
        for number in (1, 2):
            night(f"shard{number}", baseline, f"--shard={number}/2")
        assert main(["report", "shard1", "shard2", "--out=merged"]) == night("whole", baseline) == code
        assert errors("merged") == errors("whole")
        assert night("next", "merged") == code


@pytest.mark.parametrize("first_night", [True, False])
@pytest.mark.parametrize(
    ("figures", "rises"),
    [
        ([1000, 300, 600], [("1.1", "1.2")]),
        ([600, 300, 600], [("1.1", "1.2")]),
        ([*[600] * 7, 300, *[600] * 7], [("1.7", "1.8")]),
        ([600, 900, 600, 300], []),
    ],
    ids=["a larger fall", "equal ends", "one of many", "undone"],
)
def test_a_rise_behind_a_fall_is_found(world, figures, rises, first_night):
    world.peak = lambda versions: figures[int(versions["core"][2:])]
    world.publish("core", "1.0")
    world.write(LATEST + 'since.core = "1.0"')
    assert first_night or night("mon") == 0
    world.publish("core", *(f"1.{minor}" for minor in range(1, len(figures))))
    assert night("tue", None if first_night else "mon") == len(rises)
    assert states(report.load("tue")) == [("new", "core", *rise) for rise in rises]


def test_a_rise_behind_a_fall_is_found_in_a_repro_with_unseeded_randomness(world, monkeypatch):
    def execute(_, job, *rest):
        peak = {"1.0": 1000, "1.1": 300, "1.2": 600}[job.lock.versions["core"]] * MIB + job.sample
        return Measurement(status="ok", metrics={"peak": peak}, used_device=True, work=Work(unseeded=["os.urandom"]))

    monkeypatch.setattr(LocalExecutor, "execute", execute)
    world.publish("core", "1.0", "1.1", "1.2")
    world.write(LATEST + 'since.core = "1.0"')
    assert night("out") == 1 and states(report.load("out")) == [("new", "core", "1.1", "1.2")]


@pytest.mark.parametrize(
    ("figures", "code"),
    [
        ({"1.0": [400], "1.1": [900, 600], "1.2": [700, 1000], "1.3": [300]}, 0),
        ({"1.0": [400], "1.1": [300, 300, 1200]}, 125),
    ],
    ids=["steady tonight", "low by luck"],
)
def test_noise_is_studied_only_where_tonights_version_may_have_risen(world, monkeypatch, figures, code):
    runs = []

    def execute(_, job, *rest):
        runs.append(version := job.lock.versions["core"])
        peak = figures[version][job.sample % len(figures[version])] * MIB
        return Measurement(status="ok", metrics={"peak": peak}, used_device=True, work=Work(timing=["run.py:1"]))

    monkeypatch.setattr(LocalExecutor, "execute", execute)
    world.publish("core", *figures)
    world.write(LATEST + 'since.core = "1.0"')
    assert night("out") == code
    if not code:
        assert sorted(runs) == ["1.0", "1.1", "1.2", *["1.3"] * 5]
        assert bisect_vram.history("out").findings == [], "single runs that timing may have decided show no fall"


@pytest.mark.parametrize("axes", ["", 'versions.dep = "latest"'], ids=["a dependency", "two axes"])
@pytest.mark.parametrize(
    ("core", "dep", "rise"), [(-700, 300, ("dep", "2.0", "2.1")), (300, -700, ("core", "1.0", "1.1"))]
)
def test_one_packages_fall_does_not_hide_anothers_rise(world, axes, core, dep, rise):
    world.peak = lambda versions: 1000 + core * (versions["core"] == "1.1") + dep * (versions["dep"] == "2.1")
    world.write(LATEST + axes)
    world.publish("dep", "2.0")
    world.publish("core", "1.0", requires=["dep"])
    assert night("mon", None, "--as-of=2024-11-01") == 0
    world.publish("dep", "2.1")
    world.publish("core", "1.1", requires=["dep"])
    assert night("tue", "mon", "--as-of=2024-11-30") == 1
    assert states(report.load("tue")) == [("new", *rise)]


def test_a_fall_hides_no_rise_when_neither_package_is_on_an_axis(world):
    world.peak = lambda versions: 1000 - 700 * (versions["dep"] == "2.1") + 300 * (versions["other"] == "2.1")
    world.write(LATEST)
    world.publish("dep", "2.0")
    world.publish("other", "2.0")
    world.publish("core", "1.0", requires=["dep", "other"])
    assert night("mon", None, "--as-of=2024-11-01") == 0
    world.publish("dep", "2.1")
    world.publish("other", "2.1")
    world.publish("core", "1.1", requires=["dep", "other"])
    assert night("tue", "mon", "--as-of=2024-11-30") == 1
    assert states(report.load("tue")) == [("new", "other", "2.0", "2.1")]


def test_small_nightly_steps_add_up_and_are_reported_once(world):
    world.peak = by_core({"1.0": 1000, "1.1": 1008, "1.2": 1016, "1.3": 1024, "1.4": 1024})
    world.write(LATEST)
    codes = []
    for number in range(5):
        world.publish("core", f"1.{number}")
        codes.append(night(f"n{number}", f"n{number - 1}" if number else None))
    assert codes == [0, 0, 0, 1, 0]
    assert states(report.load("n3")) == [("new", "core", "1.0", "1.3")]


@pytest.mark.parametrize(
    ("peak", "more", "code"),
    [(200, "", 1), (101, 'budgets.peak = "100MiB"', 1), ("failed", "", 125), (100, "", 0)],
    ids=["a rise", "a budget", "a crash", "a pass"],
)
def test_a_repeat_with_one_folder_for_baseline_and_output_exits_alike(monday, peak, more, code):
    monday.peak = by_core({"1.1": peak})
    monday.write(LATEST + more)
    assert [night("mon", baseline) for baseline in ("mon", "mon/result.json", "./mon/")] == [code] * 3


@pytest.mark.parametrize("name", ["issue.md", "mon/result.json", "mon/report.html"])
def test_a_repeat_after_a_full_disk_still_fails_the_gate(monday, monkeypatch, name):
    def filling(path, data):
        if str(path).endswith(name):
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_bytes(data)

    monday.peak = by_core({"1.1": 200})
    with monkeypatch.context() as patch:
        patch.setattr(ownership, "write_atomically", filling)
        assert night("mon", "mon") == 125
    assert night("mon", "mon") == 1


def test_a_shard_may_not_replace_its_baseline(monday, capsys):
    assert night("mon", "mon", "--shard=1/2") == 2
    assert "would replace the whole baseline" in capsys.readouterr().err
    assert json.loads(Path("mon/result.json").read_text())["matrix"]["shards"] == []
