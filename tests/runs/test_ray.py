"""A real Ray cluster on loopback. Each worker node has a cache of its own."""

import os
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import uv
from support.bench import answers, wait_for
from support.versions import GitRepo, pyproject, wheel

from bisect_vram import versions
from bisect_vram.devices.virtual.device import VirtualDevice
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.repros import load_repro
from bisect_vram.experiment.trial import Trial
from bisect_vram.runs.ray.cluster import prepare_home, private_variables
from bisect_vram.runs.ray.executor import RayExecutor
from bisect_vram.support.errors import InputError
from bisect_vram.support.progress import Progress

pytestmark = pytest.mark.slow


def measure(bench, executor, args=(), pin=None, **options):
    experiment = Experiment(bench.options(**options), None, executor)
    workload = load_repro(str(bench.script), experiment.options, args)
    [point] = experiment.measure([Trial(workload, experiment.resolve(workload, [pin] if pin else []), "only")])
    return point, experiment.result("measure").counts.cached


def add_node(cluster, **options):
    """A node gives up if its agent takes 15 seconds to start, as it may on a busy machine."""
    for _ in range(3):
        with suppress(Exception):
            return cluster.add_node(**options)
    return cluster.add_node(**options)


def test_a_cluster_that_shares_no_files_and_loses_workers(bench, monkeypatch):
    for name, value in private_variables().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_prestart_worker_first_driver", "0")
    (bench.project / "helper.py").write_text("VALUE = 1")
    (bench.project / "table.txt").write_text("rows")
    (bench.project / "large.bin").write_bytes(bytes(2 << 20))
    os.mkfifo(bench.folder / "pipe")
    seen = bench.signals / "seen"
    bench.write(f"""
import helper
assert open("table.txt").read() == "rows"
with open(f"/proc/{{os.getppid()}}/stat") as supervisor, open({str(seen)!r}, "a") as file:
    cards = os.environ["CUDA_VISIBLE_DEVICES"]
    print(supervisor.read().split()[3], sys.prefix, __file__, helper.VALUE, cards, file=file)
if "look" in sys.argv:
    os.listdir(".")
if "pipe" in sys.argv:  # After this, not all that the run read can be known.
    os.open({str(bench.folder / "pipe")!r}, os.O_RDONLY | os.O_NONBLOCK)
while "wait" in sys.argv and not flag("go"):
    time.sleep(0.02)
""")

    def run_number(number):
        """The Ray worker's pid, the environment, the script, its helper's value and its cards."""
        lines = wait_for(lambda: seen.exists() and seen.read_text().splitlines()[number - 1 :], f"run {number}")
        return lines[0].split()

    def add_worker(name, cards=0, capacity=None):
        """Its cards are the virtual GPU's, which NVML takes for real ones."""
        with monkeypatch.context() as patch:
            lease = stack.enter_context(VirtualDevice("t4", capacity).lease([], cards or 1, Progress()))
            for key in lease.variables.keys() - {"LD_PRELOAD"} if cards else ():
                patch.setenv(key, lease.variables[key])
            bench.use_cache(bench.folder / name)
            node = add_node(cluster, num_cpus=1, num_gpus=cards)
        monkeypatch.setenv("BISECT_VRAM_CACHE", str(bench.cache))
        return node

    with ExitStack() as stack:
        pool = ThreadPoolExecutor(1)
        stack.callback(pool.shutdown, wait=False)
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-"))
        prepare_home(home)
        monkeypatch.setenv("HOME", home)
        monkeypatch.setenv("RAY_TMPDIR", home)
        from ray.cluster_utils import Cluster  # Only now, since Ray reads its variables when it is imported.

        cluster = Cluster(shutdown_at_exit=False)
        stack.callback(cluster.shutdown)
        add_node(cluster, num_cpus=0, include_dashboard=False, include_log_monitor=False, no_monitor=True)
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        assert cluster.address.startswith("127.0.0.1:")
        doomed = add_worker("first")
        executor = stack.enter_context(RayExecutor(bench.options()))
        with pytest.raises(InputError, match="no cards"), RayExecutor(bench.options(device="cuda")):
            pass

        # A worker process is killed in mid-run, and then its whole node.
        pending = pool.submit(measure, bench, executor, ["wait"])
        pid, prefix, script, *_ = run_number(1)
        assert prefix.startswith(str(bench.folder / "first")) and script != str(bench.script)
        os.kill(int(pid), signal.SIGKILL)
        run_number(2)
        cluster.remove_node(doomed, allow_graceful=False)
        add_worker("second", cards=2)
        assert run_number(3)[1].startswith(str(bench.folder / "second"))
        (bench.signals / "go").touch()
        assert (pending.result()[0].status, answers(bench)) == ("ok", 1)
        wait_for(lambda: executor.slots == 1, "Ray's health checks to find that the node has gone")
        assert not list(bench.cache.glob("v1/envs/*/venv"))

        # The driver's cache knows what the run read, and serves local runs too.
        assert measure(bench, None, ["wait"])[1] == 1
        (bench.project / "helper.py").write_text("VALUE = 2")
        repo = GitRepo(bench.folder / "repo")
        repo.commit("parent")
        repo.commit("one", {"pyproject.toml": pyproject("tiny"), "tiny.py": "from mine import __version__"})
        name, data = wheel("mine", "1.0", {"mine.py": "__version__ = 'sent'"})
        (bench.folder / name).write_bytes(data)
        pin = versions.candidate("tiny", "main", repo=str(repo))
        point, _ = measure(bench, executor, pin=pin, with_=[str(bench.folder / name)])
        assert (point.status, bench.tally[-1], run_number(4)[3]) == ("ok", "sent", "2"), point.reason
        assert list(bench.folder.glob("second/v1/git/*/shallow"))

        # A run that saw less than the driver has is no answer, and nor is one whose worker keeps dying.
        point, _ = measure(bench, executor, ["look"])
        assert (point.status, "not sent" in point.reason) == ("failed", True)
        (bench.signals / "go").unlink()
        monkeypatch.setattr("bisect_vram.runs.ray.executor.RETRIES", 0)
        pending = pool.submit(measure, bench, executor, ["wait"])
        os.kill(int(run_number(6)[0]), signal.SIGKILL)
        assert "worker was lost" in pending.result()[0].reason

        # The driver needs no card of its own, and a task gets one of the worker's.
        with RayExecutor(bench.options(device="auto")) as on_cards:
            assert (on_cards.device.info.kind, on_cards.slots) == ("physical", 2)
            point, _ = measure(bench, on_cards)
            assert (point.status, len(run_number(7)[4].split(","))) == ("ok", 1)
            assert "no Ray node has as many" in measure(bench, on_cards, cards=3)[0].reason

            # Only a node of smaller cards has three. It is found out, and the others go on being used.
            add_worker("third", cards=3, capacity=1 << 30)
            assert "no Ray node has as many" in measure(bench, on_cards, cards=3)[0].reason
            assert (on_cards.slots, measure(bench, on_cards, cards=2)[0].status) == (2, "ok")
            assert run_number(8)[1].startswith(str(bench.folder / "second"))
            assert "large.bin was not sent" in measure(bench, on_cards, ["pipe"])[0].reason
    bench.assert_no_survivors()


def test_a_private_cluster_ends_with_an_interrupted_command(bench, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_TMPDIR", str(bench.folder))
    bench.write(f"""
assert os.path.expanduser("~") == {os.path.expanduser("~")!r}
if tiny.__version__ == "1.0":
    raise_flag("stalled")
    time.sleep(600)
""")
    (bench.project / "grid.toml").write_text('repros = ["train.py"]\n[versions]\ntiny = ["1.0", "1.1"]\n')
    # Under `uv run`, Ray by default sends the current folder as the project, and refuses one that lies above it.
    (bench.folder / "pyproject.toml").write_text(pyproject("above"))
    under_uv = [uv.find_uv_bin(), "run", "--no-sync", f"--python={sys.executable}", f"--project={bench.folder}"]
    process = bench.start("matrix", "grid.toml", "--executor=ray", prefix=under_uv)
    wait_for(lambda: (bench.signals / "stalled").exists() or process.poll() is not None, "a run on Ray")
    process.send_signal(signal.SIGINT)
    code, _, errors = bench.finish(process)
    assert (code, "private one" in errors) == (130, True), errors
    bench.assert_no_survivors()
