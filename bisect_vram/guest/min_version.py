"""Lets the official examples of transformers and diffusers run on releases older than the one that they ask for."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from . import output
from .imports import after_import
from .probe.patching import replace


def start(settings: None) -> None:
    for package in ("transformers", "diffusers"):
        after_import(f"{package}.utils", functools.partial(_relax, package))


def _relax(package: str, utils: ModuleType) -> None:
    def check(original: Any, min_version: str) -> None:
        try:
            original(min_version)
        except ImportError:
            message = f"The script asks for {package} {min_version} or later. Its check_min_version was skipped."
            output.note("min-version", message)

    if hasattr(utils, "check_min_version"):
        replace(utils, "check_min_version", check)
