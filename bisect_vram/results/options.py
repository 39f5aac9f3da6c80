"""The settings shared by everything that measures."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

from ..support.errors import InputError
from .result import Threshold

LAUNCHERS = ("python", "accelerate", "torchrun")
#: Their flag takes the value as it prints.
_PLAIN = ("repo", "python", "as_of", "device", "capacity", "cards", "repeat", "processes", "launcher", "steps")
_MOST = {"cards": 16, "processes": 16, "jobs": 1024, "repeat": 1000, "steps": 10**9, "prove_runs": 1000}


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
    repo: str | None = None  # of the one package that is taken from git
    repos: dict[str, str] = {}  # by package
    repeat: int = 1
    pre: bool = False
    processes: int | None = None
    launcher: str | None = None
    steps: int | None = None
    every_step: bool = False
    #: A fixture's name ("" for the main model) to a path. The key "hub" has Hub models downloaded whole.
    real_weights: dict[str, str] = {}
    models: dict[str, str] = {}  # --model: from a Hub id or a path to the source of its stand-in
    data: dict[str, str] = {}  # the same for data sets
    hub_commits: dict[str, str] = {}  # --hub-commit: by ``HubCommit.name``
    writable: list[Path] = []
    cloud_credentials: bool = False
    explain: bool = True
    prove: bool = False
    prove_runs: int = 24  # the most that one proof may take
    out: Path | None = None  # nothing is written when it is None
    redact_source: bool = False
    explicit: tuple[str, ...] = ()  # fields that the user set, even if to their default; these win over a matrix file

    def __post_init__(self) -> None:
        for name, most in _MOST.items():
            value = getattr(self, name)
            if value is not None and not 1 <= value <= most:
                raise InputError(f"--{name.replace('_', '-')} must be between 1 and {most:,}, not {value}.")
        if not self.timeout > 0:
            raise InputError("--timeout must be more than 0 seconds.")
        if self.prove and not self.explain:
            raise InputError("--prove needs the traced runs that --no-explain skips.")
        for name, commit in self.hub_commits.items():
            if not re.fullmatch(r"[\w./-]+(@\S+)?=[0-9a-f]{40}", f"{name}={commit}"):
                raise InputError(f"--hub-commit {name}={commit} is not a repository and a commit's full hash.")
        for name, source in (*self.models.items(), *self.data.items()):
            if not (name.strip("./~") and source) or "\0" in name + source:
                hint = "Write it like --model meta-llama/Llama-3.1-8B=llama-3.1-8b, or --data train.jsonl=text:512."
                raise InputError(f"A stand-in needs a name and a source, not {f'{name}={source}'.rstrip('=')!r}.", hint)
        if self.launcher not in (None, *LAUNCHERS):
            raise InputError(f"--launcher must be one of {', '.join(LAUNCHERS)}.")

    def sets(self, name: str) -> bool:
        """Whether the user chose this field's value."""
        return name in self.explicit or getattr(self, name) != getattr(Options(), name)

    def flags(self) -> list[str]:
        """The flags that bear on the answer, for repeating a command."""
        pairs = [("--with", text) for text in self.with_] + [("-r", str(path)) for path in self.requirement_files]
        pairs += [("--writable", str(path)) for path in self.writable]
        pairs += [("--repo", f"{package}={repo}") for package, repo in self.repos.items()]
        pairs += [(f"--{name.replace('_', '-')}", str(getattr(self, name))) for name in _PLAIN if self.sets(name)]
        pairs += [("--prove-runs", str(self.prove_runs))] * self.sets("prove_runs")
        if self.sets("timeout"):
            pairs.append(("--timeout", f"{self.timeout:f}".rstrip("0").rstrip(".")))
        if self.sets("threshold"):
            pairs.append(("--threshold", f"{self.threshold.fraction * 100:g}%,{self.threshold.bytes}"))
        for name, source in self.real_weights.items():
            pairs.append(("--real-weights", "hub" if name == "hub" else f"{name}={source}" if name else source))
        pairs += [("--model", f"{name}={source}") for name, source in self.models.items()]
        pairs += [("--data", f"{name}={source}") for name, source in self.data.items()]
        pairs += [("--hub-commit", f"{name}={commit}") for name, commit in self.hub_commits.items()]
        switches = ["--pre"] * self.pre + ["--prove"] * self.prove + ["--cloud-credentials"] * self.cloud_credentials
        switches += ["--every-step"] * self.every_step
        return [word for pair in pairs for word in pair] + switches
