"""Which models and data sets of a workload are stood in for. ``runs/stand_ins/`` puts them in place."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ...support import cache
from ...support.errors import Error, InputError
from ...support.text import suggest
from ..workload import Fixture, Substitute, Workload
from . import catalog

UNWRITABLE_DATA = (".parquet", ".arrow", ".gz", ".zst", ".zip", ".bin", ".npy", ".pt", ".pkl", ".tsv")
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_LARGEST_CONFIG = 2**24
_UNREADABLE = (".ckpt", ".pt", ".pth", ".bin", ".gguf")


class CannotStandIn(Error):
    """A stand-in cannot be made for this run, which then counts as failed."""


def assume(workload: Workload, name: str, source: str, data: Fixture | None = None) -> Workload:
    """The path ``name`` certainly has the shipped shape ``source``, or holds ``data``, which ``source`` describes.

    On the virtual GPU, it is stood in for if it is missing. What the user said of that path wins.
    """
    substitute = Substitute(source=source, data=data, assumed=True) if data else model(name, source, assumed=True)
    return replace(workload, stand_ins={name: substitute} | workload.stand_ins)


def with_given(workload: Workload, models: Mapping[str, str], data: Mapping[str, str]) -> Workload:
    """With those of ``--model`` and ``--data``."""
    given = {name: model(name, source) for name, source in models.items()}
    given |= {name: text(name, source) for name, source in data.items()}
    return replace(workload, stand_ins=workload.stand_ins | given)


def model(name: str, source: str, folder: Path = Path(), assumed: bool = False) -> Substitute:
    """A path in ``source`` starts at ``folder``. A shipped shape wins over a file of that name."""
    if name.endswith(_UNREADABLE):
        hint = "Have the script load a .safetensors file or a folder, and give that name."
        raise InputError(f"Nothing can stand in for {name}: only safetensors files can be hollow.", hint)
    if catalog.has(source):
        return Substitute(source=source, assumed=assumed)
    if os.path.exists(path := folder / os.path.expanduser(source)):
        _check_configs(path)
        return Substitute(source=os.path.abspath(path))
    if HUB_ID.fullmatch(source) and not source.endswith(".json") and not catalog.has(source.partition("/")[0]):
        return Substitute(source=source)
    message = f"{source!r} is not a config.json, a folder of configs, a Hub repository or a shape that we ship."
    raise InputError(message, suggest(source, catalog.names(source), "shapes"))


def text(name: str, source: str) -> Substitute:
    """``text:LENGTH``, which may go on with ``xROWS`` and ``:COLUMN,COLUMN``."""
    match = re.fullmatch(r"text:([1-9]\d{0,5})(?:x([1-9]\d{0,4}))?(?::(\w+(?:,\w+)*))?", source)
    if not match:
        hint = "Write text:512 for rows of 512 tokens, text:512x1000 for 1,000 rows, or text:512:prompt,completion."
        raise InputError(f"{source!r} does not describe a data set.", hint)
    if name.endswith(UNWRITABLE_DATA):
        raise InputError(
            f"Nothing can stand in for {name}.", "Text comes as a folder, or as .jsonl, .json, .csv or .txt."
        )
    options = {"length": int(match[1]), "rows": int(match[2] or 64), "columns": (match[3] or "text").split(",")}
    options["suffix"] = next((end for end in (".jsonl", ".json", ".csv", ".txt") if name.endswith(end)), "")
    return Substitute(source=source, data=Fixture(kind="text", options=options))


def fingerprint(source: str) -> str:
    """Changes when the user's configs do."""
    if not os.path.isabs(source):
        return ""
    from .checkpoint import config_files

    files = config_files(Path(source))
    return cache.digest({str(name): cache.digest(file.read_bytes()) for name, file in files.items() if file.exists()})


def _check_configs(source: Path) -> None:
    from .checkpoint import config_files

    configs = [file for name, file in config_files(source).items() if name.name in ("config.json", "model_index.json")]
    if not configs:
        raise InputError(f"{source} holds no config.json.")
    for file in configs:
        try:
            with file.open("rb") as opened:
                is_config = isinstance(json.loads(opened.read(_LARGEST_CONFIG)), dict)
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{file} cannot be read as a model's config: {error}") from None
        if not is_config:
            raise InputError(f"{file} is not a model's config, which is a JSON object.")
