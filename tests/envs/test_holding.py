"""What is held, what is mended, and that a command with the date, Python and torch pinned gets the same locks."""

from datetime import datetime, timezone

import pytest

import bisect_vram
from bisect_vram import Options, versions
from bisect_vram.envs import solver, torches
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.support.progress import Progress
from bisect_vram.workloads.workload import Workload


class Said(Progress):
    def __init__(self):
        self.lines = []

    def say(self, message):
        self.lines.append(message)


def day(month):
    return datetime(2024, month, 1, tzinfo=timezone.utc)


def options(**more):
    return Options(device="virtual", explain=False, **more)


def test_a_package_is_held_though_uv_has_nothing_of_the_index_in_its_cache(stated):
    """Only a fixed version is let past the date, so one that is merely preferred would move."""
    stated.add("core", "1.0", date=day(1), requires=["hub"])
    stated.add("hub", "1.0", date=day(1))
    stated.add("hub", "2.0", date=day(3))
    problem = solver.Problem(requirements=["core==1.0"], python="3.11", as_of="2024-02-01T00:00:00Z")
    assert solver.solve_holding(problem, {"hub": "2.0"}) == {"core": "1.0", "hub": "2.0"}


def test_a_package_that_is_not_needed_stays_only_if_it_is_harmless(stated):
    for version in ("1.0", "2.0"):
        stated.add("hub", version, date=day(1))
    stated.add("client", "1.0", date=day(1), requires=["hub>=2"])
    stated.add("harmless", "1.0", date=day(1))
    stated.add("core", "1.0", date=day(2), requires=["hub<2"])
    stated.add("core", "1.1", date=day(3), requires=["hub"])
    stated.add("core", "2.0", date=day(4), requires=["client", "harmless"])
    experiment, workload = Experiment(options()), Workload(name="w", folder=".", requirements=["core"])
    oldest, middle, newest = versions.candidates("core", "1.0..2.0")
    held = experiment.resolve(workload, [newest])
    assert experiment.resolve(workload, [middle], hold=held).moved == {}
    assert experiment.resolve(workload, [oldest], hold=held).moved == {"hub": ("2.0", "1.0"), "client": ("1.0", None)}


def publish_a_stack(index):
    """core 1.0 runs only beside the dep of its own date."""
    for torch, month in (("2.3.0", 3), ("2.4.0", 6), ("2.5.0", 10)):
        index.add("torch", torch, {"not_torch.py": ""}, date=day(month), requires=[f"sympy=={torch}", "filelock"])
        index.add("torchvision", f"0.{torch[2]}", date=day(month).replace(day=3), requires=[f"torch=={torch}"])
        index.add("sympy", torch, date=day(month))
        index.add("filelock", torch, date=day(month).replace(hour=12))
    index.add("filelock", "1.0", date=day(1))
    index.add("numpy", "1.26", date=day(1))
    index.add("setuptools", "70", date=day(1))
    for new, month in ((0, 2), (1, 8)):
        index.add("dep", f"1.{new}", {"dep.py": f"name{new} = {100 + 100 * new}"}, date=day(month))
        code = {"core.py": f"from dep import name{new} as MIB"}
        index.add("core", f"1.{new}", code, date=day(month).replace(day=9), requires=["dep", "torchvision"])


@pytest.mark.parametrize("torch", ["2.3.0", "2.4.0", "2.5.0"])
def test_pinning_the_date_python_and_torch_gives_the_same_locks(stated, monkeypatch, torch):
    publish_a_stack(stated)
    monkeypatch.setattr(torches, "on_disk", lambda *_: {torch})
    said = Said()
    first = bisect_vram.run("core", "1.0..1.1", "repro/", options=options(), progress=said)
    assert [(p.status, p.packages["torch"], p.packages["dep"]) for p in first.points] == [
        ("ok", torch, "1.0"),
        ("ok", torch, "1.1"),
    ]
    assert "core 1.0: trying again with the packages of 2024-02-09." in said.lines
    monkeypatch.setattr(torches, "on_disk", lambda *_: set())
    pinned = options(as_of=first.as_of, python=first.points[0].python, with_=[f"torch=={torch}"])
    again = bisect_vram.run("core", "1.0..1.1", "repro/", options=pinned)
    assert [(p.python, p.packages) for p in again.points] == [(p.python, p.packages) for p in first.points]


def test_blame_gives_an_old_end_its_own_date_under_as_of(stated, tmp_path):
    publish_a_stack(stated)
    for name, version in (("good", "1.0"), ("bad", "1.1")):
        (tmp_path / name).write_text(f"core=={version}\n")
    pinned = options(as_of="2024-08-09T00:00:01Z", with_=["torch==2.4.0"])
    result = bisect_vram.blame(tmp_path / "good", tmp_path / "bad", "repro/", options=pinned)
    assert [(point.status, point.packages["dep"]) for point in result.points[:2]] == [("ok", "1.0"), ("ok", "1.1")]
    assert any("their own day" in note.message for note in result.notes)


@pytest.mark.parametrize(
    ("old", "starts"),
    [
        ("def check(): raise ImportError('This example requires 1.1, but the version found is 1.0')", 1),
        ("", 1),
        ("raise ValueError('broken')", 2),
    ],
)
def test_a_failure_that_will_repeat_is_not_run_again(stated, tmp_path, old, starts):
    for new, month in ((0, 2), (1, 8)):
        stated.add("dep", f"2.{new}", date=day(month))
        code = "import dep\n" + ("def check(): pass" if new else old)
        stated.add("core", f"1.{new}", {"core/__init__.py": code}, date=day(month), requires=["dep"])
    (tmp_path / "repro/run.py").write_text("from core import check\ncheck()\n")
    said = Said()
    bisect_vram.run("core", "1.0..1.1", "repro/", options=options(), progress=said)
    assert sum(line.startswith("core 1.0: failed") for line in said.lines) == starts
    assert sum("trying again" in line for line in said.lines) == starts - 1
