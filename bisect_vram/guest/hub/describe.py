"""A script that the harness runs in a measured environment, to learn what a stand-in's checkpoint must hold.

``describe.py build FOLDER ANSWER`` builds each model that has a ``config.json`` in that folder, on the meta device.
``describe.py fetch REPOSITORY ANSWER`` downloads a repository's configs, with hollow weights.
"""

from __future__ import annotations

import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any

#: No shape depends on these. They are slow to import, or fail without a GPU.
_UNNEEDED = ("bitsandbytes", "deepspeed", "flash_attn", "jax", "peft", "tensorflow", "torchao", "xformers")
#: transformers 5 saves these models without a prefix that their published files have, and that earlier releases need.
_DROPPED_PREFIXES = {"CLIPTextModel": "text_model.", "CLIPVisionModel": "vision_model."}
_FETCHED = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken", "*.py", "*.safetensors"]


def fetch(repository: str) -> str:
    return str(importlib.import_module("huggingface_hub").snapshot_download(repository, allow_patterns=_FETCHED))


def build(folder: str) -> dict[str, Any]:
    configs = [*Path(folder).glob("config.json"), *Path(folder).glob("*/config.json")]
    configs = [file for file in configs if _needs_weights(file)]
    if not configs:
        return {}
    sys.modules.update(dict.fromkeys(_UNNEEDED))  # type: ignore[arg-type]
    torch: Any = importlib.import_module("torch")
    torch.Tensor.normal_ = torch.Tensor.uniform_ = lambda tensor, *args, **kwargs: tensor  # They are slow on meta.
    linspace = torch.linspace  # Vision models read its values as they are built.
    torch.linspace = lambda *args, **kwargs: linspace(*args, **{**kwargs, "device": "cpu"})
    return {str(file.parent.relative_to(folder)): _describe(torch, file) for file in configs}


def _needs_weights(file: Path) -> bool:
    is_model = {"model_type", "_class_name"} & json.loads(file.read_bytes()).keys()
    return bool(is_model) and not any(file.parent.glob("*.safetensors"))


def _describe(torch: Any, file: Path) -> dict[str, Any]:
    stated, text = json.loads(file.read_bytes()), {}
    if "_class_name" in stated:
        kind = getattr(importlib.import_module("diffusers"), stated["_class_name"])
        with torch.device("meta"):
            model = kind.from_config(stated)
    else:
        transformers = importlib.import_module("transformers")
        kind = getattr(transformers, (stated.get("architectures") or ["?"])[0], None)
        # AutoConfig does not know the parts of models, such as CLIP's text encoder.
        is_exact = getattr(getattr(kind, "config_class", None), "model_type", None) == stated["model_type"]
        reader = kind.config_class if kind and is_exact else transformers.AutoConfig
        config = reader.from_pretrained(file.parent, **{} if is_exact else {"trust_remote_code": False})
        with torch.device("meta"):
            model = (kind or transformers.AutoModel.from_config)(config)
            if stated.get("tie_word_embeddings") is False and hasattr(getattr(model, "lm_head", None), "weight"):
                # transformers 5 ties T5's head whatever the config says, unless the checkpoint has both.
                model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
        parts: Any = (config, getattr(config, "decoder", None), getattr(config, "text_config", None))
        for part in (part for part in parts if hasattr(part, "to_dict")):
            text.update({key: value for key, value in part.to_dict().items() if isinstance(value, (int, str, list))})
    tensors = model.state_dict(keep_vars=True)
    first_names = {id(tensor): name for name, tensor in reversed(list(tensors.items()))}
    saved = {name: tensor.detach() for name, tensor in tensors.items() if first_names[id(tensor)] == name}
    saved = _as_published(model, saved)
    return {
        "shapes": {name: list(tensor.shape) for name, tensor in saved.items()},
        "dtypes": {name: str(each.dtype)[6:] for name, each in saved.items() if not each.is_floating_point()},
        "tied": {name: list(tensor.shape) for name, tensor in tensors.items() if first_names[id(tensor)] != name},
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "text": text,
    }


def _as_published(model: Any, tensors: dict[str, Any]) -> dict[str, Any]:
    """transformers renames and merges tensors as it loads them, which takes memory. Undo that, as saving does."""
    loading = sys.modules.get("transformers.core_model_loading")
    if loading and hasattr(model, "base_model_prefix"):  # since transformers 5
        tensors = loading.revert_weight_conversion(model, tensors)
        prefix = _DROPPED_PREFIXES.get(type(model).__name__, "")
        return {prefix * (not name.startswith(prefix)) + name: tensor for name, tensor in tensors.items()}
    renames = getattr(model, "_checkpoint_conversion_mapping", None) or {}

    def published(name: str) -> str:
        old = next((old for old, new in renames.items() if name.startswith(new)), None)
        return name if old is None else re.sub(r"\^|\(.*\)", "", old) + name[len(renames[old]) :]

    return {published(name): tensor for name, tensor in tensors.items()}


if __name__ == "__main__":
    del sys.path[0]  # The modules beside this one must hide no library.
    action, subject, answer = sys.argv[1:]
    try:
        found = fetch(subject) if action == "fetch" else build(subject)
    except Exception as error:
        Path(answer).write_text(json.dumps({"error": f"{type(error).__name__}: {' '.join(str(error).split())}"}))
    else:
        Path(answer).write_text(json.dumps({"found": found}, default=str))
