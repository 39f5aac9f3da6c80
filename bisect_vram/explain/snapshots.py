"""The recorder's snapshot, as the pickle that PyTorch's memory viewer opens."""

from __future__ import annotations

import json
import pickle
from pathlib import Path
from typing import Any

from ..support.scrub import Scrubber
from .side import Side

#: With shared frames an event takes about 60 bytes, so this is some 6 MB.
_MOST_EVENTS = 100_000


def for_viewer(path: Path, side: Side) -> bytes | None:
    """Paths are relative and scrubbed. Only numbers and names of states are copied, so no text of the user's is."""
    try:
        taken = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    scrub = Scrubber()
    frames = [
        {"filename": scrub(side.relative(file)), "line": line, "name": scrub(name)}
        for file, line, name in side.record.frames
    ]
    stacks = [[frames[frame] for frame in stack] for stack in side.record.stacks]
    words: dict[str, str] = {}

    def restore(entry: dict[str, Any]) -> dict[str, Any]:
        kept = {}
        for key, value in entry.items():
            if key == "frames":
                kept[key] = stacks[value]
            elif key == "blocks":
                kept[key] = list(map(restore, value))
            elif key in ("action", "state", "segment_type"):
                kept[key] = words.setdefault(value, value)  # type: ignore[assignment]
            elif isinstance(value, int) or key.endswith("pool_id"):
                kept[key] = value
        return kept

    most = _MOST_EVENTS // max(1, sum(map(bool, taken["device_traces"])))
    traces = [list(map(restore, trace[-most:])) for trace in taken["device_traces"]]
    return pickle.dumps({"segments": list(map(restore, taken["segments"])), "device_traces": traces}, protocol=4)
