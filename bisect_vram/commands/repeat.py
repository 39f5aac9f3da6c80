"""The variables that go before the command which repeats a result."""

from __future__ import annotations

from collections.abc import Sequence

from ..envs.lock import TORCHES_VARIABLE
from ..results.result import Result
from ..runs import variables
from ..versions.index import parse_version


def with_variables(command: Sequence[str], result: Result) -> list[str]:
    """As ``env NAME=VALUE bisect-vram ...``, if any bears on the figures."""
    found = variables.to_repeat() | {name: value for point in result.points for name, value in point.variables.items()}
    if "--env" not in command and not any(word.startswith("torch==") for word in command):
        # No one pin will do, yet which torches are chosen depends on those that the machine has downloaded.
        chosen = (parse_version(point.packages.get("torch", "")) for point in result.points if point.package != "torch")
        if torches := sorted({version.public for version in chosen if version}):
            found[TORCHES_VARIABLE] = ",".join(torches)
    return [*["env"] * bool(found), *(f"{name}={value}" for name, value in sorted(found.items())), *command]
