"""The settings that a run really had, and where the script gave them, as in ``runs.whole_run.Seen``."""

from __future__ import annotations

import enum
import sys
import traceback
from functools import partial
from types import SimpleNamespace
from typing import Any, Collection

from ..imports import after_import
from ..probe import places
from ..probe.patching import replace

found: dict[str, Any] = {"values": {}, "options": {}, "fields": [], "calls": {}}
_LIBRARIES = ("torch", "transformers", "trl", "peft", "accelerate", "diffusers", "huggingface_hub")
_PLACEMENTS = ("to", "enable_model_cpu_offload", "enable_sequential_cpu_offload")


def watch(wanted: Collection[str]) -> None:
    """Only the values of the ``wanted`` settings are kept, since others may be secrets."""

    def keep(values: dict[str, Any], prefix: str = "") -> None:
        found["values"].update({prefix + name: _plain(values[name]) for name in values if prefix + name in wanted})

    def parsed(original: Any, parser: Any, *args: Any, **kwargs: Any) -> Any:
        options, rest = original(parser, *args, **kwargs)
        for action in parser._actions:
            if action.option_strings and action.const is not False:
                found["options"][action.dest] = {"flags": action.option_strings, "is_switch": action.nargs == 0}
        keep(getattr(options, "__dict__", {}))
        return options, rest

    def arguments_made(original: Any, arguments: Any) -> None:
        _note_call("trainer")
        original(arguments)
        keep_arguments(arguments)

    def keep_arguments(arguments: Any) -> None:
        found["fields"] = list(getattr(arguments, "__dataclass_fields__", ()))
        keep(vars(arguments))

    def training_begins(original: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        keep_arguments(trainer.args)
        return original(trainer, *args, **kwargs)

    def model_loaded(original: Any, *args: Any, **kwargs: Any) -> Any:
        if not _note_call("model", but_not_for="diffusers"):
            return original(*args, **kwargs)
        quantised = any(kwargs.get(name) for name in ("quantization_config", "load_in_4bit", "load_in_8bit"))
        keep({"quantization_config": quantised, "has_adapter": "peft" in sys.modules}, "model.")
        model = original(*args, **kwargs)
        attention = getattr(getattr(model, "config", None), "_attn_implementation", None)
        keep({"attn_implementation": attention, "torch_dtype": getattr(model, "dtype", None)}, "model.")
        return model

    def placed(method: str, original: Any, pipeline: Any, *args: Any, **kwargs: Any) -> Any:
        on_card = method != "to" or any("cuda" in str(value) for value in (*args, *kwargs.values()))
        if on_card and _note_call("pipeline"):
            denoiser = "transformer" if getattr(pipeline, "transformer", None) is not None else "unet"
            keep({"placement": f"{method}()", "denoiser": denoiser, "casting": None}, "pipeline.")
            keep({"tiling": None} if hasattr(getattr(pipeline, "vae", None), "enable_tiling") else {}, "pipeline.")
        return original(pipeline, *args, **kwargs)

    def watch_loading(module: Any) -> None:
        holder = SimpleNamespace(function=module.PreTrainedModel.from_pretrained.__func__)
        replace(holder, "function", model_loaded)
        module.PreTrainedModel.from_pretrained = classmethod(holder.function)

    def watch_pipelines(module: Any) -> None:
        for method in _PLACEMENTS:
            replace(module.DiffusionPipeline, method, partial(placed, method))

    def watch_sd_scripts(module: Any) -> None:
        def read(original: Any, *args: Any) -> Any:
            options = original(*args)
            keep(vars(options))
            return options

        replace(module, "read_config_from_file", read)

    after_import("argparse", lambda module: replace(module.ArgumentParser, "parse_known_args", parsed))
    after_import(
        "transformers.training_args", lambda module: replace(module.TrainingArguments, "__post_init__", arguments_made)
    )
    after_import("transformers.trainer", lambda module: replace(module.Trainer, "train", training_begins))
    after_import("transformers.modeling_utils", watch_loading)
    after_import("diffusers.pipelines.pipeline_utils", watch_pipelines)
    after_import("library.train_util", watch_sd_scripts)


def _note_call(what: str, but_not_for: str = "") -> bool:
    """The first line outside the libraries that led to such a call. Returns whether this is that call."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        path, package = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).partition(".")[0]
        if package == but_not_for:
            break
        if not (path.startswith("<") or places.is_plumbing(path) or package in _LIBRARIES):
            place = [path, line]
            return found["calls"].setdefault(what, place) is place
    return False


def _plain(value: Any) -> Any:
    value = value.value if isinstance(value, enum.Enum) else value
    return value if value is None or isinstance(value, (bool, int, float, str)) else str(value)
