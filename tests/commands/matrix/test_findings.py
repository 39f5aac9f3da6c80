"""Many scenarios in a night: looking back without a baseline, and one investigation for each finding."""

import threading

import pytest
from support.matrix import states

from bisect_vram.commands.matrix import regressions
from bisect_vram.results.result import Measurement
from bisect_vram.runs.executor import LocalExecutor
from bisect_vram.support.errors import InputError
from bisect_vram.workloads import scenarios
from bisect_vram.workloads.scenarios.tables import Scenario

#: The MiB that a scenario gains or gives back, by the minor release of ``core`` from which it does.
STEPS = {
    "level": {},
    "large": {5: 300},
    "small": {5: 50},
    "later": {5: 20, 11: 100},
    "undone": {3: 500, 7: -500},
    "lower": {9: -50},
}


@pytest.fixture
def surveyed(world, monkeypatch):
    shared = {"project": "core", "requirements": ["core"], "metrics": ["peak"], "script": '"""A scenario."""'}
    monkeypatch.setattr(scenarios, "scenarios", lambda: {name: Scenario(name=name, **shared) for name in STEPS})
    monkeypatch.setattr(scenarios, "PROJECTS", ("core",))

    def execute(_, job, *rest):
        steps, minor = STEPS[job.workload.name.removeprefix("survey:")], int(job.lock.versions["core"][2:])
        world.peak = lambda versions: 100 + sum(size for start, size in steps.items() if minor >= start)
        return world.execute(job, *rest)

    monkeypatch.setattr(LocalExecutor, "execute", execute)
    world.publish("core", *(f"1.{minor}" for minor in range(13)))
    return world


def night(world, text, baseline=None):
    (world.folder / "matrix.toml").write_text(f'repros = ["survey"]\n{text}')
    world.jobs.clear()
    return world.night(baseline, options={"jobs": 1})


def repeated(world):
    return sorted((job.workload.name, job.lock.versions["core"]) for job in world.jobs if job.sample)


def assert_two_findings(world, result):
    assert sorted(states(result)) == [("new", "core", "1.10", "1.11"), ("new", "core", "1.4", "1.5")]
    found = {result.changes[each.change].repro: each.also_in for each in result.matrix.regressions}
    assert found == {"survey:large": ["survey:later", "survey:small"], "survey:later": []}
    assert all(result.changes[each.change].confirmed for each in result.matrix.regressions)
    assert "survey:small" not in dict(repeated(world))


def test_a_first_night_finds_the_rises_that_stand_and_the_second_nothing_new(surveyed):
    text = 'versions.core = "latest"\nsince.core = "1 year ago"\nas_of = 2024-12-01'
    first, out = night(surveyed, text)
    assert_two_findings(surveyed, first)
    assert len(repeated(surveyed)) == 4 and first.matrix.exit_code == 1
    level = [job.lock.versions["core"] for job in surveyed.jobs if job.workload.name == "survey:level"]
    assert sorted(level) == ["1.0", "1.12", "1.3", "1.6", "1.9"]
    page = (out / "report.md").read_text()
    assert "Of the 13 versions of core from 1.0 to 1.12, at least 5 were tried" in page
    assert page.index("+300.0 MiB") < page.index("+100.0 MiB") < page.index("## Fixed")
    assert "core 1.2 → 1.3**: peak of undone, **fixed in core 1.7** (seen once)" in page
    assert "**▼ −50.0 MiB** | **core 1.8 → 1.9**: peak of lower (seen once)" in page

    second, _ = night(surveyed, text, out)
    assert (second.matrix.exit_code, surveyed.jobs) == (0, [])
    assert [each.state for each in second.matrix.regressions] == ["open", "open"]


