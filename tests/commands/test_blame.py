"""Real resolution from an index on loopback. Most runs are stood in for by a function of the installed versions."""

import itertools

import pytest
from support.caches import use_private_uv_cache
from support.versions import LocalIndex

from bisect_vram import devices
from bisect_vram.commands.blame import find_culprits
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.repros import load_repro
from bisect_vram.results.options import Options
from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Work
from bisect_vram.runs.executor import Executor
from bisect_vram.support.errors import InputError
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import MIB

OLD = "alpha==1.0.0\nbeta==1.0.0\ngamma==1.0.0\n"
NEW = "alpha==1.3.0\nbeta==1.3.0\ngamma==1.3.0\n"
SCRIPT = '# /// script\n# dependencies = ["alpha", "beta==1.1.0", "gamma"]\n# ///\n'


class Pretend(Executor):
    slots, device = 1, None

    def __init__(self, peak):
        self.peak, self.device = peak, devices.choose("virtual", None, Progress())

    def execute(self, job, folder, progress):
        peak = self.peak(**{name: int(version.split(".")[1]) for name, version in job.lock.packages.items()})
        if isinstance(peak, Measurement):
            return peak
        if peak in ("failed", "oom"):
            return Measurement(status=peak, reason="as told", metrics={"peak": MIB}, used_device=True)
        return Measurement(status="ok", metrics={"peak": peak * MIB, "residual": 0}, used_device=peak > 0)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with LocalIndex() as index, pytest.MonkeyPatch.context() as patch:
        index.use(patch)
        patch.setenv("BISECT_VRAM_CACHE", str(tmp_path_factory.mktemp("cache")))
        use_private_uv_cache(patch, tmp_path_factory.mktemp("uv") / "cache")
        for name, version in [("torch", "2.4.0"), ("numpy", "1.26.4"), ("setuptools", "69.0.0")]:
            index.add(name, version)
        for minor in range(4):
            for name in ("core", "beta", "gamma", "plugin"):
                index.add(name, f"1.{minor}.0")
            index.add("alpha", f"1.{minor}.0", requires=["core>=1.2" if minor == 3 else "core"])
        yield index


@pytest.fixture
def ask(world, tmp_path):
    def ask(peak, good=OLD, bad=NEW):
        for name, text in {"good.txt": good, "bad.txt": bad, "train.py": SCRIPT}.items():
            (tmp_path / name).write_text(text)
        experiment = Experiment(Options(device="virtual", explain=False), executor=Pretend(peak))
        workload = load_repro(str(tmp_path / "train.py"), experiment.options)
        return find_culprits(experiment, tmp_path / "good.txt", tmp_path / "bad.txt", workload)

    return ask


def steps(result):
    return [(change.package, change.before, change.after, change.direction) for change in result.changes]


@pytest.mark.parametrize("newer_is_good", [False, True])
def test_names_the_package_and_its_release(ask, newer_is_good):
    sides = (NEW, OLD) if newer_is_good else (OLD, NEW)
    result = ask(lambda beta, **_: 200 if (beta >= 2) != newer_is_good else 100, *sides)
    assert list(result.blame.culprits) == ["beta"] and result.blame.cleared == ["alpha", "gamma"]
    assert steps(result) == [("beta", "1.1.0", "1.2.0", "fix" if newer_is_good else "regression")]


def test_finds_an_interaction(ask):
    result = ask(lambda beta, gamma, **_: 200 if beta >= 1 and gamma >= 3 else 100)
    assert steps(result) == [("beta", "1.0.0", "1.1.0", "regression"), ("gamma", "1.2.0", "1.3.0", "regression")]
    assert "takes all of beta, gamma" in result.blame.reason


@pytest.mark.parametrize("combine", [sum, max])
def test_finds_two_separate_causes(ask, combine):
    result = ask(lambda beta, gamma, **_: 100 + combine([50 * (beta >= 1), 50 * (gamma >= 1)]))
    assert (list(result.blame.culprits), result.blame.cleared) == (["beta", "gamma"], ["alpha"])


@pytest.mark.parametrize("culprit", ["alpha", "core"])
def test_separates_a_package_from_the_dependency_that_it_drags(ask, culprit):
    result = ask(lambda **v: 200 if v[culprit] >= 2 else 100, OLD + "core==1.0.0", NEW + "core==1.3.0")
    assert list(result.blame.culprits) == [culprit]
    assert steps(result) == [(culprit, "1.1.0", "1.2.0", "regression")]


