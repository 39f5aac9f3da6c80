"""How the library tells a caller what it is doing. The base class is silent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Methods may be called from several threads at once."""

    def say(self, message: str) -> None:
        """Something that the user should know."""

    def warn(self, message: str) -> None:
        """Something that may spoil the answer."""

    def output(self, text: str, error: bool = False) -> None:
        """A piece of the measured script's standard output or error, from ``measure``."""

    @contextmanager
    def task(self, title: str) -> Iterator[Callable[[str], None]]:
        """A download, build or run. The function yielded sets its current detail."""
        yield lambda detail: None
