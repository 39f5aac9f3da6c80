"""What the arguments of torchrun, accelerate, trl and deepspeed, and accelerate's configuration, ask for."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..support.errors import InputError
from ..support.sizes import KIB
from ..support.text import read_text
from ..support.toml import parse_toml

_LARGEST_CONFIG = 64 * KIB  # A larger file is data.


def flags(words: Sequence[str]) -> dict[str, str]:
    """``--name VALUE`` and ``--name=VALUE``, with ``_`` for ``-`` in the names. A switch has an empty value."""
    found = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            found[name.replace("-", "_")] = value if equals else "" if following.startswith("-") else following
    return found


def settings_in(path: str) -> dict[str, str]:
    """The keys of a YAML, JSON or TOML file, at any depth, with their plain values."""
    import yaml

    with suppress(InputError, ValueError, RecursionError, yaml.YAMLError):  # The program that reads it will say so.
        if os.path.isfile(path):
            text = read_text(Path(path), _LARGEST_CONFIG)
            return _flat(parse_toml(text) if path.endswith(".toml") else yaml.load(text.expandtabs(), yaml.BaseLoader))
    return {}


def _flat(value: object) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, inner in value.items() if isinstance(value, dict) else ():
        found |= {key: "" if isinstance(inner, dict | list) else str(inner), **_flat(inner)}
    return found


def config_named(words: Sequence[str]) -> dict[str, str]:
    """The settings of ``accelerate launch``'s ``--config_file``."""
    return settings_in(flags(words).get("config_file", ""))


def default_config(variables: Mapping[str, str]) -> str:
    """The file that ``accelerate config`` writes."""
    known = {**os.environ, **variables}
    home = known.get("HF_HOME") or os.path.join(known.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    return os.path.expanduser(os.path.join(home, "accelerate", "default_config.yaml"))


def processes(given: Mapping[str, str], config: Mapping[str, str]) -> int | None:
    """How many ranks a launcher's flags, or else its configuration, ask for."""
    for name in ("nnodes", "num_nodes", "num_machines"):
        if re.match(r"[2-9]|1\d", count := {**config, **given}.get(name, "")):
            raise InputError(f"The launcher is set to {name} {count}, and a run has one machine.", f"Pass --{name}=1.")
    for source in (given, config):
        for name in ("nproc_per_node", "nproc", "num_processes", "num_gpus", "num_accelerators"):
            if source.get(name, "").isdecimal():
                return max(1, int(source[name]))
        if listed := re.fullmatch(r"(?:localhost:)?(\d+(,\d+)*)", source.get("include") or source.get("gpu_ids", "")):
            return listed[1].count(",") + 1
    return None
