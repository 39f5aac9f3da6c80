"""The file of a card's figures, which ``doctor --compare`` writes and the fidelity benchmark reads."""

from __future__ import annotations

import itertools
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...results.result import DeviceInfo
from ...support.errors import InputError
from ...support.sizes import MIB
from ...support.text import read_text


class Measured(Struct, forbid_unknown_fields=True):
    script: str  # a digest, since the figures hold for that text alone
    figures: dict[str, Annotated[int, Meta(gt=0)]]  # bytes, by metric


class CardFigures(Struct, kw_only=True):
    card: DeviceInfo
    multiprocessors: Annotated[int, Meta(gt=0, lt=1000)]
    torch: str
    workloads: dict[str, Measured]
    checks: dict[str, str] = {}  # "ok", or what went wrong
    failures: list[str] = []  # of the workloads that gave no figures


def save(figures: CardFigures, folder: Path) -> Path:
    """Under a name that no file there has yet."""
    stem = re.sub(r"[^a-z0-9.]+", "-", f"{figures.card.name} torch {figures.torch}".lower()).strip("-")
    text = msgspec.json.format(msgspec.json.encode(figures), indent=1) + b"\n"
    for number in itertools.count(1):
        path = folder / f"{stem}{f'-{number}' if number > 1 else ''}.json"
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(text)
            break
    return path


def load(path: Path) -> CardFigures:
    try:
        figures = msgspec.json.decode(read_text(path, MIB), type=CardFigures)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a file of a card's figures: {error}.") from None
    if figures.card.kind != "physical" or figures.card.name.startswith("Virtual "):
        raise InputError(f"The figures in {path} came from the virtual GPU, not from a card.")
    return figures
