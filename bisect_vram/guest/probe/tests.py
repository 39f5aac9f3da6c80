"""Which tests of pytest and unittest passed, and why pytest's first one failed."""

from __future__ import annotations

from typing import Any, Callable

from ..imports import after_import
from . import events, failure
from .each_test import EachTest
from .meter import Meter
from .patching import replace

passed: list[str] = []
failed: dict[str, Any] = {}  # as ``failure.describe`` gives it
on_start: list[Callable[[], None]] = []  # called as a session of pytest starts
_SOME_FAILED = 1  # pytest's status


class _Plugin:
    def __init__(self, each_test: EachTest, is_command: bool) -> None:
        self._each_test, self._is_command, self._failing, self._skipped = each_test, is_command, None, ""

    def pytest_sessionstart(self, session: Any) -> None:
        if self._is_command:  # One test must not void the rest.
            session.config.option.maxfail, session.config.option.continue_on_collection_errors = 0, True
        for callback in on_start:
            callback()

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Under pytest-xdist this is all that the main process hears of a failure."""
        if report.passed and report.when == "call":
            passed.append(report.nodeid)
        elif report.skipped:
            why = report.longrepr[2] if isinstance(report.longrepr, tuple) else "an expected failure"
            self._skipped = self._skipped or f"{report.nodeid} was skipped ({why.replace('Skipped: ', '', 1)[:300]})"
        elif report.failed and not failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self._failing = report.nodeid
            failed.update(status="failed", reason=f"{report.nodeid}: {getattr(crash, 'message', 'failed')[:600]}")

    pytest_collectreport = pytest_runtest_logreport

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        error = call.excinfo.value
        error = error.__cause__ or error if report.when == "collect" else error
        if not failed or self._failing == report.nodeid:
            self._failing = None
            failed.update(failure.describe(error))
            failed["reason"] += f", in {report.nodeid}"
            if failed["status"] == "oom":
                events.emit("oom", error)

    def pytest_sessionfinish(self, session: Any) -> None:
        passed.extend(self._each_test.stopped_on_made_up)
        if self._is_command and passed and session.exitstatus == _SOME_FAILED:
            session.exitstatus = 0
            failed.clear()
        if not (passed or failed or session.config.option.collectonly):
            failed.update(status="failed", reason=f"no test passed: {self._skipped or 'none was selected'}")


def watch(meter: Meter, only: list[str], is_command: bool) -> None:
    def create(original: Any, manager: Any) -> None:
        original(manager)
        manager.register(each_test := EachTest(meter, only), "bisect-vram-tests")
        manager.register(_Plugin(each_test, is_command), "bisect-vram")

    after_import("_pytest.config", lambda config: replace(config.PytestPluginManager, "__init__", create))


def watch_unittest() -> None:
    def succeeded(original: Any, result: Any, test: Any) -> None:
        passed.append(test.id())
        original(result, test)

    after_import("unittest.result", lambda module: replace(module.TestResult, "addSuccess", succeeded))
