"""The highest point of each phase of a run, so that another run's peak can be set against the same phase of this one.

They come from the snapshots that are taken anyway, so a long run has only the phases near its peaks and its end.
"""

from __future__ import annotations

import re
from typing import Tuple

from .history import Stacks
from .replay import Replay, State

_MOST_PHASES = 12
_MOST_OWN_FRAMES = 3
_MODULE_OR_STEP = re.compile(r"torch/(nn/modules/module|optim/optimizer)\.py$")
_LIBRARY = re.compile(r"^<|-packages/|/lib(64)?/python3")

Phase = Tuple[bool, Tuple[int, ...]]  # whether it is a model's or an optimizer's work, and the frames that lead to it


class Phases:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._phases: dict[int, Phase] = {}
        self._levels: dict[Phase, int] = {}
        self.highest: dict[Phase, State] = {}

    def _phase(self, stack: int, files: list[str]) -> Phase:
        """The calls down to the outermost module or optimizer, or else the script's own. Backward passes have none."""
        frames = self._stacks.stacks[stack][::-1]
        for depth, frame in enumerate(frames):
            if _MODULE_OR_STEP.search(files[frame]):
                return True, frames[:depth]
        return not frames, tuple(frame for frame in frames if not _LIBRARY.search(files[frame]))[:_MOST_OWN_FRAMES]

    def read(self, replay: Replay) -> None:
        files, risen = [file for file, _, _ in self._stacks.frames], {}
        for position, stack, allocated in replay.allocations():
            if stack not in self._phases:
                self._phases[stack] = self._phase(stack, files)
            phase = self._phases[stack]
            if allocated > self._levels.get(phase, 0):
                self._levels[phase], risen[phase] = allocated, position
        kept = sorted({*self.highest, *risen}, key=lambda phase: (phase[0], self._levels[phase]))[-_MOST_PHASES:]
        self.highest = {
            phase: replay.blocks_at(risen[phase]) if phase in risen else self.highest[phase] for phase in kept
        }
