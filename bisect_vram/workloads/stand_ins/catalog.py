"""The shapes that we ship: ``shapes.toml`` has their configs, and the Hub ids that certainly have them."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ...support.toml import parse_toml

Config = dict[str, Any]
_OUR_KEYS = ("parameters", "dtype", "tokenizer", "files", "parts", "single_files")


@cache
def _tables() -> dict[str, dict[str, Config]]:
    tables = parse_toml(Path(__file__).with_name("shapes.toml").read_text(encoding="utf-8"))
    return msgspec.json.decode(msgspec.json.encode(tables).replace(b'"null"', b"null"), type=dict[str, Any])


def names(like: str = "") -> list[str]:
    """With the parts of the pipeline that ``like`` names, such as ``sdxl/vae``."""
    pipeline = like.partition("/")[0]
    parts = _entry("pipelines", pipeline)["parts"] if pipeline in _tables()["pipelines"] else {}
    whole = [name for name, model in _tables()["models"].items() if "ids" in model] + list(_tables()["pipelines"])
    return [f"{pipeline}/{part}" for part in parts] or whole


def has(source: str) -> bool:
    return source in names() or source in names(source)


def ids() -> dict[str, str]:
    """From a pattern for Hub ids, in which case does not count, to the shape that they have."""
    return {shape["ids"]: name for table in _tables().values() for name, shape in table.items() if "ids" in shape}


def shape_of(hub_id: str) -> str | None:
    return next((name for pattern, name in ids().items() if re.fullmatch(pattern, hub_id, re.IGNORECASE)), None)


def configs(source: str) -> dict[str, Config]:
    """The JSON files of a shape, by their paths."""
    files: dict[str, Config] = {}
    entries = facts(source)
    for folder, entry in entries.items():
        files |= entry.get("files", {})
        config = {key: value for key, value in entry.items() if key not in _OUR_KEYS}
        files[f"{folder}/config.json" if folder else "model_index.json"] = config
    if index := files.get("model_index.json"):
        files["scheduler/scheduler_config.json"] = entries[""]["scheduler"]
        for folder, entry in {**entries, "scheduler": entries[""]["scheduler"]}.items():
            if folder:
                is_text = "architectures" in entry
                index[folder] = (
                    ["transformers", *entry["architectures"]] if is_text else ["diffusers", entry["_class_name"]]
                )
                if is_text:
                    kind = "T5TokenizerFast" if entry["model_type"] == "t5" else "CLIPTokenizer"
                    index[folder.replace("text_encoder", "tokenizer")] = ["transformers", kind]
    return files


def facts(source: str) -> dict[str, Config]:
    """The entries of a shape, by their folders: ``.`` for a lone model, and nothing for a pipeline's own."""
    name, _, part = source.partition("/")
    if not has(source):
        return {}
    if name not in _tables()["pipelines"]:
        return {".": _entry("models", name)}
    pipeline = _entry("pipelines", name)
    parts = {key: _entry("models", model) | {"dtype": pipeline["dtype"]} for key, model in pipeline["parts"].items()}
    return {".": parts[part]} if part else {"": pipeline, **parts}


def _entry(table: str, name: str) -> Config:
    own = _tables()[table][name]
    whole = _merged(_entry(table, own["like"]) if "like" in own else {}, own)
    return {key: value for key, value in whole.items() if key not in ("like", "ids")}


def _merged(base: Config, own: Config) -> Config:
    return base | {
        key: _merged(base.get(key) or {}, value) if isinstance(value, dict) else value for key, value in own.items()
    }
