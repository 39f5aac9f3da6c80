import json

import pytest
from support.matrix import states
from support.versions import GitRepo, pyproject

from bisect_vram import report
from bisect_vram.cli import main
from bisect_vram.commands.matrix.merge import merge
from bisect_vram.support.errors import InputError

LATEST = 'versions.core = "latest"\n'


def peaks(package, by_version):
    return lambda versions: by_version.get(versions[package], 100)


def test_a_regression_is_new_then_open_then_accepted_then_fixed(world):
    world.peak = peaks("core", {"1.2": 200, "1.3": 200})
    world.write(LATEST)
    world.publish("core", "1.0")
    first, out = world.night()
    assert (first.matrix.exit_code, states(first)) == (0, [])

    world.publish("core", "1.1", "1.2", "1.3")
    second, out = world.night(out)
    assert (second.matrix.exit_code, states(second)) == (1, [("new", "core", "1.1", "1.2")])
    [found] = second.matrix.regressions
    assert "core 1.2" in found.title and "1.2" in (out / found.folder / "issue.md").read_text()
    assert report.load(out / found.folder).command[1:5] == ["run", "--package", "core", "1.1..1.2"]

    world.runs.clear()
    third, out = world.night(out)
    assert (third.matrix.exit_code, states(third), world.runs) == (0, [("open", "core", "1.1", "1.2")], [])
    assert third.matrix.regressions[0].key == found.key and (out / found.folder / "report.html").exists()

    accept = '[[accept]]\npackage = "core"\nversion = "1.2"\nreason = "worth it"\nup_to = "{}MiB"\n'
    for size, state in ((99, "open"), (100, "accepted")):
        world.write(LATEST + accept.format(size))
        result, out = world.night(out)
        assert [one.state for one in result.matrix.regressions] == [state]

    world.publish("core", "1.4")
    assert states((night := world.night(out))[0]) == [("fixed", "core", "1.1", "1.2")]
    last, _ = world.night(night[1])
    assert states(last) == []
    assert [(night.new, night.open) for night in last.matrix.history[:3]] == [(0, 0), (1, 0), (0, 1)]


def test_one_folder_serves_as_baseline_and_output_night_after_night(world):
    world.peak = peaks("core", {"1.1": 200})
    world.write(LATEST)
    world.publish("core", "1.0")
    _, out = world.night()
    for release, state in (("1.1", "new"), (None, "new"), ("1.2", "fixed"), (None, None)):
        world.publish("core", *filter(None, [release]))
        result, _ = world.night(out, {"out": out})
        assert [each.state for each in result.matrix.regressions] == [state] * bool(state)
        assert len(list(out.glob("bisections/*/issue.md"))) == bool(state)


def test_a_broken_release_is_reported_apart_and_hides_no_regression(world):
    world.peak = peaks("core", {"1.1": "failed", "1.2": "oom"})
    world.write(LATEST)
    world.publish("core", "1.0")
    _, out = world.night()
    world.publish("core", "1.1")
    for newly in (True, False):
        result, out = world.night(out)
        assert (result.matrix.exit_code, result.matrix.cells[0].newly_broken) == (125, newly)
    world.publish("core", "1.2")
    result, _ = world.night(out)
    assert (result.matrix.exit_code, states(result)) == (1, [("new", "core", "1.0", "1.2")])
    assert (result.changes[0].untested, result.changes[0].lower_bound) == (["1.1"], "after")


def test_a_rise_behind_a_fix_of_the_same_night_is_found_in_any_shard(world):
    world.peak = peaks("core", {"1.0": 300, "1.2": 200})
    world.write('versions.core = "latest 2"')
    world.publish("core", "1.0")
    _, out = world.night()
    world.publish("core", "1.1", "1.2")
    shards = [world.night(out, shard=(number, 2))[0] for number in (1, 2)]
    assert [shard.matrix.exit_code for shard in shards] == [0, 1]
    assert states(merge(shards)) == states(world.night(out)[0]) == [("new", "core", "1.1", "1.2")]


def test_a_dependency_on_no_axis_is_named(world):
    world.peak = peaks("dep", {"2.2": 200, "2.3": 200})
    world.write(LATEST)
    for package, version in (("dep", "2.0"), ("other", "3.0")):
        world.publish(package, version)
    world.publish("core", "1.0", requires=["dep", "other"])
    _, out = world.night(options={"as_of": "2024-11-01"})
    world.publish("dep", "2.1", "2.2", "2.3")
    world.publish("other", "3.1")
    world.publish("core", "1.1", requires=["dep", "other"])
    result, _ = world.night(out, options={"as_of": "2024-11-30"})
    assert states(result) == [("new", "dep", "2.1", "2.2")]


