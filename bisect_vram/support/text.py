"""Text files as people save them, and lists and suggestions in messages."""

from __future__ import annotations

import difflib
import json
import logging
from collections.abc import Iterable
from pathlib import Path

from .errors import InputError
from .sizes import MIB, format_size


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


def decode(data: bytes, path: Path) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, as text with ``\\n`` line ends."""
    if data.isascii() and b"\0" not in data:  # As nearly all files are. Importing bs4 would slow every command.
        text = data.decode()
    else:
        from bs4 import UnicodeDammit

        logging.getLogger("bs4.dammit").disabled = True  # It would warn about a file that holds only a byte order mark.
        # It takes the first encoding that fits. Libraries that rank them by statistics misread short UTF-8 files.
        text = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252"]).unicode_markup or ""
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
