"""Reading ``result.json``, and a history's ``findings.json``."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ..support.errors import InputError
from ..support.sizes import MIB
from ..support.text import decode, read_bytes
from . import history
from .matrix import MatrixInfo
from .result import FORMAT, Result

RESULT = "result.json"
LARGEST = 512 * MIB
_HINT = "Give the result.json that bisect-vram wrote, or the folder that holds it."


class _Header(msgspec.Struct):
    format: int


class _Kind(msgspec.Struct):
    history_format: int | None = None


def locate(path: str | os.PathLike[str]) -> Path:
    """The result file that a file or folder name stands for."""
    path = Path(os.path.expanduser(path))
    return path / RESULT if os.path.isdir(path) else path


def load(path: str | os.PathLike[str]) -> Result:
    """Read a saved result, given its file or its folder."""
    file = locate(path)
    return _result(_read(file), file)


def load_result_or_history(path: str | os.PathLike[str]) -> tuple[Path, Result | history.History]:
    """Given either's file or folder. Returns the file too."""
    file = locate(path)
    if not file.exists() and os.path.isdir(os.path.expanduser(path)) and file.with_name(history.FINDINGS).exists():
        file = file.with_name(history.FINDINGS)
    text = _read(file)
    with _naming(file, "result or history"):
        saved = msgspec.json.decode(text, type=_Kind).history_format
    if saved is None:
        return file, _result(text, file)
    _check_format(file, saved, history.FORMAT)
    with _naming(file, "history"):
        known = msgspec.json.decode(text, type=history.History)
    places = known.places()
    used = [(line.package, list(line.figures)) for line in known.lines]
    used += [(found.package, [found.before, found.introduced]) for found in known.findings]
    if not all(package in places and places[package].keys() >= set(labels) for package, labels in used):
        raise InputError(f"{file} is damaged: it has figures for versions that it does not list", _HINT)
    return file, known


def _result(text: str, file: Path) -> Result:
    with _naming(file, "result"):
        _check_format(file, msgspec.json.decode(text, type=_Header).format, FORMAT)
        result = msgspec.json.decode(text, type=Result)
    if result.matrix and not _is_consistent(result, result.matrix):
        raise InputError(f"{file} is damaged: its matrix refers to runs or changes that it lacks", _HINT)
    return result


def _check_format(file: Path, saved: int, latest: int) -> None:
    if saved > latest:
        message = f"{file} has format {saved}, and this bisect-vram reads formats up to {latest}"
        raise InputError(message, "Upgrade bisect-vram.")


@contextmanager
def _naming(file: Path, kind: str) -> Iterator[None]:
    """Turns the decoder's errors into ours."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise InputError(f"{file} is not a bisect-vram {kind}: {error}", _HINT) from None
    except (msgspec.DecodeError, RecursionError) as error:
        if "truncated" in str(error):
            raise InputError(f"{file} is cut short", "Copy it again, or repeat the command that made it.") from None
        raise InputError(f"{file} is not JSON: {error}", _HINT) from None


def _is_consistent(result: Result, info: MatrixInfo) -> bool:
    indices: list[tuple[int, Sized]] = [(regression.change, result.changes) for regression in info.regressions]
    for cell in info.cells:
        indices += [(cell.grid, info.grids), *([] if cell.point is None else [(cell.point, result.points)])]
    for step in info.differences:
        indices += [(step.change, result.changes), (step.before, info.cells), (step.after, info.cells)]
    if not all(0 <= index < len(items) for index, items in indices):
        return False
    return all(cell.picks.get(axis.package) in axis.picks for cell in info.cells for axis in info.grids[cell.grid].axes)


def _read(file: Path) -> str:
    data = read_bytes(file, LARGEST)
    if data.startswith(b"PK\x03\x04"):
        raise InputError(f"{file} is a zip file", "Unpack it, and give the folder.")
    if not (text := decode(data, file)).strip():
        raise InputError(f"{file} is empty", _HINT)
    return text
