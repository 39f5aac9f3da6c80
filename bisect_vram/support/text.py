"""Text files as people save them, and lists and suggestions in messages."""

from __future__ import annotations

import codecs
import difflib
from collections.abc import Iterable
from pathlib import Path

from .errors import InputError
from .sizes import MIB, format_size

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Begins like the UTF-16 mark, so it comes first.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file or a pipe, refused beyond ``limit`` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {format_size(limit)}")
    return data


def wide_encoding(data: bytes) -> str | None:
    """The codec of UTF-16 or UTF-32 text, told by its mark or by where its zero bytes are."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > min(len(data), 4096) // 4 and min(even, odd) < max(even, odd) // 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def decode(data: bytes, path: Path) -> str:
    """Text with ``\\n`` line ends."""
    if encoding := wide_encoding(data):
        text = data.decode(encoding, errors="replace")
    else:
        try:
            text = data.decode("utf-8")
        except UnicodeDecodeError:
            text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    text = text.rstrip("\0\x1a")
    if "\0" in text:
        raise InputError(f"{path} is not a text file")
    return text.replace("\ufeff", "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = 32 * MIB) -> str:
    return decode(read_bytes(path, limit), path)


def suggest(word: str, choices: Iterable[str], what: str) -> str:
    names = sorted(choices)
    close = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean {close[0]}?" if close else f"The {what}: {', '.join(names) or 'none'}."


def some(items: Iterable[str], most: int = 8) -> str:
    """A list short enough for one sentence."""
    unique = [item if len(item) <= 100 else f"{item[:99]}…" for item in dict.fromkeys(items)]
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")
