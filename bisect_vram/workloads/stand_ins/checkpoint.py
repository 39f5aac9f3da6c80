"""The files of a hollow model: first its configs, and then the weights and tokenizers that they call for."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import cast

from msgspec import Struct

from ..fixtures.files import Dtype, Shapes, mark, write_json, write_sharded_zeros, write_zeros
from . import CannotStandIn, catalog, single_file, tokenizer
from .catalog import Config

SINGLE_FILE = "single.safetensors"
_VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model", "*.tiktoken")
_LARGEST_DIFFUSERS_FILE = 11 * 10**9  # SDXL's UNet must be one file, since old releases read no shards


class Built(Struct):
    """A model, as ``guest/hub/describe.py`` found it."""

    shapes: Shapes
    dtypes: dict[str, str]  # of the tensors that are not floating point
    tied: Shapes  # the other names of tensors that are saved once
    parameters: int
    text: Config  # the config of its text model, with the library's defaults


def write_configs(source: str, folder: Path, is_hollow: bool) -> None:
    """The weights in ``source`` are used only if it ``is_hollow``, as a download of ours is."""
    if catalog.has(source):
        for path, config in catalog.configs(source).items():
            write_json(folder / path, config)
        return
    for name, file in config_files(Path(source), is_hollow).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".safetensors":
            (folder / name).symlink_to(file)
        else:
            shutil.copyfile(file, folder / name)


def config_files(source: Path, with_weights: bool = False) -> dict[Path, Path]:
    """By their names in the stand-in."""
    if source.name == "model_index.json":
        source = source.parent
    if not source.is_dir():
        return {Path("config.json"): source}
    files = [file for pattern in ("*", "*/*") for file in sorted(source.glob(pattern)) if file.is_file()]
    kinds = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".py", *[".safetensors"] * with_weights)
    indexed = {file.parent for file in files if file.suffix == ".safetensors" and with_weights}
    kept = (file for file in files if file.suffix in kinds and (".index" not in file.name or file.parent in indexed))
    return {file.relative_to(source): file for file in kept if not file.parent.name.startswith("checkpoint-")}


def complete(folder: Path, models: dict[str, Built], source: str, as_file: bool) -> None:
    """Add what the configs call for. ``models`` are by their folders, where ``.`` is the top."""
    shipped, index = catalog.facts(source), _read(folder / "model_index.json")
    dtypes: dict[str, Dtype] = {}
    for part, model in models.items():
        config, known = _read(folder / part / "config.json"), shipped.get(part, {})
        if known.get("parameters", model.parameters) != model.parameters:
            counts = f"{model.parameters:,} parameters, not the published {known['parameters']:,}"
            raise CannotStandIn(f"it is too old for this config, and makes {counts}")
        if config.get("quantization_config"):
            raise CannotStandIn("a quantised checkpoint's tensors are not in its config; name its Hub repository, or "
                               "remove quantization_config and quantise as the script loads it")  # fmt: skip
        stated = known.get("dtype") or config.get("dtype") or config.get("torch_dtype")
        dtypes[part] = cast(Dtype, stated if stated in ("float16", "bfloat16") else "float32")
        _write_weights(folder / part, model, dtypes[part], "_class_name" in config, with_variant=bool(index))
        beside = folder / (part.replace("text_encoder", "tokenizer") if index else part)
        has_one = any(any(beside.glob(pattern)) for pattern in _VOCABULARIES)
        if model.text.get("vocab_size", 0) >= 16 and not has_one:
            tokenizer.write(beside, model.text, known.get("tokenizer", {}))
    files: dict[str, str] = {SINGLE_FILE: ""} if as_file else shipped.get("", {}).get("single_files", {})
    for name, part in files.items():
        if index and not part:
            shapes = single_file.of_pipeline(index["_class_name"], {key: each.shapes for key, each in models.items()})
        elif only := models.get(part or "."):
            kind = _read(folder / part / "config.json").get("_class_name", "")
            shapes = single_file.of_model(kind, only.shapes | only.tied)
        else:
            shapes = None
        if shapes is None:
            raise CannotStandIn("we do not know how it is laid out in a single file; have the script load a folder")
        stated = dtypes[part or next(iter(dtypes))]
        write_zeros(folder / name, shapes, "float16" if index and stated == "float32" else stated)


def _write_weights(folder: Path, model: Built, dtype: Dtype, of_diffusers: bool, with_variant: bool) -> None:
    stem = "diffusion_pytorch_model" if of_diffusers else "model"
    most = _LARGEST_DIFFUSERS_FILE if of_diffusers else None
    write_sharded_zeros(folder, model.shapes, dtype, model.dtypes, stem, most)
    for file in folder.glob("*.safetensors") if "shared.weight" in model.shapes else ():
        mark(file, "lm_head.weight")  # transformers 5 ties T5's head to its embeddings if their values are equal.
    if with_variant or of_diffusers:
        write_zeros(folder / f"{stem}.fp16.safetensors", model.shapes, "float16", model.dtypes)


def _read(file: Path) -> Config:
    return cast(Config, json.loads(file.read_bytes())) if file.exists() else {}
