"""``history``, over real nights of a small matrix."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.matrix import states
from support.report import ATTACK, leak, matrix, save

import bisect_vram
from bisect_vram import cli, report

MIB = 1 << 20
ATOM = "{http://www.w3.org/2005/Atom}"
SIZES = {"1.0": 100, "1.1": 300, "1.2": 300, "1.3": 100, "1.4": 100, "1.5": 150}


def nights(world, *versions, chained=True, more=""):
    outs = []
    for version in versions:
        world.write(f'versions.core = "{version}"\n{more}')
        outs.append(world.night(outs[-1] if outs and chained else None)[1])
    return outs


@pytest.fixture
def core(world):
    world.publish("core", *SIZES)
    world.peak = lambda versions: SIZES[versions["core"]]
    return world


def brief(history):
    return [(f.direction, f.before, f.introduced, f.fixed, f.bytes // MIB, f.certainty) for f in history.findings]


def entries(folder):
    feed = ElementTree.parse(Path(folder, "feed.xml")).getroot()
    return {entry.findtext(f"{ATOM}id"): entry.findtext(f"{ATOM}title") for entry in feed.iter(f"{ATOM}entry")}


def test_nights_make_one_history_in_any_order_or_one_at_a_time(core, capsys):
    outs = nights(core, "1.0", "1.2", "1.4", "1.5")
    capsys.readouterr()
    assert cli.main(["history", *map(str, reversed(outs)), "--out", "site", "--json"]) == 0
    saved = json.loads(capsys.readouterr().out)
    assert saved == json.loads(Path("site/findings.json").read_text())
    wanted = {"package": "core", "introduced": "1.1", "fixed": "1.3", "scenario": "repro", "bytes": 200 * MIB}
    assert saved["findings"][0].items() >= (wanted | {"device": "virtual a100", "cause": None}).items()
    assert [(each["package"], each["first"], each["last"]) for each in saved["reach"]] == [("core", "1.0", "1.5")]
    whole = bisect_vram.history(outs)
    assert brief(whole) == [
        ("rise", "1.0", "1.1", "1.3", 200, "confirmed"),
        ("rise", "1.4", "1.5", None, 50, "confirmed"),
        ("fall", "1.2", "1.3", None, -200, "seen once"),
    ]
    assert whole.findings[0].command[:5] == ["bisect-vram", "run", "--package", "core", "1.0..1.1"]

    fixed = bisect_vram.load(outs[2]).matrix.regressions[0]
    assert fixed.title.startswith("Fixed with core 1.4.") and "rises" not in fixed.title
    assert "fixed in core 1.3" in (outs[2] / "report.md").read_text()

    bisect_vram.history(outs[0], out="grown")
    for out in outs[1:]:
        earlier = entries("grown")
        shutil.rmtree(out / "bisections", ignore_errors=True)  # The result alone is enough.
        grown = bisect_vram.history(["grown", out, "grown"], out="grown")
        assert entries("grown").items() >= earlier.items()  # A feed reader sees nothing twice.
    assert grown.findings == whole.findings and entries("grown") == entries("site")
    assert sum(title.startswith("Fixed in core 1.3") for title in entries("site").values()) == 1


def test_results_that_never_met_are_compared_unless_something_else_differs(core):
    first, second, third = nights(core, "1.0", "1.2", "1.4", chained=False)
    history = bisect_vram.history([first, second, third])
    assert brief(history) == [
        ("rise", "1.0", "1.2", "1.4", 200, "seen once"),
        ("fall", "1.2", "1.4", None, -200, "seen once"),
    ]
    assert not any(found.exact for found in history.findings)

    core.publish("torch-like", "1.0")
    [pinned] = nights(core, "1.2", more='with = ["torch-like==1.0"]')
    (core.folder / "repro/run.py").write_text("# Edited.")
    [edited] = nights(core, "1.2")
    assert bisect_vram.history([first, pinned, edited]).findings == []


def test_a_lost_baseline_makes_no_old_finding_new(core):
    [first] = nights(core, "1.2", more='since.core = "1.0"')
    known = bisect_vram.history(first, out="site")
    again, earlier = nights(core, "1.2", more='since.core = "1.0"'), entries("site")
    [found] = bisect_vram.history(["site", *again], out="site").findings
    assert found.first_seen == known.findings[0].first_seen and entries("site") == earlier


def test_a_rise_is_not_charged_to_the_release_that_came_with_its_cause(world):
    world.publish("dep", "2.0")
    world.publish("core", "1.0", requires=["dep"])
    world.publish("dep", "2.1")
    world.publish("core", "1.1", requires=["dep"])
    world.peak = lambda versions: 200 if versions["dep"] == "2.1" else 100
    outs = nights(world, "1.0", "1.1", more="")
    assert [(found.package, found.introduced) for found in bisect_vram.history(outs).findings] == [("dep", "2.1")]


def test_a_rise_that_went_is_fixed_though_another_came_and_upgrading_is_the_first_advice(core):
    core.peak = lambda versions: (SIZES | {"1.5": 300})[versions["core"]]
    core.write('versions.core = "1.0..1.5"')
    result, out = core.night(bisect=True)
    assert states(result) == [("fixed", "core", "1.0", "1.1"), ("open", "core", "1.4", "1.5")]
    assert [(found.introduced, found.fixed) for found in bisect_vram.history(out).findings[:2]] == [
        ("1.1", "1.3"),
        ("1.5", None),
    ]
    assert "Upgrade to `core==1.3`. Or: Pin `core==1.0`." in (out / "report.md").read_text()


def test_a_fix_is_found_in_newer_releases_that_were_measured_first(core):
    [newer] = nights(core, "1.2..1.4")
    core.write('versions.core = "1.0..1.2"')
    [rise, _] = bisect_vram.history([newer, core.night(bisect=True)[1]]).findings
    assert (rise.introduced, rise.fixed, rise.certainty) == ("1.1", "1.3", "confirmed")


def test_less_work_is_no_fall(core):
    core.steps = lambda versions: 1 if versions["core"] >= "1.3" else 4
    accept = '[[accept]]\npackage = "core"\nversion = ">=1.3"\nreason = "skips steps"'
    assert bisect_vram.history(nights(core, "1.2", "1.3", "1.3", "1.4", more=accept)).findings == []


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = matrix()
    result.changes[0].cause.summary = ATTACK
    return str(save(result, tmp_path / "night"))


def test_markup_in_a_cause_stays_text(night):
    bisect_vram.history(night, out="site")
    assert "<script>window.hit" not in Path("site/index.html").read_text()
    [summary] = [each for each in ElementTree.parse("site/feed.xml").iter(f"{ATOM}summary") if "hit" in each.text]
    assert "<script>window.hit" in summary.text and summary.get("type") == "text" and len(summary) == 0


@pytest.mark.parametrize("name", ["index.html", "feed.xml", "findings.json"])
def test_a_file_of_the_user_is_never_replaced(night, capsys, name):
    Path("site").mkdir()
    Path("site", name).write_text("mine")
    assert cli.main(["history", night, "--out", "site"]) == 2 and name in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in Path("site").iterdir()] == [(name, "mine")]

    assert cli.main(["history", night, "--out", night]) == cli.main(["report", night]) == 0
    assert Path(night, "report.html").exists()
    edited = Path(night, name).read_text() + " "
    Path(night, name).write_text(edited)
    assert cli.main(["history", night, "--out", night]) == 2 and Path(night, name).read_text() == edited


def test_a_history_from_an_artifact_which_has_no_hidden_file_can_be_continued(night):
    bisect_vram.history(night, out="site")
    Path("site/.bisect-vram-history").unlink()
    assert cli.main(["history", "site", night, "--out", "site"]) == 0


def test_an_unreadable_result_is_named(night, capsys):
    bisect_vram.history(night, out="site")
    whole = Path("site/findings.json").read_text()
    report.write(leak(), "run")
    bad = {
        "empty": ("", "is empty"),
        "short": (whole[:200], "cut short"),
        "other": ('{"findings": []}', "not a bisect-vram result"),
        "later": ('{"history_format": 2}', "Upgrade"),
        "damaged": (json.dumps(json.loads(whole) | {"versions": {}}), "damaged"),
    }
    for name, (text, _) in bad.items():
        Path(name).write_text(text)
    for name, (_, reason) in (bad | {"run": ("", "not of a matrix"), "missing": ("", "does not exist")}).items():
        assert cli.main(["history", night, name, "--out", "new"]) == 2
        error = capsys.readouterr().err
        assert name in error and reason in error and not Path("new").exists()
    Path("saved").write_bytes(whole.replace("\n", "\r\n").encode("utf-16"))  # as PowerShell's > does
    assert bisect_vram.history("saved").findings == bisect_vram.history(night).findings
