"""Calling uv, and telling its failures apart."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from . import cache
from .errors import Error, TransientError, Unresolvable
from .index_settings import redact, settings
from .tools import ToolError, run_tool

#: The failures that are known to lie in what was asked for. Any other may be the network's or the machine's.
_OF_THE_REQUEST = re.compile(
    r"No solution found|The build backend returned an error|Failed to parse|Couldn't parse|Distribution not found"
    r"|is not compatible with|is incompatible with|does not match (given name|the)|conflicting URLs"
    r"|does not appear to be a Python project|The wheel is invalid"
)
_CHATTER = ("warning:", "Using ", "DEBUG ", "WARN ")
#: uv's variables that say how to reach an index. The rest could change what is resolved or where it goes.
_KEPT_VARIABLES = re.compile(
    r"UV_(DEFAULT_INDEX|INDEX|FIND_LINKS|INSECURE|KEYRING|OFFLINE|SYSTEM_CERTS|NATIVE_TLS|HTTP_|CONCURRENT_|CACHE_DIR"
    r"|PYTHON_(INSTALL|DOWNLOADS)|CREDENTIALS|LOCK_TIMEOUT)"
)
_ACTIVE_ENVIRONMENT = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX")


class Conflict(Unresolvable):
    """The resolver proved that the requirements cannot hold together."""


class Lacking(Conflict):
    """The conflict rests on a package that no index has today."""


def variables() -> dict[str, str]:
    return {
        name: value
        for name, value in settings().uv_env().items()
        if name not in _ACTIVE_ENVIRONMENT and (not name.startswith("UV_") or _KEPT_VARIABLES.match(name))
    }


def _command(*words: str | Path) -> list[str | Path]:
    from uv import find_uv_bin

    return [find_uv_bin(), "--no-config", "--color=never", *words]


def wheel_cache() -> Path:
    """The user's uv cache where hard links can reach it, which keeps each wheel on disk once; else one of ours."""
    return _wheel_cache(cache.area("envs"), os.environ.get("UV_CACHE_DIR"))


@functools.cache
def _wheel_cache(envs: Path, _setting: str | None) -> Path:
    try:
        theirs = Path(os.fsdecode(run_tool(_command("cache", "dir"), env=variables())).strip()).absolute()
    except ToolError:
        return cache.area("uv")
    nearest = next(folder for folder in (theirs, *theirs.parents) if folder.exists())
    usable = nearest.stat().st_dev == envs.stat().st_dev and os.access(nearest, os.W_OK)
    return theirs if usable else cache.area("uv")


def unpacked(*names: str) -> dict[str, list[str]]:
    """The wheels of those packages that are in the cache, each as ``VERSION-TAGS``.

    This reads uv's private layout. Should that change, we only use the network more.
    """
    found: dict[str, list[str]] = {name: [] for name in names}
    for index in (*wheel_cache().glob("wheels-v*/pypi/"), *wheel_cache().glob("wheels-v*/index/*/")):
        with suppress(OSError):
            for name in found.keys() & os.listdir(index):
                found[name] += [wheel.name for wheel in os.scandir(index / name) if wheel.is_dir()]
    return found


def refreshing(package: str | None = None) -> list[str]:
    """The option that has uv check its cached copy of one package, or of all that it looks at."""
    return [] if settings().offline else [f"--refresh-package={package}" if package else "--refresh"]


def run(
    *words: str | Path,
    on_line: Callable[[str], None] | None = None,
    env: Mapping[str, str] = {},
    timeout: float | None = None,
) -> str:
    """Return uv's standard output. ``env`` adds variables, and ``on_line`` gets uv's lines of progress."""
    try:
        return run_tool(
            _command(f"--cache-dir={wheel_cache()}", *words),
            cwd=cache.area("scratch"),
            env={**variables(), "UV_NO_WRAP": "1", **env},
            timeout=timeout,
            on_line=(lambda line: on_line(redact(line))) if on_line else None,
            detach=True,
        ).decode(errors="replace")
    except ToolError as error:
        raise _failure(error) from None


def unfinished(why: str) -> TransientError:
    return TransientError(f"uv could not finish: {why}", "Check the network and free disk; the same command resumes.")


def _failure(error: ToolError) -> Error:
    said = re.sub(r"(?ms)^DEBUG .*?^(?=error:| *×)", "", redact(error.output))  # The resolver's log comes first.
    lines = [line for line in said.splitlines() if not line.startswith(_CHATTER)]
    whole = " ".join(" ".join(line.strip(" ×╰─▶│├") for line in lines).split())
    message = whole if len(whole) <= 2000 else f"{whole[:1000]} [...] {whole[-1000:]}"
    if (error.status or 0) > 128 or not _OF_THE_REQUEST.search(whole):
        return unfinished(message or f"it ended with status {error.status}")
    message = message.removeprefix("error: ")
    if "No solution found" not in whole:
        return Unresolvable(message)
    return (Lacking if "was not found in" in whole else Conflict)(message)
