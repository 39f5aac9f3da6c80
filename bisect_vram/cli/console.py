"""Progress on a terminal: live lines for what is under way, and a plain line for what is done."""

from __future__ import annotations

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from ..support.progress import Progress
from ..support.scrub import Scrubber, scrub

if TYPE_CHECKING:
    from rich.progress import Progress as LiveLines

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PLAIN_DETAIL_SECONDS = 30


def printable(text: str) -> str:
    return _ESCAPES.sub("", text)


def print_public(text: str, file: TextIO | None = None) -> None:
    """For text that people paste into issues: without secrets, home folders or terminal escapes."""
    print(printable(scrub(text)), file=file)


class ConsoleProgress(Progress):
    """Everything goes to standard error, but for the script's standard output when ``stdout_free``."""

    def __init__(self, stdout_free: bool, live: bool) -> None:
        self._stdout_free, self._live = stdout_free, live and sys.stderr.isatty()
        self._lines: LiveLines | None = None
        self._lock = threading.RLock()

    def say(self, message: str) -> None:
        message = Scrubber().without_secrets(message)
        with self._lock:
            if self._lines:
                self._lines.console.print(printable(message), markup=False, highlight=False, emoji=False)
            else:
                print(printable(message), file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        self.say(f"warning: {message}")

    def output(self, text: str, error: bool = False) -> None:
        stream = sys.stdout if self._stdout_free and not error else sys.stderr
        stream.write(Scrubber().without_secrets(text))
        stream.flush()

    @contextmanager
    def task(self, title: str) -> Iterator[Callable[[str], None]]:
        # A script's own output and live lines would overwrite each other.
        with self._live_task(title) if self._live else self._plain_task(title) as show:
            yield show

    @contextmanager
    def _plain_task(self, title: str) -> Iterator[Callable[[str], None]]:
        self.say(f"{title} ...")
        last = time.monotonic()

        def show(detail: str) -> None:
            nonlocal last
            if detail.startswith("Downloading ") or time.monotonic() - last > _PLAIN_DETAIL_SECONDS:
                last = time.monotonic()
                self.say(f"  {title}: {detail[:100] or 'still going'}")

        yield show

    @contextmanager
    def _live_task(self, title: str) -> Iterator[Callable[[str], None]]:
        with self._lock:
            lines = self._lines = self._lines or _start_live_lines()
            task = lines.add_task(printable(title), detail="")
        try:
            yield lambda detail: lines.update(task, detail=printable(detail).replace("\t", " ")[:70])
        finally:
            with self._lock:
                lines.remove_task(task)
                if not lines.tasks:
                    lines.stop()
                    self._lines = None


def _start_live_lines() -> LiveLines:
    from rich.console import Console
    from rich.progress import Progress as LiveLines
    from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn

    lines = LiveLines(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", style="dim", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    lines.start()
    return lines
