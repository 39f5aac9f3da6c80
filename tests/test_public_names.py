"""A program written against the first release: every public name, argument and field that it had."""

import contextlib

import pytest
from support.stated import publish

import bisect_vram
from bisect_vram import Change, Error, InputError, Options, Point, Progress, Result, Threshold

MIB = 1 << 20


class Listening(Progress):
    def __init__(self):
        self.heard = []

    def say(self, message):
        self.heard.append(message)

    def warn(self, message):
        self.heard.append(message)

    def output(self, text, error=False):
        self.heard.append(text)

    @contextlib.contextmanager
    def task(self, title):
        yield self.heard.append


def test_no_name_is_lost():
    first = "Change Error InputError Options Point Progress Result Threshold blame exit_code load measure run"
    assert set(first.split()) <= set(bisect_vram.__all__)
    assert all(getattr(bisect_vram, name) for name in bisect_vram.__all__)
    assert bisect_vram.__version__


def test_options_keep_their_fields_and_defaults():
    defaults = dict(  # noqa: C408
        with_=[], requirement_files=[], python=None, as_of=None, device="auto", capacity=None, cards=1,
        threshold=Threshold(0.02, 4 * MIB), timeout=1800.0, jobs=None, fresh=False, repo=None, repos={}, repeat=1,
        pre=False, processes=None, launcher=None, steps=None, real_weights={}, explain=True, out=None,
        redact_source=False,
    )  # fmt: skip
    assert Options(**defaults) == Options()
    assert Options(with_=["a==1"], pre=True).flags() == ["--with", "a==1", "--pre"]
    with pytest.raises(InputError) as caught:
        Options(cards=0)
    assert isinstance(caught.value, Error) and (caught.value.exit_code, caught.value.hint) == (2, "")
    assert Error("message", "hint").exit_code == 125


def test_each_function_with_each_of_its_arguments(stated, tmp_path):
    publish(stated, [100, 100, 200])
    progress = Listening()
    options = Options(device="virtual:t4", threshold=Threshold(fraction=0.1, bytes=MIB), out=tmp_path / "out")
    shared = {"metrics": ["peak"], "args": ["--flag"], "options": options, "progress": progress}

    ran = bisect_vram.run(
        package="core", versions_range="1.0..1.2", repro=[tmp_path / "repro"], exhaustive=True, commits=False, **shared
    )
    assert isinstance(ran, Result) and progress.heard
    assert bisect_vram.load(tmp_path / "out") == bisect_vram.load(path=tmp_path / "out/result.json") == ran
    [change] = ran.changes
    assert isinstance(change, Change) and all(isinstance(point, Point) for point in ran.points)
    assert (change.direction, change.after, change.after_bytes - change.before_bytes) == (
        "regression",
        "1.2",
        100 * MIB,
    )
    assert [(point.label, point.status, point.packages["core"]) for point in ran.points][0] == ("1.0", "ok", "1.0")

    measured = bisect_vram.measure(repro="repro/", env=None, limits={"peak": 150 * MIB}, **shared)
    for name, version in (("good", "1.0"), ("bad", "1.2")):
        (tmp_path / name).write_text(f"core=={version}")
    blamed = bisect_vram.blame(good="good", bad=tmp_path / "bad", repro="repro/", **shared)
    assert blamed.blame.culprits == {"core": ("1.0", "1.2")}
    assert [bisect_vram.exit_code(result=result) for result in (ran, measured, blamed)] == [0, 1, 0]
