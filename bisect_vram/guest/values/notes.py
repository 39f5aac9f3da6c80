"""Tells the user where made-up values steered the script."""

from __future__ import annotations

import linecache
import os
import re
import sys
import traceback
from types import FrameType
from typing import NamedTuple

from .. import per_test
from ..output import note
from ..protocol import MADE_UP_VALUE, STEERED_THE_SCRIPT
from .following import follow
from .unpatched import torch

_HERE = os.path.dirname(__file__) + os.sep
_TORCH = os.path.dirname(torch.__file__) + os.sep
_DECIDING_IN_TORCH = re.compile(r"(^|/)(amp|optim|distributed)/")
_BRANCH = re.compile(r"\s*(if|elif|while|assert)\b|.*(\bif\b.*\.item\(|\.item\(\)\s*(<|>|[=!]=)|\bint\(|\bbool\()")
# Lines whose outcome only changes what is logged.
_LOGGING = re.compile(
    r"logging_nan_inf_filter|\(tr_loss_step\)|\bprint\(|\blog(ger|ging)?\.(debug|info|warning)\(|_metrics\["
)
_exceeded: set[str] = set()


class Place(NamedTuple):
    file: str
    line: int
    nested: bool
    """Inside another operator's kernel."""

    printing: bool

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line)

    def __str__(self) -> str:
        if not self.line:
            return self.file
        match = re.search(r".*/(?:site|dist)-packages/(.*)", self.file)
        if match:
            return f"{match[1]}:{self.line}"
        # Installed packages may lie anywhere on the path, and the script's folder is on it too.
        roots = [root for root in map(os.path.abspath, sys.path) if self.file.startswith(root + os.sep)]
        name = os.path.relpath(self.file, max(roots, key=len)) if roots else os.path.basename(self.file)
        return f"{name}:{self.line}"


def _own_name(path: str) -> str | None:
    from ..probe import places  # Only now: a fork server imports this layer, and the probe's state must be the run's.

    return places.own_name(path)


def _place() -> Place:
    """The line that asked: outside this package, and outside PyTorch's thin wrappers."""
    frame: FrameType | None = sys._getframe()
    kernels, printing = 0, False
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(_HERE):
            kernels += frame.f_code.co_name == "kernel"
        elif file.startswith(_TORCH) and not _DECIDING_IN_TORCH.search(file[len(_TORCH) :]):
            printing = printing or file.endswith("_tensor_str.py")
        else:
            return Place(file, frame.f_lineno, kernels > 1, printing)
        frame = frame.f_back
    return Place("in the backward pass", 0, kernels > 1, printing)


def shaped(operator: str) -> None:
    place = _place()
    if not place.printing:
        note(MADE_UP_VALUE, f"{place}: a made-up value set the shape of a tensor ({operator})")


def read(discrete: bool, what: str = "reached control flow") -> None:
    """A made-up value has reached Python. Reading a float, as to log a loss, is routine unless the line branches."""
    place = _place()
    per_test.made_up_reads += not place.printing
    if place.nested or place.printing:
        return
    if not _LOGGING.search(place.source) and (discrete or _BRANCH.match(place.source)):
        note(MADE_UP_VALUE, f"{place}: a made-up value {STEERED_THE_SCRIPT if _own_name(place.file) else what}")
    _follow_into_the_script()


def read_in_bulk() -> None:
    """A large made-up tensor has gone to the host. When a library does that, it is saving or offloading."""
    place = _place()
    per_test.made_up_reads += not place.printing
    if _own_name(place.file):
        _follow_into_the_script()


def _follow_into_the_script() -> None:
    """From the innermost of the user's lines, and then from its callers for as long as the value is returned."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if _own_name(file):
            course = follow(file, line)
            if course.decides_at:
                note(MADE_UP_VALUE, f"{_own_name(file)}:{course.decides_at}: a made-up value {STEERED_THE_SCRIPT}")
            if not course.returned:
                break


def over_budget(resource: str) -> None:
    """Only the first place is named. Later ones get notes of their own if the made-up values steer the script."""
    if resource not in _exceeded:
        _exceeded.add(resource)
        note("value-budget", f"{_place()}: values are made up, as computing them would pass the budget of {resource}")


def failed(operator: str, error: BaseException) -> None:
    reason = str(error).strip().split("\n")[0][:200]
    note("value-error", f"{_place()}: {operator} failed on the CPU, so its result is made up: {reason}")
