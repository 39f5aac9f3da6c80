"""Reading ``result.json``."""

from __future__ import annotations

import os
from collections.abc import Sized
from pathlib import Path

import msgspec

from ..support.errors import InputError
from ..support.sizes import MIB
from ..support.text import decode, read_bytes
from .matrix import MatrixInfo
from .result import FORMAT, Result

RESULT = "result.json"
LARGEST = 512 * MIB
_HINT = "Give the result.json that bisect-vram wrote, or the folder that holds it."


class _Header(msgspec.Struct):
    format: int


def locate(path: str | os.PathLike[str]) -> Path:
    """The result file that a file or folder name stands for."""
    path = Path(os.path.expanduser(path))
    return path / RESULT if os.path.isdir(path) else path


def load(path: str | os.PathLike[str]) -> Result:
    """Read a saved result, given its file or its folder."""
    file = locate(path)
    text = _read(file)
    if not text.strip():
        raise InputError(f"{file} is empty", _HINT)
    try:
        saved = msgspec.json.decode(text, type=_Header).format
        if saved > FORMAT:
            raise InputError(
                f"{file} has format {saved}, and this bisect-vram reads formats up to {FORMAT}", "Upgrade bisect-vram."
            )
        result = msgspec.json.decode(text, type=Result)
    except msgspec.ValidationError as error:
        raise InputError(f"{file} is not a bisect-vram result: {error}", _HINT) from None
    except (msgspec.DecodeError, RecursionError) as error:
        if "truncated" in str(error):
            raise InputError(f"{file} is cut short", "Copy it again, or repeat the command that made it.") from None
        raise InputError(f"{file} is not JSON: {error}", _HINT) from None
    if result.matrix and not _is_consistent(result, result.matrix):
        raise InputError(f"{file} is damaged: its matrix refers to cells, points or changes that it lacks", _HINT)
    return result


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
    return decode(data, file)
