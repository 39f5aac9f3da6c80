"""Calling uv, and telling its failures apart."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from . import cache, index_settings
from .errors import TransientError, Unresolvable
from .processes import supervise

_PASSING = re.compile(
    r"Failed to (fetch|download(?! and build)|write|persist|create|copy|extract)|error sending request|timed out"
    r"|HTTP status|No space left|quota exceeded|File too large|[Nn]etwork (connectivity|was disabled)|dns error"
    r"|Hash mismatch|could not be queried"
)
#: uv's variables that say how to reach an index. The rest could change what is resolved or where it goes.
_KEPT = re.compile(
    r"UV_(DEFAULT_INDEX|INDEX|FIND_LINKS|INSECURE|KEYRING|OFFLINE|SYSTEM_CERTS|NATIVE_TLS|HTTP_|CONCURRENT_|CACHE_DIR"
    r"|PYTHON_(INSTALL|DOWNLOADS)|CREDENTIALS|LOCK_TIMEOUT)"
)
_KEPT_AT_EACH_END = 1000
_ACTIVE_ENVIRONMENT = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX")


class Conflict(Unresolvable):
    """The resolver proved that the requirements cannot hold together."""


def variables() -> dict[str, str]:
    return {
        name: value
        for name, value in index_settings.settings().uv_env().items()
        if name not in _ACTIVE_ENVIRONMENT and (not name.startswith("UV_") or _KEPT.match(name))
    }


def _call(words: Sequence[str | Path], on_line: Callable[[str], None] | None = None) -> tuple[int, str, str]:
    from uv import find_uv_bin

    streams = (bytearray(), bytearray())

    def collect(data: bytes, error: bool) -> None:
        stream = streams[error]
        unfinished = stream.rfind(b"\n") + 1
        stream.extend(data)
        if error and on_line:
            for line in stream[unfinished:].decode(errors="replace").split("\n")[:-1]:
                on_line(index_settings.redact(line.strip()))

    command = [find_uv_bin(), "--no-config", "--color=never", *words]
    code = supervise(command, env=variables() | {"UV_NO_WRAP": "1"}, cwd=cache.area("scratch"), on_output=collect)
    return code, streams[0].decode(errors="replace"), index_settings.redact(streams[1].decode(errors="replace"))


def wheel_cache() -> Path:
    """The user's uv cache where hard links can reach it, which keeps each wheel on disk once; else one of ours."""
    return _wheel_cache(cache.area("envs"), os.environ.get("UV_CACHE_DIR"))


@functools.cache
def _wheel_cache(envs: Path, _setting: str | None) -> Path:
    code, output, _ = _call(["cache", "dir"])
    theirs = Path(output.strip()).absolute()
    nearest = next(folder for folder in (theirs, *theirs.parents) if folder.exists())
    usable = code == 0 and nearest.stat().st_dev == envs.stat().st_dev and os.access(nearest, os.W_OK)
    return theirs if usable else cache.area("uv")


def unpacked(name: str, wheel: str = "*") -> list[str]:
    """The wheels of a package that are in the cache, each as ``VERSION-TAGS``.

    This reads uv's private layout. Should that change, we only use the network more.
    """
    patterns = [f"wheels-v*/{place}/{name}/{wheel}" for place in ("pypi", "index/*")]
    return [path.name for pattern in patterns for path in wheel_cache().glob(pattern) if path.is_dir()]


def run(*words: str | Path, on_line: Callable[[str], None] | None = None) -> str:
    """Return uv's standard output."""
    code, output, errors = _call([f"--cache-dir={wheel_cache()}", *words], on_line)
    if code == 0:
        return output
    lines = [line.strip(" ×╰─▶│├") for line in errors.splitlines() if not line.startswith(("warning:", "Using "))]
    message = " ".join(" ".join(lines).split()) or f"uv ended with status {code}"
    passing = code > 128 or _PASSING.search(message)
    kind = Conflict if "No solution found" in message else Unresolvable
    if len(message) > 2 * _KEPT_AT_EACH_END:
        message = f"{message[:_KEPT_AT_EACH_END]} [...] {message[-_KEPT_AT_EACH_END:]}"
    if passing:
        raise TransientError(
            f"uv could not finish: {message}", "Check the network and free disk; the same command resumes."
        )
    raise kind(message.removeprefix("error: "))
