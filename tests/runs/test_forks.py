"""A forked run measures its own environment's code, and leaves no more trace than a cold one."""

import os
import subprocess
import sys
from contextlib import closing

import pytest
from msgspec.structs import replace
from support import other_user
from support.forks import with_torch
from support.isolation import USERS
from support.stated import SCRIPT
from support.versions import GitRepo, pyproject

import bisect_vram
from bisect_vram import workloads
from bisect_vram.experiment.experiment import Experiment, executor_here
from bisect_vram.experiment.repros import load_repro
from bisect_vram.experiment.trial import Trial
from bisect_vram.investigate.confirm import Runs, run_again
from bisect_vram.runs.fork.packages import leading_imports
from bisect_vram.runs.fork.pool import ForkServers
from bisect_vram.runs.fork.server import Server
from bisect_vram.runs.isolation import mechanisms
from bisect_vram.support import limits
from bisect_vram.support.progress import Progress
from bisect_vram.support.shipped import PACKAGE
from bisect_vram.support.sizes import MIB


def test_two_commits_of_a_package_that_torch_imports_are_told_apart(bench):
    """They have the same ``__init__.py``, and so the same inode of it."""
    repo = GitRepo(bench.folder / "core")
    files = {"pyproject.toml": pyproject("core"), "core/__init__.py": "from .sizes import MIB"}
    good = repo.commit("good", files | {"core/sizes.py": "MIB = 100"})
    bad = repo.commit("bad", {"core/sizes.py": "MIB = 900"})
    bench.write(SCRIPT)
    options = with_torch(bench, "import core", repo=str(repo))
    result = bisect_vram.run("core", f"{good}..{bad}", bench.script, options=options)
    assert [(point.metrics["peak"], point.forked) for point in result.points] == [(100 * MIB, True), (900 * MIB, True)]


def test_a_forked_figure_never_answers_for_a_cold_one(bench, monkeypatch):
    options = with_torch(bench)
    monkeypatch.delenv("BISECT_VRAM_COLD", raising=False)
    first = bisect_vram.run("tiny", "1.0..1.1", bench.script, options=options)
    assert [point.forked for point in first.points] == [True, True]
    alone = bench.measure(with_=["torch==2.4.1", "tiny==1.1"], as_of=first.as_of)
    assert (alone.packages, alone.forked) == (first.points[1].packages, False)
    monkeypatch.setenv("BISECT_VRAM_COLD", "1")
    cold = bisect_vram.run("tiny", "1.0..1.1", bench.script, options=options)
    assert ([point.forked for point in cold.points], cold.counts.cached) == ([False, False], 0)
    assert cold.command[:2] == ["env", "BISECT_VRAM_COLD=1"]


@pytest.mark.parametrize(("mechanism", "user"), USERS)
def test_what_imports_write_is_seen_by_the_run_and_discarded(bench, monkeypatch, mechanism, user):
    if mechanism != "redirect" and (why := mechanisms.obstacle(mechanism)):
        pytest.skip(why)
    monkeypatch.setenv(mechanisms.VARIABLE, mechanism)
    monkeypatch.setenv("HOME", str(bench.folder))
    by_import, by_pth, past_our_library = files = [bench.project / name for name in ("one", "two", "three")]
    for file in files:
        file.write_text("mine")
    more = f"with open({str(by_import)!r}, 'w') as file: file.write('imported')\n"
    if mechanism != "redirect":
        more += f"import ctypes; ctypes.CDLL('libc.so.6').creat({bytes(past_our_library)!r}, 0o644)"
    with_torch(bench, more, {"start.pth": f"import os; open({str(by_pth)!r}, 'w').close()"})
    bench.write("assert open('one').read() == 'imported'")
    prefix = []
    if user == "other" and os.geteuid() == 0 and not mechanisms.obstacle("overlay"):
        subprocess.run(["chown", "-hR", f"{other_user.USER}:{other_user.USER}", bench.folder], check=True)
        prefix = [sys.executable, other_user.__file__, bench.folder, PACKAGE.parent, sys.prefix, sys.base_prefix, "--"]
    words = ["run", "--package=tiny", "1.0..1.1", "--repro=train.py", "--with=torch==2.4.1", "--jobs=1"]
    _, result, errors = bench.finish(bench.start(*words, prefix=prefix))
    assert result, errors
    assert [(point["reason"], point["forked"]) for point in result["points"]] == [(None, True)] * 2
    assert [file.read_text() for file in files] == ["mine"] * 3
    assert result["points"][0]["discarded"] == ["~/project/one", "~/project/two"]


FITTED = """
import gc, sys
import torch, jinja2
names = list(sys.modules)
ahead = names.index("jinja2") < names.index("_bisect_vram.probe")
full = gc.get_stats()[2]["collections"]
torch.cuda.init()
assert gc.get_stats()[2]["collections"] == full + 1 and gc.get_threshold() == (700, 10, 10)
kept = torch.empty((1 + ahead) << 20, dtype=torch.uint8, device="cuda")
"""


