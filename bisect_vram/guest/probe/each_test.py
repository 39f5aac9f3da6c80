"""A pytest plug-in that gives each test figures of its own, which do not depend on the tests before it.

A fixture that tests share counts in none of them. It has an entry of its own, and so have the suite's imports.
"""

from __future__ import annotations

import gc
import sys
import time
import traceback
from typing import Any, Callable, Iterator, TypeVar

from .. import output, per_test
from ..protocol import COLLECTION, TESTS_FILE
from . import failure, seeds
from .meter import Meter

F = TypeVar("F", bound=Callable[..., Any])
_MARKER = "vram_limit"
_WORTH_A_SEARCH = 1 << 20  # bytes left behind, for which the whole heap is searched for garbage
_TURN_SECONDS = 0.02


def hook(**options: bool) -> Callable[[F], F]:
    """As ``pytest.hookimpl``, which cannot be imported before the script has chosen its pytest."""

    def mark(function: F) -> F:
        function.pytest_impl = options  # type: ignore[attr-defined]
        return function

    return mark


class EachTest:
    """``only`` are the ids of the tests to run, or empty for all."""

    def __init__(self, meter: Meter, only: list[str]) -> None:
        self._meter, self._only = meter, set(only)
        self._files = {name.partition("::")[0] for name in only}
        self._item: Any = None  # the test whose figures are being taken
        self._entry: dict[str, Any] = {}  # the fields of a ``results.tests.Test``
        self._base = self._peak = self._reads = 0
        self._before_teardown: int | None = None  # of a shared fixture, during another test's set-up
        self._tearing_down = self._may_freeze = False
        self.stopped_on_made_up: list[str] = []

    # Collection

    @hook(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        if hasattr(
            early_config.known_args_namespace, "no_cov"
        ):  # Coverage would double the time, and may fail the run.
            early_config.known_args_namespace.no_cov = True
            args.insert(0, "--no-cov")
        yield

    def pytest_configure(self, config: Any) -> None:
        config.addinivalue_line(
            "markers", f"{_MARKER}(peak, residual=None): the most GPU memory that the test may take"
        )

    def pytest_make_collect_report(self, collector: Any) -> Any:
        if self._only and type(collector).__name__ == "Module" and collector.nodeid not in self._files:
            return sys.modules["_pytest.reports"].CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            reason = str(report.longrepr).strip().rpartition("\n")[2].lstrip("E ")[:300]
            output.append(TESTS_FILE, {"id": f"{report.nodeid}::{COLLECTION}", "outcome": "failed", "reason": reason})

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if item.nodeid in self._only or not self._only]
        self._may_freeze = len(items) > 1 and not any(name.endswith("_vram.recorder") for name in sys.modules)
        if items:
            self._shared(f"::{COLLECTION}", self._meter.take_peak(), items[0])

    # One test

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        self._base, self._peak, self._tearing_down = self._settle(), 0, False
        if self._meter.cards:
            self._meter.torch.cuda.empty_cache()  # A cached block may be handed out whole, though less was asked for.
        seeds.begin_afresh(item.nodeid)
        for reset in per_test.resets:
            reset()
        self._item, self._reads, began = item, per_test.made_up_reads, time.monotonic()
        self._entry = entry = {"id": item.nodeid, "outcome": "passed"}
        if marker := item.get_closest_marker(_MARKER):
            entry["limits"] = {
                name: str(size) for name, size in {**dict(zip(["peak"], marker.args)), **marker.kwargs}.items()
            }
        self._meter.take_peak()
        yield
        self._end_test()
        output.append(TESTS_FILE, {**entry, "seconds": round(time.monotonic() - began, 3)})

    @hook(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._tearing_down = True

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
        report = (yield).get_result()  # type: ignore[attr-defined]
        entry, error = self._entry, call.excinfo and call.excinfo.value
        if report.when == "setup":  # A plug-in may run the test again.
            entry.update(outcome="passed", reason="", place="")
        if not error or entry["outcome"] != "passed":
            return
        if type(error).__name__ in ("Skipped", "SkipTest", "XFailed") or item.get_closest_marker("xfail"):
            entry.update(outcome="skipped", reason=str(error)[:300])
            return
        asserted = isinstance(error, AssertionError) or type(error).__name__ == "Failed"
        made_up = asserted and call.when == "call" and per_test.made_up_reads > self._reads
        outcome = "oom" if failure.ran_out(error) else "made-up" if made_up else "failed"
        frames = traceback.extract_tb(error.__traceback__)
        # The text of a line, unlike its number, is the same after a change elsewhere in its file.
        place = " > ".join(
            frame.line or "" for frame in frames if "-packages/" not in frame.filename and "test" in frame.filename
        )
        entry.update(outcome=outcome, reason=failure.summary(error), place=place[-300:])
        self.stopped_on_made_up += [f"{item.nodeid} up to `{entry['place']}`"] * made_up

    def _end_test(self) -> None:
        if self._item is not None:
            self._item.funcargs = self._item.funcargs and {}
            self._item = None
            self._fold_peak()
            left = self._settle() - self._base
            if left >= _WORTH_A_SEARCH:
                # Autograd's thread lets go of a graph only when it gets the GIL, and a cycle may pass old objects.
                time.sleep(_TURN_SECONDS)
                gc.unfreeze()
                gc.collect()
                left = self._settle() - self._base
            self._entry.update(peak=self._peak, residual=max(0, left))

    def _fold_peak(self) -> None:
        self._peak = max(self._peak, self._meter.take_peak() - self._base)

    def _settle(self) -> int:
        """What is allocated once the garbage and cuBLAS's workspaces are gone, so that each test pays for its own."""
        for name in ("last_type", "last_value", "last_traceback", "last_exc"):  # pytest keeps a failure there.
            vars(sys).pop(name, None)
        with self._meter.lock:
            gc.collect()
            if self._may_freeze:  # The next collection then searches only what the next test makes.
                gc.freeze()
        self._meter.release_workspaces()
        return self._meter.read().allocated

    # Fixtures that tests share

    @hook(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function" or self._item is None:
            yield
            return
        name, before = f"{fixturedef.baseid}::<fixture {fixturedef.argname}>", self._step_aside()
        seeds.begin_afresh(name)
        yield
        self._shared(name, self._meter.take_peak() - before, self._item)
        self._step_back(before)
        seeds.begin_afresh(self._item.nodeid)
        fixturedef.addfinalizer(self._shared_teardown_begins)  # The last to be added runs first.

    def _shared_teardown_begins(self) -> None:
        if self._tearing_down:
            self._end_test()
        elif self._item is not None:
            self._before_teardown = self._step_aside()
        if self._meter.cards and self._meter.read().allocated:
            gc.unfreeze()  # What the fixture held may be garbage now.

    def pytest_fixture_post_finalizer(self) -> None:
        before, self._before_teardown = self._before_teardown, None
        if before is not None:
            self._step_back(before)

    def _step_aside(self) -> int:
        self._fold_peak()
        return self._settle()

    def _step_back(self, before: int) -> None:
        self._base += self._settle() - before
        self._meter.take_peak()

    def _shared(self, name: str, peak: int, item: Any) -> None:
        output.append(TESTS_FILE, {"id": name, "outcome": "passed", "peak": max(0, peak), "runs_with": item.nodeid})

    def pytest_sessionfinish(self) -> None:
        if self._may_freeze:
            gc.unfreeze()
