"""Work that a release loses quietly, and threads that allocate, on real torch. One search tries every release."""

import re

import pytest
from support.releases import measure_each
from support.versions import LocalIndex

from bisect_vram.support.sizes import MIB

pytestmark = pytest.mark.slow

TOY = """\
import concurrent.futures, contextlib, threading, numpy, torch.utils.checkpoint
CASE = {case!r}
def mib(count): return torch.empty(count << 20, dtype=torch.uint8, device="cuda")
def extra(where):
    if CASE == where: raise dict(suppress=RuntimeError, library=AttributeError).get(where, TypeError)("it is broken")
    mib(200 if CASE.startswith("lean") else 300)
def library():
    try: extra("library")
    except AttributeError: pass
    torch.cuda.nvtx.mark("caught")
    with contextlib.suppress(RuntimeError): extra("suppress")
def older(**options):
    if options: raise TypeError("no such option")
def harmless():
    if CASE == "lean with a fallback":
        try: raise RuntimeError("no kernel for this card")
        except Exception: mib(2)
    if CASE == "lean with a shim":
        try: done = older(new=True)
        except TypeError: done = older()
        try: torch.nn.Module().get_submodule("absent")
        except AttributeError: pass
    if CASE == "lean with a new error":
        try: int("auto")
        except ValueError: pass
def in_threads():
    if CASE == "lean in a thread":
        thread = threading.Thread(target=mib, args=[1]); thread.start(); thread.join()
    if CASE == "lean in a pool":
        with concurrent.futures.ThreadPoolExecutor(1) as pool: pool.submit(mib, 1)
    if CASE == "lean with a race":
        thread = threading.Thread(target=lambda: [mib(150).numel() for _ in "ab"]); thread.start(); thread.join()
    if CASE == "lean with a loader":
        pool = concurrent.futures.ThreadPoolExecutor(4); weights = list(pool.map(mib, [50] * 4))
        pool.shutdown(wait=False); torch.cuda.nvtx.mark("loaded")
    done = threading.Event()
    waiter = threading.Thread(target=done.wait); waiter.start(); mib(1); done.set(); waiter.join()
class Weights:
    def __array__(self): extra("numpy"); return numpy.ones(1)
def below():
    numpy.array_equal(Weights(), 1)
    torch.cuda.nvtx.mark("numpy")
    layer = torch.nn.Module()
    layer.register_forward_hook(lambda *_: extra("torch"), always_call=True)
    with contextlib.suppress(NotImplementedError): layer()
    torch.cuda.nvtx.mark("torch")
    if CASE == "lean with a fallback":
        x = torch.ones(4, device="cuda", requires_grad=True)
        torch.utils.checkpoint.checkpoint(lambda x: x.sin().cos(), x, use_reentrant=False).sum().backward()
"""
SCRIPT = """\
# /// script
# dependencies = ["torch==2.4.0", "numpy==1.26.4", "bvtest-quiet"]
# ///
import unittest, torch, toy
class Net(torch.nn.Linear):
    def forward(self, x):
        try:
            toy.extra("forward")
        except Exception as error:
            print("skipping the auxiliary loss:", error)
        return super().forward(x)
class Test(unittest.TestCase):
    @unittest.skipIf(toy.CASE == "skip", "not supported")
    def test_big(self):
        toy.extra("test")
toy.harmless(); toy.in_threads()
Net(4, 4).cuda()(torch.ones(4, device="cuda")).sum().backward()
torch.cuda.nvtx.mark("forward")
unittest.main(exit=False)
torch.cuda.nvtx.mark("tested")
toy.below(); toy.library()
def guarded(x):
    try: raise NotImplementedError("no kernel")
    except Exception: return x + 1
if toy.CASE == "lean and compiled": torch.compile(guarded, fullgraph=True, backend="eager")(torch.ones(4))
torch.cuda.nvtx.mark("library")
"""
LOST = {
    "forward": "TypeError: it is broken at train.py:8",
    "library": "AttributeError: it is broken at toy.py:8",
    "suppress": "RuntimeError: it is broken at toy.py:11",
    "numpy": "TypeError: it is broken at numpy/core/numeric.py:2433",
    "torch": "TypeError: it is broken at torch/nn/modules/module.py:1665",
    "skip": "__main__.Test.test_big was skipped or deselected",
}
LEAN = ["lean with a fallback", "lean with a shim", "lean with a new error", "lean in a thread", "lean in a pool"]
LEAN += ["lean with a race", "lean with a loader"]
LEAN.append("lean and compiled")  # A watched ``except`` block must break no graph.
CASES = ["plain", *LOST, *LEAN]


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swallowed")
    (folder / "train.py").write_text(SCRIPT)
    with pytest.MonkeyPatch.context() as patch, LocalIndex() as index:
        patch.chdir(folder)
        index.use(patch, extra=True)
        found = measure_each(index, "bvtest-quiet", TOY, CASES)
    return found


@pytest.mark.parametrize("case", LOST)
def test_lost_work_is_no_fix(points, case):
    assert points[case].status == "failed"
    assert re.fullmatch(rf"it did less work than [\d.]+: {re.escape(LOST[case])}", points[case].reason)


@pytest.mark.parametrize("case", LEAN)
def test_the_same_result_from_less_memory_is_a_saving(points, case):
    assert points[case].status == "ok", points[case].reason
    assert points["plain"].metrics["peak"] - points[case].metrics["peak"] == 100 * MIB


def test_only_errors_that_nothing_made_up_for_are_listed(points):
    kinds = {
        case: [error.kind for error in points[case].work.swallowed if error.function != "below"] for case in LEAN[:3]
    }
    assert list(kinds.values()) == [[], [], ["ValueError"]]


def test_a_thread_counts_if_it_allocates_and_the_backward_pass_does_not(points):
    timed = {case: point.work.timing for case, point in points.items() if point.work.timing}
    assert list(timed.values()) == [["toy.py:28"], ["toy.py:30"], ["toy.py:32"], ["toy.py:34"]]
    assert [case for case in timed if "peak" not in points[case].work.steady] == ["lean with a race"]
    assert not any("reserved" in points[case].work.steady for case in timed)