def test_a_changed_repro_and_a_stray_figure_blame_no_package(world):
    world.write(LATEST)
    world.publish("core", "1.0")
    _, out = world.night()
    world.peak = lambda versions: 200
    (world.folder / "repro/run.py").write_text("# a larger batch")
    for _ in range(2):
        result, _ = world.night(out)
        assert (result.matrix.exit_code, states(result)) == (0, [])
        assert [note.kind for note in result.notes].count("no-regression") == 1
        world.publish("core", "1.1")


def test_a_branch_is_bisected_to_its_commit(world):
    repo = GitRepo(world.folder / "upstream")
    commits = [repo.commit("start", {"pyproject.toml": pyproject("core"), "core/__init__.py": ""})]
    world.write('versions.core = "main"\nrepos.core = "upstream"')
    _, out = world.night()
    commits += [repo.commit(f"change {number}", {"core/__init__.py": f"# {number}"}) for number in range(4)]
    world.peak = peaks("core", dict.fromkeys(commits[2:], 200))
    result, _ = world.night(out)
    assert states(result) == [("new", "core", commits[1], commits[2])]
    assert result.changes[0].commit.subject == "change 1"


def test_two_axes_show_where_a_fix_works_and_shards_agree(world):
    world.publish("core", "1.0", "1.1", "1.2")
    world.publish("dep", "2.0", "2.1")
    world.publish("dep", "2.2", requires=["core>=1.1"])
    world.peak = lambda versions: 50 if (versions["core"], versions["dep"]) == ("1.0", "2.1") else 100
    world.write("""
        versions = { core = ["1.2", "1.0"], dep = "2.0.." }
        [[exclude]]
        versions = { core = ">=1.1", dep = "2.2" }
    """)
    whole, _ = world.night()
    assert [cell.state for cell in whole.matrix.cells] == ["ok", "ok", "unresolved", "ok", "ok"]
    moves = [(change.package, change.direction, change.after, change.untested) for change in whole.changes]
    assert moves == [("core", "regression", "1.2", ["1.1"]), ("dep", "fix", "2.1", [])]
    assert (whole.matrix.exit_code, states(whole)) == (0, [])

    shards = [world.night(shard=(number, 3))[0] for number in (3, 1, 2)]
    assert [shard.matrix.exit_code for shard in shards] == [0, 0, 0]
    merged = merge(shards)
    assert (merged.points, merged.changes, merged.matrix.cells) == (whole.points, whole.changes, whole.matrix.cells)
    assert merged.matrix.exit_code == 0 and "--shard" not in merged.command
    assert merge(shards[1:]).matrix.exit_code == 125
    for wrong, message in (([*shards, shards[0]], "twice"), ([whole, shards[0]], "Only the shards")):
        with pytest.raises(InputError, match=message):
            merge(wrong)

    bisected, _ = world.night(bisect=True)
    assert (bisected.matrix.exit_code, states(bisected)) == (0, [("open", "core", "1.0", "1.1")])


def test_a_budget_fails_on_the_night_it_is_first_broken(world):
    world.publish("core", "1.0")
    world.write(LATEST + 'budgets.peak = "100MiB"')
    result, out = world.night()
    assert result.matrix.exit_code == 0
    world.write(LATEST + 'budgets.peak = "99MiB"')
    for code in (1, 0):
        result, out = world.night(out)
        assert (result.matrix.exit_code, len(result.matrix.cells[0].over)) == (code, 1)


def test_a_threshold_hides_a_smaller_rise(world):
    world.peak = peaks("core", {"1.1": 110})
    world.publish("core", "1.0", "1.1")
    for percent, changes in ((10, 1), (11, 0)):
        world.write(f'versions.core = "latest 2"\nthreshold.percent = {percent}')
        assert len(world.night()[0].changes) == changes


@pytest.mark.parametrize(
    ("peak", "extra"), [(0, ""), (100, 'metrics = ["allocated@typo"]'), (100, 'with = ["absent"]')]
)
def test_a_night_without_figures_is_never_green(world, peak, extra):
    world.publish("core", "1.0")
    world.peak = lambda versions: peak
    world.write(LATEST + extra)
    assert world.night()[0].matrix.exit_code == 125


