"""Choosing and finding an interpreter."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from shutil import which

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..support import uv
from ..support.errors import Error, InputError, Unresolvable
from ..support.tools import ToolError, run_tool

OLDEST_MINOR = 8
_SAFEST_MINOR = 11  # every torch from 2.0.1 on has wheels for 3.11
_VERSION = re.compile(r"3\.(\d+)(\.\d+)?")


def _age(minor: int, date: datetime) -> float:
    """Years since that Python came out; one does every October."""
    return (date - datetime(2011 + minor, 10, 1, tzinfo=timezone.utc)).days / 365


def allows(specifier: str, version: str) -> bool:
    try:
        return any(SpecifierSet(specifier).contains(f"{version}.{patch}") for patch in (0, 99))
    except InvalidSpecifier:
        return True


def fitting(date: datetime | None, specifiers: Sequence[str], wanted: str | None = None) -> list[str]:
    """The Pythons allowed, best first: ``wanted``, then those with wheels at ``date``, the running one first."""
    date = max(date or datetime.now(timezone.utc), datetime(2023, 5, 1, tzinfo=timezone.utc))
    newest = datetime.now(timezone.utc).year - 2011
    minors = sorted(
        range(OLDEST_MINOR, newest + 1),
        key=lambda minor: (
            not f"{wanted}.".startswith(f"3.{minor}."),
            not 0.5 <= _age(minor, date) <= 5,
            minor != sys.version_info.minor,
            abs(minor - _SAFEST_MINOR - 0.1),
        ),
    )
    return [f"3.{minor}" for minor in minors if all(allows(specifier, f"3.{minor}") for specifier in specifiers)]


def parse(choice: str) -> tuple[str, str | None]:
    """``--python`` as a minor version, and the interpreter's path when it was given one."""
    interpreter = None
    match = _VERSION.fullmatch(choice)
    if not match:
        if not (interpreter := which(os.path.expanduser(choice))):
            raise InputError(f"--python {choice} is neither a version such as 3.11 nor an interpreter.")
        interpreter = os.path.abspath(interpreter)
        with suppress(ToolError):
            match = _VERSION.search(run_tool([interpreter, "--version"], timeout=60).decode(errors="replace"))
    if not match or int(match[1]) < OLDEST_MINOR:
        raise InputError(f"--python {choice} is not Python 3.{OLDEST_MINOR} or later.")
    return f"3.{match[1]}", interpreter


@functools.cache
def find(version: str) -> str:
    """An installed interpreter, or else one that uv downloads."""
    if version == "{}.{}".format(*sys.version_info):
        return getattr(sys, "_base_executable", sys.executable)
    search = ("python", "find", "--system", "--no-project", version)
    with suppress(Error):
        return uv.run(*search).strip()
    # pyenv's shims answer only for the versions that are switched on.
    pyenv = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))
    for interpreter in sorted(pyenv.glob(f"versions/{version}.*/bin/python{version}")):
        return str(interpreter)
    try:
        uv.run("python", "install", "--no-bin", version)
        return uv.run(*search).strip()
    except Error as error:
        raise NoInterpreter(f"Python {version} is not installed, and uv could not get it. {error}") from None


class NoInterpreter(Unresolvable):
    """A Python is missing. The user may install it before the next run, so this failure is never cached."""
