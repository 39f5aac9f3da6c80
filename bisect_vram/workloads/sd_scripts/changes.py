"""What is changed so that a run of sd-scripts needs none of its missing files, and takes minutes."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...guest.protocol import SdScriptsSettings
from ...results.options import Options
from ...results.result import Note
from ...support.errors import InputError
from ...support.text import read_text
from ...support.toml import TomlTable
from .. import stand_ins
from ..workload import Fixture, Workload
from .settings import MODEL, PROGRAM, Settings, file_name, number, requirements

_SHORT_RUN = 10  # steps
#: The files that a family takes besides its checkpoint, and their shapes.
_PARTS = {
    "sd": {"vae": "sd15/vae"},
    "sdxl": {"vae": "sdxl/vae"},
    "sd3": {
        "vae": "sd3/vae",
        "clip_l": "sd3/text_encoder",
        "clip_g": "sd3/text_encoder_2",
        "t5xxl": "sd3/text_encoder_3",
    },
    "flux": {"ae": "flux-dev/vae", "clip_l": "flux-dev/text_encoder", "t5xxl": "flux-dev/text_encoder_2"},
}
#: Where a program takes models of several sizes: the shape that each name of a checkpoint states.
_SIZES = {
    "flux": {"flux-dev": r"flux[-_. 1]*dev", "flux-schnell": r"flux[-_. 1]*schnell"},
    "sd3": {"sd3": r"3[-_ ]?medium", "sd3.5-medium": r"3[-_.]?5[-_ ]?medium", "sd3.5-large": r"3[-_.]?5[-_ ]?large"},
}
_TOKENIZERS = [
    "openai_clip-vit-large-patch14",
    "laion_CLIP-ViT-bigG-14-laion2B-39B-b160k",
    "stabilityai_stable-diffusion-2",
]


class Changes:
    def __init__(self, program: str, settings: Settings, folder: Path, options: Options, workload: Workload) -> None:
        named = PROGRAM.fullmatch(program)
        self.program, self.family = program, (named and named["family"]) or "sd"
        self.settings, self.folder, self.options, self.workload = dict(settings), folder, options, workload
        self.ranks = options.processes or workload.processes
        self.values: Settings = {}  # what the program gets in place of its own settings
        self.notes: list[str] = []  # the later ones matter more, and are shown first

    def applied(self) -> Workload:
        self._other_files()
        self._models()
        self._pictures()
        batches = self._shorten()
        return replace(
            self.workload,
            requirements=[*self.workload.requirements, *requirements(self.settings)],
            sd_scripts=SdScriptsSettings(values=self.values, batches=batches),
            notes=[*(Note("sd-scripts", message) for message in self.notes[::-1]), *self.workload.notes],
        )

    def _is_missing(self, path: object) -> bool:
        return bool(path) and not os.path.exists(self.folder / str(path))

    def _assume(self, path: str, source: str, data: Fixture | None = None) -> None:
        if str(self.folder) != self.workload.data_folders[0]:  # The command changes folder first.
            path = str(self.folder / path)
        self.workload = stand_ins.assume(self.workload, path, source, data)

    def _other_files(self) -> None:
        """People pass on a config with the files that it names, whose paths are then those of another machine."""
        beside = (self.folder / str(self.settings.get("config_file", "none"))).parent
        for key in ("dataset_config", "sample_prompts"):
            if self._is_missing(path := self.settings.get(key)) and os.path.isfile(near := beside / file_name(path)):
                self.settings[key] = self.values[key] = str(near)
                self.notes.append(f"{path} is not here, so the {near.name} beside the config is the {key}.")
        needed = ["dataset_config", *["network_weights"] * ("dim_from_weights" in self.settings)]
        for key in needed:
            if self._is_missing(path := self.settings.get(key)):
                hint = f"It sets the size of the run. Give its path, as in: -- --{key} FILE"
                raise InputError(f"The {key} {path} is not on this machine.", hint)
        if self._is_missing(path := self.settings.get("sample_prompts")):
            unset = ("sample_prompts", "sample_every_n_steps", "sample_every_n_epochs", "sample_at_first")
            self.values |= dict.fromkeys(unset)
            self.notes.append(f"{path} is not here, so no samples are drawn. Drawing them may take more memory.")
        for key in ("network_weights", "resume"):
            if self._is_missing(path := self.settings.get(key)):
                self.values[key] = None
                self.notes.append(f"{path} is not here, so {key} is left out.")

    def _models(self) -> None:
        if self._is_missing(self.settings[MODEL]) and "hub" not in self.options.real_weights:
            self._model(MODEL, None)
            if not os.path.isdir(self.folder / str(self.settings.get("tokenizer_cache_dir", "\0"))):
                tokenizers = Fixture(kind="clip-tokenizer", options={"folders": _TOKENIZERS})
                self.workload = replace(self.workload, fixtures={"tokenizers": tokenizers})
                self.values["tokenizer_cache_dir"] = "{tokenizers}"  # Captions are padded to one length anyway.
        for key, shape in _PARTS.get(self.family, {}).items():
            if self._is_missing(self.settings.get(key)) and "hub" not in self.options.real_weights:
                self._model(key, shape)

    def _model(self, key: str, shape: str | None) -> None:
        if (path := str(self.settings[key])) in self.options.models:
            return
        if path.endswith((".ckpt", ".pt", ".bin")):  # Only safetensors files can be hollow.
            self.values[key] = f"{path}.safetensors"
        self._assume(self.values.get(key, path), shape or self._shape(path))

    def _shape(self, path: str) -> str:
        if self.family in ("sd", "sdxl"):  # sd-scripts builds their layers itself, so every checkpoint has one shape.
            return "sdxl" if self.family == "sdxl" else "sd2.1" if "v2" in self.settings else "sd15"
        sizes = _SIZES.get(self.family, {}) if self.settings.get("model_type", "flux") == "flux" else {}
        for shape, name in sizes.items():
            if re.search(name, file_name(path).lower()):
                return shape
        hint = f"Add --model '{path}=SHAPE', where SHAPE is {' or '.join(sizes) or 'a folder of its configs'}."
        raise InputError(f"{path} is not on this machine, and {self.program} does not fix its size.", hint)

    def _pictures(self) -> None:
        if "dataset_config" not in self.settings:
            for key in ("reg_data_dir", "train_data_dir"):
                self._folder(self.settings.get(key), self.settings, inner=f"{2 * self.ranks}_picture")
            return
        path = self.folder / str(self.settings["dataset_config"])
        try:
            config = json.loads(read_text(path)) if path.suffix == ".json" else TomlTable.read(path).values
            subsets = [
                self.settings | config.get("general", {}) | dataset | subset
                for dataset in config["datasets"]
                for subset in dataset["subsets"]
            ]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path} is not a dataset config: it needs [[datasets]] with subsets.") from None
        for subset in sorted(subsets, key=lambda each: _resolution(each) or (0, 0), reverse=True):
            self._folder(subset.get("image_dir"), subset, inner=".")

    def _folder(self, path: Any, settings: Settings, inner: str) -> None:
        """Enough pictures for two full batches on each card. The first use of a folder sets their size."""
        if not self._is_missing(path):
            return
        lists = ("in_json", "metadata_file", "conditioning_data_dir")
        if key := next((key for key in lists if key in settings), None):
            hint = f"Leave out {key}, or give a folder with a few of the pictures."
            raise InputError(f"{path} is not on this machine, and {key} goes with those very pictures.", hint)
        if (size := _resolution(settings)) is None:
            hint = "Add the resolution, as in: -- --resolution 1024,1024"
            raise InputError(f"{path} is not on this machine, and the size of its pictures is not stated.", hint)
        batch = number(settings, "batch_size", number(settings, "train_batch_size"))
        count = batch if inner != "." or number(settings, "num_repeats") >= 2 * self.ranks else 2 * self.ranks * batch
        count = max(count, number(settings, "vae_batch_size"), number(settings, "text_encoder_batch_size"))
        options = {"count": min(count, 1000), "width": size[0], "height": size[1], "folder": inner, "caption": "a cat"}
        pictures = Fixture(kind="images", options=options)
        self._assume(str(path), f"pictures of {size[0]}x{size[1]}", pictures)

    def _shorten(self) -> int:
        """How many batches of each bucket an epoch keeps, or 0 for all.

        The second batch runs beside accumulated gradients, and the second epoch beside the optimizer's state.
        """
        if self.options.writable:  # The user wants what the run makes.
            return 0
        self.values |= {key: f"{{scratch}}/{key}" for key in ("output_dir", "logging_dir") if key in self.settings}
        epochs, steps = number(self.settings, "max_train_epochs", 0), number(self.settings, "max_train_steps", 1600)
        if self.options.steps or self.options.every_step or (steps <= _SHORT_RUN and not epochs):
            return 0
        self.values |= dict.fromkeys(("resume", "initial_epoch", "initial_step", "validate_every_n_epochs"))
        self.values["max_train_epochs"] = 2
        if self.settings.keys() & {"save_every_n_steps", "save_every_n_epochs"}:
            self.values["save_every_n_epochs"] = 1
        if self.settings.keys() & {"sample_every_n_steps", "sample_every_n_epochs"}:
            self.values.setdefault("sample_every_n_epochs", 2)
        self.notes.append(
            f"The run of {f'{epochs:,} epochs' if epochs else f'{steps:,} steps'} is cut to two epochs of two batches "
            "for each size of picture. --every-step runs it all, and --steps N its first N steps."
        )
        return 2 * self.ranks


def _resolution(settings: Settings) -> tuple[int, int] | None:
    """``512``, ``"512,768"`` or ``[512, 768]``."""
    found = re.fullmatch(r"\[?\s*([1-9]\d{1,3})\s*(?:,\s*([1-9]\d{1,3})\s*)?\]?", str(settings.get("resolution")))
    return (int(found[1]), int(found[2] or found[1])) if found else None