def test_baselines_that_will_not_do(world):
    world.publish("core", "1.0")
    world.write(LATEST + 'cards = ["t4", "a100"]')
    result, out = world.night()
    assert [point.cell["card"] for point in result.points] == ["t4", "a100"]
    with pytest.raises(InputError, match="measured on virtual t4.*on virtual h100"):
        world.night(out, options={"device": "virtual:h100"})
    with pytest.raises(InputError, match="one shard"):
        world.night(world.night(shard=(1, 2))[1])
    saved = json.loads((out / "result.json").read_text())
    (out / "result.json").write_text(json.dumps(saved | {"points": []}))
    with pytest.raises(InputError, match="damaged|refers"):
        world.night(out)


def test_a_regression_that_another_shard_sees_fixed_does_not_fail_the_night(world):
    world.peak = peaks("core", {"1.1": 200})
    world.write('versions.core = "latest 2"')
    world.publish("core", "1.0")
    _, out = world.night()
    world.publish("core", "1.1", "1.2")
    merged = merge([world.night(out, shard=(number, 2))[0] for number in (1, 2)])
    assert (merged.matrix.exit_code, states(merged)) == (0, [("fixed", "core", "1.0", "1.1")])


def test_a_flag_that_equals_its_default_wins_over_the_file(world, capsys):
    world.peak = peaks("core", {"1.1": 110})
    world.publish("core", "1.0", "1.1")
    world.write('versions.core = "latest 2"\nthreshold.percent = 50\ntimeout = 5')
    for flags, changes, timeout in (([], 0, 5), (["--threshold=2%,4MiB", "--timeout=30m"], 1, 1800)):
        assert main(["matrix", "matrix.toml", "--device=virtual", "--json", "--fresh", *flags]) == 0
        result = json.loads(capsys.readouterr().out)
        assert (len(result["changes"]), world.jobs[-1].timeout) == (changes, timeout)
    assert result["command"][-4:] == ["--timeout", "1800", "--threshold", "2%,4194304"]


@pytest.mark.parametrize(
    ("peak", "expected"),
    [
        (lambda v: 100 + 100 * (v["core"] == "1.1" and v["dep"] == "2.1"), {"core": "alone", "dep": "alone"}),
        (lambda v: 100 + 100 * ("plugin" in v), {"plugin": "alone"}),
        (lambda v: {"1.02.0": 100, "1.12.1": 200}.get(v["core"] + v["dep"], "failed"), {"core": "inseparable"}),
    ],
    ids=["two together", "a new package", "inseparable"],
)
def test_a_rise_is_blamed_as_two_environments_would_be(world, peak, expected):
    world.peak = peak
    world.write(LATEST)
    world.publish("dep", "2.0")
    world.publish("core", "1.0", requires=["dep"])
    _, out = world.night(options={"as_of": "2024-11-01"})
    world.publish("dep", "2.1")
    world.publish("plugin", "1.0")
    world.publish("core", "1.1", requires=["dep", "plugin"])
    result, out = world.night(out, options={"as_of": "2024-11-30"})
    changes = [result.changes[one.change] for one in result.matrix.regressions]
    assert {change.package: change.attribution for change in changes} == expected
    assert all(change.confirmed and change.after_bytes == 2 * change.before_bytes for change in changes)
    assert all((out / one.folder / "issue.md").exists() for one in result.matrix.regressions)


def test_a_rise_is_reported_when_the_earlier_environment_no_longer_runs(world):
    world.write(LATEST)
    world.publish("core", "1.0")
    _, out = world.night()
    world.publish("core", "1.1")
    world.peak = peaks("core", {"1.0": "failed", "1.1": 200})
    result, _ = world.night(out, options={"fresh": True})
    assert states(result) == [("new", "core", "1.0", "1.1")]
    assert not result.changes[0].confirmed and "no longer runs" in result.changes[0].control


def test_a_release_that_does_less_work_fixes_nothing(world):
    world.peak, world.steps = peaks("core", {"1.1": 200}), lambda versions: 2 if versions["core"] == "1.2" else 20
    world.write(LATEST)
    out, seen = None, []
    for version in ("1.0", "1.1", "1.2", "1.3"):
        world.publish("core", version)
        result, out = world.night(out)
        seen.append(([state for state, *_ in states(result)], result.matrix.exit_code))
    assert seen == [([], 0), (["new"], 1), (["open"], 125), (["fixed"], 0)]
