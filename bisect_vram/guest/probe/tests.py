"""Which tests of pytest and unittest passed, and why pytest's first one failed."""

from __future__ import annotations

from typing import Any, Callable

from ..imports import after_import
from . import events, failure
from .patching import replace

passed: list[str] = []
failed: dict[str, Any] = {}  # as ``failure.describe`` gives it


class _Plugin:
    def __init__(self, on_start: Callable[[], None]) -> None:
        self._on_start, self._failing, self._skipped = on_start, None, ""

    def pytest_sessionstart(self) -> None:
        self._on_start()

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
        if not (passed or failed or session.config.option.collectonly):
            failed.update(status="failed", reason=f"no test passed: {self._skipped or 'none was selected'}")


def watch(on_start: Callable[[], None]) -> None:
    def create(original: Any, manager: Any) -> None:
        original(manager)
        manager.register(_Plugin(on_start), "bisect-vram")

    after_import("_pytest.config", lambda config: replace(config.PytestPluginManager, "__init__", create))


def watch_unittest() -> None:
    def succeeded(original: Any, result: Any, test: Any) -> None:
        passed.append(test.id())
        original(result, test)

    after_import("unittest.result", lambda module: replace(module.TestResult, "addSuccess", succeeded))
