"""Running git, uv and compilers: silent on success, the command and its output on failure."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .errors import Error


class ToolError(Error):
    def __init__(self, command: Sequence[str], output: str) -> None:
        super().__init__(f"`{shlex.join(command)}` failed:\n{output.strip()}")
        self.output = output


def run_tool(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> bytes:
    """Return the standard output of a command, which never passes through a shell."""
    words = [os.fspath(word) for word in command]
    try:
        done = subprocess.run(words, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout)
    except FileNotFoundError:
        raise ToolError(words, f"{words[0]} is not installed") from None
    except subprocess.TimeoutExpired:
        raise ToolError(words, f"timed out after {timeout} seconds") from None
    if done.returncode:
        raise ToolError(words, (done.stderr or done.stdout).decode(errors="replace"))
    return done.stdout
