"""Real uv against a loopback index."""

import fcntl
import shutil
from datetime import datetime, timezone

import pytest
from support.caches import use_private_uv_cache
from support.devices import Recorded
from support.versions import LocalIndex

from bisect_vram import InputError, Options, versions
from bisect_vram.commands.start import begin
from bisect_vram.envs.build import build
from bisect_vram.envs.request import layered
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.trial import Trial
from bisect_vram.support.errors import Unresolvable
from bisect_vram.support.processes import in_parallel
from bisect_vram.support.progress import Progress
from bisect_vram.workloads.workload import Workload


def day(month, number=1):
    return datetime(2024, month, number, tzinfo=timezone.utc)


@pytest.fixture
def index(monkeypatch, tmp_path):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "a cache"))
    use_private_uv_cache(monkeypatch, tmp_path / "uv")
    with LocalIndex() as index:
        for version, month in (("1.0", 1), ("2.0", 5), ("3.0", 9)):
            index.add("base", version, date=day(month))
        index.add("core", "1.0", date=day(2), requires=["base"])
        index.add("core", "2.0", date=day(6), requires=["base"], yanked=True)
        index.add("core", "2.1", date=day(7), requires=["base"])
        index.add("trainer", "1.0", date=day(3), requires=["core", "extra"])
        index.add("trainer", "2.0", date=day(6, 2), requires=["core>=2"])
        index.add("trainer", "3.0", date=day(10), requires=["core>=2", "base>=3"])
        index.add("extra", "1.0", date=day(1))
        yield index.use(monkeypatch)


def session_and_workload(tmp_path, requirements=("core", "trainer"), script="", **options):
    (tmp_path / "script.py").write_text(script)
    workload = Workload(name="w", folder=str(tmp_path), script="script.py", requirements=list(requirements))
    begin(given := Options(device="virtual", **options))  # as each command does
    return Experiment(given), workload


def core(version):
    return [versions.candidate("core", version)]


def test_resolves_by_date_and_moves_only_what_must_move(index, tmp_path):
    experiment, workload = session_and_workload(tmp_path)
    held = experiment.resolve(workload, core("2.1"))
    assert held.packages == {"base": "2.0", "core": "2.1", "trainer": "2.0"}
    yanked = experiment.resolve(workload, core("2.0"), hold=held)
    assert (yanked.packages, yanked.moved) == (held.packages | {"core": "2.0"}, {})
    old = experiment.resolve(workload, core("1.0"), hold=held)
    assert old.packages["base"] == "2.0"
    assert old.moved == {"trainer": ("2.0", "1.0"), "extra": (None, "1.0")}


@pytest.mark.parametrize("pin", ["trainer==3.0", "Trainer>=3"])
def test_a_pin_wins_over_the_date_and_the_repro(index, tmp_path, pin):
    experiment, workload = session_and_workload(tmp_path, ["core", "trainer==1.0"], with_=[pin, "core==1.0"])
    held = experiment.resolve(workload, core("2.1"))
    assert held.packages == {"base": "3.0", "core": "2.1", "trainer": "3.0"}
    with pytest.raises(Unresolvable, match="core"):
        experiment.resolve(workload, core("1.0"), hold=held)


