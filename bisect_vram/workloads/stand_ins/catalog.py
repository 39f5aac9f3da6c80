"""The shapes that we ship: ``shapes.toml`` has their configs, and the Hub ids that certainly have them."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import Any

from ...support.toml import parse_toml

Config = dict[str, Any]


@cache
def _tables() -> dict[str, dict[str, Config]]:
    return parse_toml(Path(__file__).with_name("shapes.toml").read_text(encoding="utf-8"))


def names(like: str = "") -> list[str]:
    """With the parts of the pipeline that ``like`` names, such as ``sdxl/vae``."""
    pipeline = like.partition("/")[0]
    parts = _tables()["pipelines"].get(pipeline, {}).get("parts", {})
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
    """The JSON files of a shape, by their paths. A model's config has its published ``parameters`` too."""
    name, _, part = source.partition("/")
    if name not in _tables()["pipelines"]:
        return {"config.json": _entry("models", name)}
    pipeline = _entry("pipelines", name)
    parts = {f"{folder}/config.json": _entry("models", model) for folder, model in pipeline.pop("parts").items()}
    if part:
        return {"config.json": parts[f"{part}/config.json"]}
    files = {"scheduler/scheduler_config.json": pipeline.pop("scheduler"), **parts}
    for path, config in files.items():
        kind = (
            ["diffusers", config["_class_name"]]
            if "_class_name" in config
            else ["transformers", *config["architectures"]]
        )
        pipeline[path.partition("/")[0]] = kind
    return files | {"model_index.json": pipeline}


def _entry(table: str, name: str) -> Config:
    own = _tables()[table][name]
    whole = _merged(_entry(table, own["like"]) if "like" in own else {}, own)
    return {key: value for key, value in whole.items() if key not in ("like", "ids")}


def _merged(base: Config, own: Config) -> Config:
    return base | {
        key: _merged(base.get(key, {}), value) if isinstance(value, dict) else value for key, value in own.items()
    }
