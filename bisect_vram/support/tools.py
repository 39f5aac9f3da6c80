"""Running git, uv and compilers: silent on success, the command and its output on failure."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .errors import Error
from .processes import attached, pump, supervised


class ToolError(Error):
    """``status`` is None for a tool that did not start, or that ran out of time."""

    def __init__(self, command: Sequence[str], output: str, status: int | None = None) -> None:
        super().__init__(f"`{shlex.join(command)}` failed:\n{output.strip()}")
        self.output, self.status = output, status


def run_tool(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    on_line: Callable[[str], None] | None = None,
    detach: bool = False,
) -> bytes:
    """Return a command's standard output. Ctrl-C, or the failure of another thread, ends it and its children.

    ``on_line`` gets each line of standard error. With ``detach`` the command ends even if we are killed outright,
    but it takes one more Python to start, and has no ``stdin`` and no terminal on which to ask for a password.
    """
    words, env = [os.fspath(word) for word in command], os.environ if env is None else env
    output, errors, started = bytearray(), bytearray(), time.monotonic()

    def collect(data: bytes, is_error: bool) -> None:
        unfinished = errors.rfind(b"\n") + 1
        (errors if is_error else output).extend(data)
        if on_line:
            for line in errors[unfinished:].decode(errors="replace").split("\n")[:-1]:
                on_line(line.strip())

    def check_time(pid: int) -> bool:
        if timeout and time.monotonic() - started > timeout:
            raise ToolError(words, f"timed out after {timeout} seconds")
        return True

    try:
        with supervised(words, env=env, cwd=cwd) if detach else attached(words, env, cwd, stdin) as process:
            assert process.stdout and process.stderr
            pump(process.pid, process.stdout, process.stderr, collect, check_time)
    except FileNotFoundError:
        raise ToolError(words, f"{words[0]} is not installed") from None
    if process.returncode:
        raise ToolError(words, (errors or output).decode(errors="replace"), process.returncode)
    return bytes(output)