def test_as_of_is_the_end_of_the_day_in_utc(index, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Kiritimati")
    for date, base in (("2024-04-30", "1.0"), ("2024-05-01", "2.0")):
        experiment, workload = session_and_workload(tmp_path, ["base"], as_of=date)
        assert experiment.resolve(workload).packages == {"base": base}


def test_a_listing_constrains_and_does_not_install(index, tmp_path):
    listing = tmp_path / "pip-list.txt"
    listing.write_text("Package Version\n------- -------\nbase 1.0\ncore 2.1\nunrelated 9.9\n")
    experiment, workload = session_and_workload(tmp_path, ["core"], requirement_files=[listing])
    assert experiment.resolve(workload).packages == {"base": "1.0", "core": "2.1"}


def test_a_resolution_is_reused_without_the_index(index, tmp_path):
    experiment, workload = session_and_workload(tmp_path)
    first = experiment.resolve(workload, core("2.1"))
    index.close()
    assert session_and_workload(tmp_path)[0].resolve(workload, core("2.1")) == first


def test_environments_share_files_and_a_damaged_one_is_rebuilt(index, tmp_path, monkeypatch):
    handler = index.server.RequestHandlerClass
    send = handler.send_header
    monkeypatch.setattr(handler, "send_header", lambda self, *pair: pair[0] == "Cache-Control" or send(self, *pair))
    experiment, workload = session_and_workload(tmp_path)
    held = experiment.resolve(workload, core("2.1"))
    locks = held, experiment.resolve(workload, core("2.0"), hold=held)
    one, other = in_parallel(lambda lock: build(lock, Progress()).site_packages[0] / "base/__init__.py", locks, 2)
    assert one != other and one.samefile(other)
    one.unlink()
    build(held, Progress())
    assert one.samefile(other)

    # An edit through a link reaches uv's cache. It is mended even while `uv run` holds that cache's lock.
    one.write_text("")
    monkeypatch.setenv("UV_LOCK_TIMEOUT", "1")
    with open(tmp_path / "uv/.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        third = build(experiment.resolve(workload, core("1.0"), hold=held), progress := Recorded())
    assert "base were changed" in progress.warned[0]
    assert "2.0" in (third.site_packages[0] / "base/__init__.py").read_text()


def test_an_old_release_that_cannot_import_beside_new_packages_gets_its_own_date(index, tmp_path):
    index.add("lib", "1.0", {"lib.py": "from dep import old"}, date=day(2), requires=["dep"])
    index.add("lib", "2.0", {"lib.py": "from dep import new"}, date=day(8), requires=["dep"])
    index.add("dep", "1.0", {"dep.py": "old = 1"}, date=day(1))
    index.add("dep", "2.0", {"dep.py": "new = 1"}, date=day(7))
    experiment, workload = session_and_workload(tmp_path, ["lib"], "import lib")
    old, new = versions.candidates("lib", "1.0..2.0")
    lock = experiment.resolve(workload, [old], hold=experiment.resolve(workload, [new]))
    _, point = experiment.measure_mending(Trial(workload, lock, "1.0", old), [old])
    assert (point.status, point.moved) == ("ok", {"dep": ("2.0", "1.0")})
    assert any(note.kind == "mended" and "2024-02-01" in note.message for note in point.notes)


def test_a_triton_that_torch_cannot_import_gets_setuptools(index, tmp_path):
    index.add("setuptools", "70.0", {"setuptools.py": ""}, date=day(1))
    script = "try:\n import setuptools\nexcept ImportError:\n found = False\nelse:\n found = True\n"
    script += "assert found, 'Cannot find a working triton installation.'"
    experiment, workload = session_and_workload(tmp_path, ["base"], script)
    _, point = experiment.measure_mending(Trial(workload, experiment.resolve(workload), "only"), [])
    assert (point.status, point.moved) == ("ok", {"setuptools": (None, "70.0")})


@pytest.mark.parametrize(("module", "status"), [("einops", "ok"), ("stranger", "failed")])
def test_only_a_well_known_missing_package_is_added(index, tmp_path, module, status):
    index.add(module, "1.0", date=day(1))
    experiment, workload = session_and_workload(tmp_path, ["base"], f"import {module}")
    _, point = experiment.measure_mending(Trial(workload, experiment.resolve(workload), "w"))
    assert (point.status, module in point.packages) == (status, status == "ok")


def test_the_same_version_on_another_index_is_other_code(index, tmp_path, monkeypatch):
    statuses = []
    for code in ("", "raise ValueError"):
        with LocalIndex() as other:
            other.use(monkeypatch).add("lib", "1.0", {"lib.py": code})
            experiment, workload = session_and_workload(tmp_path, ["lib"], "import lib")
            statuses += [
                point.status for point in experiment.measure([Trial(workload, experiment.resolve(workload), "w")])
            ]
    assert statuses == ["ok", "failed"]


def test_layers():
    assert layered(["a[x]==1", "b<2", "c"], ["A>=2", "A<3", "b"]) == ["A<3", "A[x]>=2", "b", "b<2", "c"]


@pytest.mark.parametrize("text", ["--index-url=http://localhost", "-e .", "a==1\n--no-binary :all:", "a b", ""])
def test_a_requirement_is_never_an_option(text):
    with pytest.raises(InputError, match="not a requirement"):
        Experiment(Options(device="virtual", with_=[text]))


def test_a_pin_is_let_in_once_it_is_published_whatever_is_cached(index, tmp_path):
    def resolved(pin):
        experiment, workload = session_and_workload(tmp_path, with_=[pin])
        return experiment.resolve(workload, core("2.1")).packages

    with pytest.raises(Unresolvable, match="trainer"):
        resolved("trainer==4.0")
    index.add("base", "4.0", date=day(11))
    index.add("trainer", "4.0", date=day(12), requires=["base>=4"])
    shutil.rmtree(tmp_path / "uv")
    assert resolved("trainer==4.0")["base"] == "4.0"
