"""What a run did, on real torch. Each release of one package goes wrong in its own way, and one search tries all."""

import pytest
from support.releases import measure_each
from support.versions import LocalIndex

import bisect_vram
from bisect_vram.search import Reading, compare
from bisect_vram.search.work import shortfall
from bisect_vram.support.sizes import MIB

pytestmark = pytest.mark.slow

TOY = """\
import concurrent.futures, ctypes, multiprocessing, os, signal, threading, torch
CASE = {case!r}
assert ctypes.CDLL("libnvidia-ml.so.1")._handle == ctypes.CDLL("libcuda.so.1")._handle, "a second virtual GPU"
def mib(count): return torch.empty(count << 20, dtype=torch.uint8, device="cuda")
def work(where):
    if CASE == where + " oom": mib(200_000)
    if CASE == where + " error": raise TypeError("train() got an unexpected keyword argument")
    if CASE == where + " killed": os.kill(os.getpid(), signal.SIGKILL)
    mib(300 if CASE == where + " more" else 100)
def load(**options):
    if ("dtype" in options) == (CASE == "shims"): raise TypeError("unexpected keyword")
    return mib(20)
def call_back(function):
    for _ in range(2 if CASE == "shims" else 5): function()
def carry_on():
    try: work("library")
    except RuntimeError: pass
def phone_home():
    if CASE == "shims": raise ConnectionError("no network")
lingering = multiprocessing.Event()
def linger():  # An idle worker might leave of itself before the pool terminates it.
    lingering.set(); signal.pause()
def in_background():
    if CASE == "shims": concurrent.futures.Future().set_exception(RuntimeError("the pool was closed"))
    thread = threading.Thread(target=phone_home); thread.start(); thread.join()
"""
SCRIPT = """\
# /// script
# dependencies = ["torch==2.4.0", "numpy<2", "bvtest-toy"]
# ///
import concurrent.futures, multiprocessing, random, sys, threading
import numpy, torch, torch._dynamo, toy
with multiprocessing.Pool(1) as pool:
    pool.map(toy.work, ["pool"]); pool.apply_async(toy.linger); toy.lingering.wait()
child = multiprocessing.Process(target=toy.work, args=["child"]); child.start(); child.join()
thread = threading.Thread(target=toy.work, args=["thread"]); thread.start(); thread.join()
with concurrent.futures.ThreadPoolExecutor() as threads:
    threads.submit(toy.work, "future")
toy.carry_on()
try:
    toy.work("script")
except Exception:
    print("skipped")
toy.mib(1)
try:
    toy.load(dtype=1)
except TypeError:
    toy.load(torch_dtype=1)
toy.mib(1)
def old(): return toy.mib(20)
if toy.CASE == "shims":
    old()
else:
    toy.mib(10)
    toy.mib(10)
if toy.CASE == "shims": small = torch.ones(4, device="cuda")
toy.call_back(old)
toy.in_background()
@torch.no_grad()
def evaluate():
    if toy.CASE != "skip": toy.mib(200)
    for batch in range(9):
        if toy.CASE == "short loop" and batch == 3: break
        toy.mib(2)
evaluate()
weight = torch.nn.Parameter(torch.ones(4))
optimizer = torch.optim.Adam([torch.nn.Parameter(torch.ones(4)) if toy.CASE == "wrong weights" else weight])
history = []
for step in range(20):
    if toy.CASE == "exit" and step == 2: sys.exit(0)
    weight.sum().backward(); optimizer.step(); history.append(toy.mib(1))
draws = [random.random(), random.Random().random(), numpy.random.rand(), numpy.random.default_rng().random()]
torch.cuda.nvtx.mark(str(hash((*draws, torch.rand(()).item(), torch.cuda.initial_seed()))))
"""
ERROR = "TypeError: train() got an unexpected keyword argument at train.py:"
LESS = {
    "script error": ERROR + "14",
    "thread error": ERROR + "9",
    "child error": ERROR + "8",
    "future error": ERROR.partition(" at ")[0],
    "child killed": "a child process was killed by SIGKILL at train.py:8",
    "skip": "train.py:34 did not run",
    "short loop": "train.py:37 ran 3 times against 9",
    "exit": "2 optimizer steps against 20; train.py:44 ran 2 times against 20",
    "wrong weights": "its optimizer had no gradients to apply and kept no state, against 36 B",
}
OUT_OF_MEMORY = {"script oom": 14, "library oom": 12, "thread oom": 9, "child oom": 8}
CASES = ["plain", "shims", "pool more", *LESS, *OUT_OF_MEMORY]


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    (folder / "train.py").write_text(SCRIPT)
    with pytest.MonkeyPatch.context() as patch, LocalIndex() as index:
        patch.chdir(folder)
        index.use(patch, extra=True)
        found = measure_each(index, "bvtest-toy", TOY, CASES)
        [cold] = bisect_vram.measure(
            "train.py",
            options=bisect_vram.Options(device="virtual", with_=["bvtest-toy==1.0"], fresh=True, explain=False),
        ).points
    return found | {"cold": cold}


def verdict(points, case):
    """The script allocates in threads, so a verdict takes five runs a side."""
    before, after = (Reading.of([points[name]] * 5) for name in ("plain", case))
    return compare(before, after, "peak", bisect_vram.Threshold())


@pytest.mark.parametrize("case", LESS)
def test_less_work_is_told_with_its_line(points, case):
    assert shortfall(points[case].work, points["plain"].work) == LESS[case]
    assert shortfall(points["plain"].work, points[case].work) is None
    assert points[case].status == "failed", "it is untested, and no fix"
    if case.endswith(("error", "killed")):
        assert [note.kind for note in points[case].notes].count("survived") == 1


def test_shims_callbacks_and_background_threads_cost_no_verdict(points):
    plain, shims = points["plain"], points["shims"]
    assert (plain.status, shims.status) == ("ok", "ok")
    assert {error.kind for error in shims.work.errors} == {"TypeError", "ConnectionError"}
    assert (shortfall(shims.work, plain.work), shortfall(plain.work, shims.work)) == (None, None)


@pytest.mark.parametrize("case", OUT_OF_MEMORY)
def test_out_of_memory_counts_whoever_caught_it(points, case):
    point = points[case]
    assert (point.status, point.lower_bound, point.needed) == ("oom", True, 200_000 * MIB)
    assert f"(at train.py:{OUT_OF_MEMORY[case]})" in point.reason
    assert point.metrics["peak"] < 300 * MIB
    assert verdict(points, case) == "regression"


def test_a_worker_that_is_terminated_counts(points):
    assert (points["pool more"].metrics["peak"], verdict(points, "pool more")) == (300 * MIB, "regression")
    assert "ended from outside" in points["pool more"].absent["residual"]


def test_one_import_of_torch_serves_every_release(points):
    """There are more releases than a search may have fork servers."""
    assert [case for case in CASES if not points[case].forked] == []


def test_every_run_draws_the_same_numbers(points):
    plain, cold = points["plain"], points["cold"]
    assert (plain.forked, cold.forked) == (True, False)
    assert plain.marks[-1].name == cold.marks[-1].name == points["shims"].marks[-1].name
    assert (plain.work.unseeded, plain.work.seeds) == ([], cold.work.seeds)
    assert plain.discarded == cold.discarded == []
    assert "seeded" in [note.kind for note in plain.notes]
    assert plain.metrics["per_step"] == MIB
