"""The settings shared by everything that measures."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from ..support.errors import InputError
from .result import Threshold

LAUNCHERS = ("python", "accelerate", "torchrun")
_MOST = {"cards": 16, "processes": 16, "jobs": 1024, "repeat": 1000, "steps": 10**9}


class Options(Struct, kw_only=True, frozen=True):
    """Each field is the command-line flag of the same name."""

    with_: list[str] = []
    requirement_files: list[Path] = []  # -r
    python: str | None = None
    as_of: str | None = None
    device: str = "auto"
    capacity: int | None = None
    cards: int = 1
    threshold: Threshold = Threshold()
    timeout: float = 1800.0  # seconds, for one run
    jobs: int | None = None
    fresh: bool = False
    repo: str | None = None
    repos: dict[str, str] = {}  # by package; these come before ``repo``
    repeat: int = 1
    pre: bool = False
    processes: int | None = None
    launcher: str | None = None
    steps: int | None = None
    real_weights: dict[
        str, str
    ] = {}  # fixture name ("" for the main model) to a path; the key "hub" turns off hollowing
    explain: bool = True
    out: Path | None = None  # nothing is written when it is None
    redact_source: bool = False

    def __post_init__(self) -> None:
        for name, most in _MOST.items():
            value = getattr(self, name)
            if value is not None and not 1 <= value <= most:
                raise InputError(f"--{name} must be between 1 and {most:,}, not {value}.")
        if not self.timeout > 0:
            raise InputError("--timeout must be more than 0 seconds.")
        if self.launcher not in (None, *LAUNCHERS):
            raise InputError(f"--launcher must be one of {', '.join(LAUNCHERS)}.")

    def flags(self) -> list[str]:
        """The flags that bear on the answer, for repeating a command."""
        usual = Options()
        pairs = [("--with", text) for text in self.with_] + [("-r", str(path)) for path in self.requirement_files]
        for name in (
            "repo",
            "python",
            "as_of",
            "device",
            "capacity",
            "cards",
            "repeat",
            "processes",
            "launcher",
            "steps",
        ):
            if (value := getattr(self, name)) != getattr(usual, name):
                pairs.append((f"--{name.replace('_', '-')}", str(value)))
        if self.threshold != usual.threshold:
            pairs.append(("--threshold", f"{self.threshold.fraction * 100:g}%,{self.threshold.bytes}"))
        for name, source in self.real_weights.items():
            pairs.append(("--real-weights", "hub" if name == "hub" else f"{name}={source}" if name else source))
        return [word for pair in pairs for word in pair] + ["--pre"] * self.pre