def test_says_so_when_two_packages_only_run_together(ask):
    result = ask(lambda beta, gamma, **_: "failed" if beta != gamma else 100 + 100 * (beta > 0))
    assert "beta, gamma cannot be separated" in result.blame.reason
    assert {change.attribution for change in result.changes} == {"inseparable"}
    assert [change.untested for change in result.changes] == [["1.1.0", "1.2.0"]] * 2


@pytest.mark.parametrize("added", [True, False])
def test_a_package_can_be_to_blame_by_being_there(ask, added):
    files = (OLD, NEW + "plugin==1.0.0") if added else (OLD + "plugin==1.0.0", NEW)
    result = ask(lambda plugin=None, **_: 200 if (plugin is not None) == added else 100, *files)
    assert result.blame.culprits == {"plugin": (None, "1.0.0") if added else ("1.0.0", None)}


def test_running_out_of_memory_is_a_regression(ask):
    [change] = ask(lambda gamma, **_: "oom" if gamma >= 2 else 100).changes
    assert (change.package, change.after, change.lower_bound) == ("gamma", "1.2.0", "after")


def test_a_whole_freeze_only_holds_what_the_repro_needs(ask):
    junk = "nvidia-cublas-cu12==12.1.3.1\n-e /src/mine\ndiffusers==0.32.0.dev0\n"
    junk += "".join(f"unpublished-{number}==1.0\n" for number in range(300))
    result = ask(lambda core, **_: 200 if core == 3 else 100, f"{OLD}{junk}core==1.0.0", f"{NEW}{junk}core==1.3.0")
    assert steps(result) == [("core", "1.2.0", "1.3.0", "regression")]


@pytest.mark.parametrize(
    ("peak", "outcome"),
    [
        (lambda **_: 100, "unchanged"),
        (lambda **_: 0, "no-device"),
        (lambda beta, **_: 100 * bool(beta), "no-device"),
        (lambda beta, **_: "failed" if beta else 100, "no-answer"),
        (lambda noise=itertools.cycle([100, 200, 200, 100, 150]), **_: next(noise), "inconclusive"),  # noqa: B008
    ],
)
def test_blames_nobody_without_a_steady_difference(ask, peak, outcome):
    result = ask(peak)
    assert (result.blame.outcome, result.blame.culprits, result.changes) == (outcome, {}, [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("beta==1.9.0", "bad.txt: beta has no release 1.9.0"),
        ("beta>=1.2", "bad.txt: beta is given as '>=1.2'"),
        ("beta==1.4.0.dev0", "bad.txt, line 2: beta .* development build"),
    ],
)
def test_names_a_version_that_it_would_have_to_guess(ask, line, message):
    with pytest.raises(InputError, match=message):
        ask(lambda **_: 100, bad=f"alpha==1.3.0\n{line}")


def ran(work=None, **metrics):
    figures = {name: size * MIB for name, size in ({"peak": 100} | metrics).items()}
    return Measurement(status="ok", metrics=figures, used_device=True, work=work)


def test_reserved_memory_is_blamed_when_nothing_else_moves(ask):
    result = ask(lambda beta, **_: ran(reserved=300 if beta >= 2 else 200))
    assert (result.blame.metric, steps(result)) == ("reserved", [("beta", "1.1.0", "1.2.0", "regression")])


def test_an_environment_that_did_less_work_is_not_the_good_one(ask):
    result = ask(lambda beta, **_: ran(Work(steps=20), peak=200) if beta else ran(Work(steps=2)))
    assert (result.blame.outcome, result.changes) == ("no-answer", [])
    assert "the good environment did less work" in result.blame.reason


def test_a_constraints_file_gives_versions_and_installs_nothing(ask, tmp_path):
    for name, minor in (("old", 0), ("new", 3)):
        (tmp_path / f"{name}.txt").write_text(f"core==1.{minor}.0\nplugin==1.{minor}.0\n")
    result = ask(lambda core, **_: 200 if core >= 2 else 100, *(f"-c {n}.txt\nalpha==1.0.0\n" for n in ("old", "new")))
    assert result.blame.culprits == {"core": ("1.0.0", "1.3.0")} and "plugin" not in result.points[0].packages


@pytest.mark.parametrize("good, bad", [("torch==2.4.0+cu118", "torch==2.4.0+cu121"), ("python 3.11", "python 3.12")])
def test_a_difference_that_was_not_run_is_not_called_no_change(ask, good, bad):
    result = ask(lambda **_: 100, f"{OLD}{good}\n", f"{NEW}{bad}\n")
    assert result.blame.outcome == "no-answer" and f"{good[-4:]} → " in result.blame.reason
