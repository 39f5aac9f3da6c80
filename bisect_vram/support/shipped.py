"""Where the canonical repros and matrices are: inside the wheel, or beside the package in a checkout."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).parents[1]
FINDINGS = PACKAGE / "data" / "findings.json"  # made by benchmarks/findings.py


def folder(name: Literal["repros", "matrices"]) -> Path:
    packed = PACKAGE / "data" / name
    return packed if packed.is_dir() else PACKAGE.parent / name