@pytest.mark.parametrize(("jobs", "at_once"), [(4, 4), (2, 2)])
def test_two_boundaries_are_confirmed_at_once_as_far_as_jobs_allows(surveyed, monkeypatch, jobs, at_once):
    execute, alone, together = LocalExecutor.execute, threading.Lock(), threading.Barrier(at_once, timeout=120)
    repeating, most = set(), set()

    def in_company(executor, job, *rest):
        if job.sample:
            repeating.add(job.title)
            together.wait()
            most.add(len(repeating))
            together.wait()
            repeating.remove(job.title)
        with alone:
            return execute(executor, job, *rest)

    monkeypatch.setattr(LocalExecutor, "execute", in_company)
    (surveyed.folder / "matrix.toml").write_text('repros = ["survey"]\nversions.core = "latest"\nsince.core = "1.0"')
    assert_two_findings(surveyed, surveyed.night(options={"jobs": jobs})[0])
    assert most == {at_once}


def test_against_a_baseline_only_the_largest_of_a_finding_is_blamed(surveyed):
    _, out = night(surveyed, 'versions.core = "1.0"')
    result, _ = night(surveyed, 'versions.core = "latest"', out)
    assert_two_findings(surveyed, result)
    assert {job.lock.versions["core"] for job in surveyed.jobs if "small" in job.workload.name} == {
        "1.4",
        "1.5",
        "1.12",
    }


def test_a_scenario_that_ran_only_at_the_ends_of_a_gap_is_not_charged_to_one_release(surveyed, monkeypatch):
    _, out = night(surveyed, 'versions.core = "1.0"')
    execute = LocalExecutor.execute

    def broken(executor, job, *rest):
        failed = Measurement(status="failed", reason="ZeroDivisionError")
        return failed if job.lock.versions["core"] == "1.4" else execute(executor, job, *rest)

    monkeypatch.setattr(LocalExecutor, "execute", broken)
    monkeypatch.setattr(regressions, "finding_of", lambda change: change.repro)  # as if each had a cause of its own
    result, _ = night(surveyed, 'versions.core = "1.9"', out)
    gaps = {
        change.repro: change.untested for change in result.changes if (change.before, change.after) == ("1.3", "1.5")
    }
    assert gaps == {"survey:large": ["1.4"], "survey:small": ["1.4"], "survey:later": ["1.4"]}


def test_a_survey_finds_a_rise_behind_a_larger_fall(surveyed, monkeypatch):
    monkeypatch.setitem(STEPS, "lower", {1: -90, 2: 60})
    result, _ = night(surveyed, 'versions.core = "latest"\nsince.core = "1.0"')
    assert ("new", "core", "1.1", "1.2") in states(result)


def test_a_scenario_is_not_absent_for_want_of_another_package(surveyed, monkeypatch):
    _, out = night(surveyed, 'versions.core = "latest"')
    execute = LocalExecutor.execute

    def lacking(executor, job, *rest):
        reason = "ImportError: cannot import name 'Tokenizer' from 'other' (/v/other.py) (at a.py:4)"
        wanted = job.workload.name == "survey:level"
        return Measurement(status="failed", reason=reason) if wanted else execute(executor, job, *rest)

    monkeypatch.setattr(LocalExecutor, "execute", lacking)
    result, _ = surveyed.night(out, {"fresh": True, "jobs": 1})
    assert result.matrix.exit_code == 125 and "other has no Tokenizer" in result.matrix.cells[0].unseen


def test_an_earlier_release_gets_the_packages_of_its_day(world):
    world.publish("dep", "2.0")
    world.publish("core", "1.0", requires=["dep"])
    world.publish("dep", "2.1")
    world.publish("core", "1.1", requires=["dep"])
    world.peak = lambda versions: {"1.02.0": 100, "1.12.0": 200, "1.12.1": 200}.get(
        "".join(versions.values()), "failed"
    )
    world.write('versions.core = "latest"\nsince.core = "1.0"')
    assert states(world.night()[0]) == [("new", "core", "1.0", "1.1")]
    assert world.runs[1] == {"core": "1.0", "dep": "2.0"}


def test_since_names_an_axis(world):
    world.write('versions.core = "latest"\nsince.cor = "1.0"')
    with pytest.raises(InputError, match="since.cor.*no axis is named cor"):
        world.night()
