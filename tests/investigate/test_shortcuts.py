"""Runs that are saved, or started early, and the verdicts that must not suffer for it."""

import pytest
from support.stated import SCRIPT, publish

import bisect_vram
from bisect_vram.runs.executor import LocalExecutor
from bisect_vram.search.comparison import NOISY_RUNS
from bisect_vram.support.sizes import MIB


def search(span="1.0..1.2", **options):
    return bisect_vram.run("core", span, "repro", options=bisect_vram.Options(device="virtual", **options))


@pytest.mark.parametrize(
    ("when_recorded", "measurements"),
    [("pass", 3), ("core.MIB += 1", 3 + 2), ("raise SystemExit(1)", 3 + 2), ("core.MIB *= 3", 1 + 2 * NOISY_RUNS)],
)
def test_a_recording_confirms_only_if_it_gives_the_same_figures(stated, tmp_path, when_recorded, measurements):
    publish(stated, [100, 100, 200])
    recorded = f"import core, sys\nif '_bisect_vram.recorder' in sys.modules: {when_recorded}\n"
    (tmp_path / "repro/run.py").write_text(recorded + SCRIPT)
    result = search()
    [change] = result.changes
    assert (change.before, change.after, change.confirmed) == ("1.1", "1.2", True)
    assert (result.counts.measurements, result.counts.recordings) == (measurements, 2)
    assert {repeat["peak"] for repeat in result.points[2].repeats} == {200 * MIB}


def test_three_releases_on_two_cores_all_start_before_the_first_has_ended(stated, tmp_path, monkeypatch):
    publish(stated, [100, 101, 102])
    monkeypatch.setattr(LocalExecutor, "slots", 2)
    monkeypatch.setattr("bisect_vram.runs.executor._RAM_PER_RUN", MIB)
    (meeting := tmp_path / "meeting").mkdir()
    wait = f"import core, os, time\nos.mkdir(f'{meeting}/{{core.MIB}}')\n"
    wait += f"while len(os.listdir('{meeting}')) < 3: time.sleep(0.01)\n"
    (tmp_path / "repro/run.py").write_text(wait + SCRIPT)
    result = search(writable=[str(meeting)], timeout=60)
    assert [point.status for point in result.points] == ["ok"] * 3
    assert result.counts.measurements == 3