def test_later_runs_in_one_environment_share_its_libraries_and_collect_alike(tmp_path, torch_env):
    (tmp_path / "train.py").write_text(FITTED)
    options = bisect_vram.Options(device="virtual")
    result = bisect_vram.fit(tmp_path / "train.py", vary="n=1..3", args=["{n}"], env=torch_env, options=options)
    first, *later = (point.metrics["peak"] // MIB for point in result.points)
    assert (first, set(later)) == (1, {2})


@pytest.mark.parametrize(
    ("source", "ahead"),
    [
        ('"""Doc."""\nimport torch\nfrom peft import A\nx = 1\nimport trl', "import torch\nfrom peft import A"),
        ("import torch, peft\nimport own\nimport trl", "import torch, peft"),
        ("import os\nos.environ['A'] = '1'\nimport torch, peft", ""),
        ("import transformers\nx = 1\nimport torch", ""),
        ("import os, torch", ""),
        ("import (", ""),
    ],
)
def test_only_the_libraries_that_a_script_begins_with_are_imported_ahead(tmp_path, source, ahead):
    (tmp_path / "own.py").write_text("")
    (tmp_path / "train.py").write_text(source)
    assert leading_imports(tmp_path / "train.py", tmp_path) == ahead


def test_the_collector_rests_while_a_library_is_imported_and_not_while_the_users_module_is(bench):
    busy = "import gc\nbefore = gc.get_stats()\nkept = [[] for _ in range(9999)]\nRESTED = gc.get_stats() == before"
    bench.index.add("core", "1.0", {"core.py": busy})
    (bench.project / "own.py").write_text(busy)
    bench.write("import core, own\nassert core.RESTED and not own.RESTED")
    assert bench.measure(with_=["tiny==1.0", "core==1.0"], explain=False).status == "ok"


UNTIL_A_FULL_COLLECTION = """
import gc, sys
from bisect_vram.guest import collector
imported = [[] for _ in range(1_000_000)]
if sys.argv[1] == "forked":
    collector.freeze()
collector._cuda_starts()
made, full = [], gc.get_stats()[2]["collections"]
while gc.get_stats()[2]["collections"] == full:
    made += [[] for _ in range(1000)]
print(len(made))
"""


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="its collector has no full collections of its own accord")
def test_a_fork_waits_as_long_for_a_full_collection_though_it_skips_the_servers_objects():
    """Python waits until the heap has grown by a quarter. A cycle of tensors lives that long."""
    command = [sys.executable, "-c", UNTIL_A_FULL_COLLECTION]
    forked, cold = (int(subprocess.check_output([*command, start])) for start in ("forked", "cold"))
    assert forked == pytest.approx(cold, rel=0.05)


@pytest.mark.parametrize(("traced", "forked"), [("tiny", True), ("core.py", False)])
def test_a_trace_is_forked_unless_it_follows_what_torch_imports(bench, traced, forked):
    bench.write(SCRIPT)
    options = with_torch(bench, "import core", {"core.py": "MIB = 1"})
    with Experiment(options) as experiment:
        workload = workloads.load(str(bench.script))
        trial = Trial(workload, experiment.resolve(workload, [experiment.candidate("tiny", "1.0")]), "1.0")
        measurement = experiment.record(trial, {"lines_of": [traced]}).measurement
    assert (measurement.reason, measurement.forked) == (None, forked)


def test_a_forked_run_sees_its_stand_ins(bench, monkeypatch):
    options = with_torch(bench, data={"rows.txt": "text:8"})
    monkeypatch.delenv("BISECT_VRAM_COLD", raising=False)
    bench.write('print("seen" if os.path.exists("rows.txt") else "unseen")')
    result = bisect_vram.run("tiny", "1.0..1.1", bench.script, options=replace(options, out=bench.folder / "out"))
    logs = [(point.forked, (bench.folder / "out" / point.log).read_text().strip()) for point in result.points]
    assert logs == [(True, "seen"), (True, "seen")]


@pytest.mark.parametrize(("size", "forked"), [("100", [1, 0, 1, 1]), ("100 + os.path.exists(seen)", [1, 0, 0, 0])])
def test_later_repeats_are_forked_only_while_all_runs_agree(bench, size, forked):
    seen = bench.signals / "seen"
    stated = SCRIPT.replace("import core", "").replace("core.MIB", "size")
    bench.write(f"seen = {str(seen)!r}\nsize = {size}\nraise_flag('seen')\n{stated}")
    with Experiment(with_torch(bench)) as experiment:
        workload = load_repro(str(bench.script), experiment.options)
        side = Runs(Trial(workload, experiment.resolve(workload), "tiny"))
        for _ in forked:
            run_again(experiment, [side])
    assert [point.forked for point in side.points] == forked


def test_a_run_would_wait_only_while_its_own_environments_server_imports(bench, monkeypatch):
    seen, comes_up = [], Server.comes_up

    def asking(server):
        jobs = [replace(job, may_fork=True, lock=each) for each in (server.installed.lock, other)]
        before = [executor.would_wait(each) for each in jobs]
        ready = comes_up(server)
        seen.append((before, executor.would_wait(jobs[0])))
        return ready

    monkeypatch.setattr(Server, "comes_up", asking)
    options = with_torch(bench)
    with closing(executor_here(options, Progress())) as executor, Experiment(options, executor=executor) as experiment:
        workload = load_repro(str(bench.script), options)
        lock, other = (experiment.resolve(workload, [experiment.candidate("tiny", each)]) for each in ("1.0", "1.1"))
        job = experiment._runs._job(trial := Trial(workload, lock, "tiny"))
        experiment.measure([trial])
    assert seen == [([True, False], False), ([False, False], False)]


@pytest.mark.parametrize(("ram", "servers"), [(4, 8), (12, 12), (64, 16)])
def test_more_ram_keeps_more_servers(monkeypatch, ram, servers):
    monkeypatch.setattr(limits, "total_ram", lambda: ram << 30)
    assert ForkServers()._room == servers
