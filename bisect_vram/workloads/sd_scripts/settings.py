"""The settings of a training run of sd-scripts, and what they say of its program, its model and its packages."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...support.toml import TomlTable
from .. import launchers

Settings = dict[str, Any]
MODEL = "pretrained_model_name_or_path"
PROGRAM = re.compile(
    r"(?:(?P<family>sdxl|sd3|flux|lumina|anima|hunyuan_image)_train\w*"
    r"|fine_tune|train_(?:network|db|control_?net|textual_inversion\w*))\.py"
)

#: Settings that only one family's programs take. The later families also take SDXL's, so it comes after them.
_OWN_KEYS = {
    "anima": ("qwen3",),
    "hunyuan_image": ("byt5",),
    "lumina": ("gemma2",),
    "sd3": ("clip_g",),
    "flux": ("ae",),
    "sdxl": ("cache_text_encoder_outputs", "cache_text_encoder_outputs_to_disk", "learning_rate_te1", "block_lr"),
    "sd": ("v2",),
}
#: Each family in a checkpoint's name, and in its tensors' names or its ``model_index.json``.
_MARKS = {
    "flux": (r"flux", rb"double_blocks\.|FluxPipeline"),
    "sd3": (r"(?<![a-z])(sd|diffusion)[-_ ]?3", rb"joint_blocks\.|StableDiffusion3"),
    "sdxl": (r"sdxl|xl(?![a-z])|pony.?diffusion|illustrious|noobai", rb"conditioner\.embedders\.1|StableDiffusionXL"),
    "sd": (r"(?<![a-z])sd[-_ ]?v?1[-_.]?[45]|(^|diffusion-)v1-[45]", rb'cond_stage_model\.|"StableDiffusionPipeline"'),
}
_HEADER_BYTES = 2**20
#: What a setting needs, and sd-scripts' requirements.txt lacks in some releases. Old bitsandbytes imports scipy.
_NEEDS = {
    r"optimizer_type=.*(8bit|paged).*|use_8bit_adam=.*": ("bitsandbytes", "scipy"),
    r"optimizer_type=lion|use_lion_optimizer=.*": ("lion-pytorch",),
    r"optimizer_type=dadapt\w*": ("dadaptation",),
    r"optimizer_type=prodigy": ("prodigyopt",),
    r"network_module=lycoris.*": ("lycoris-lora",),
    r"log_with=(wandb|all)": ("wandb",),
    r"xformers=.*": ("xformers",),
    r"deepspeed=.*": ("deepspeed",),
}


def read(words: Sequence[str], folder: Path) -> Settings:
    """As sd-scripts reads them: a section's name means nothing, and a flag wins over ``--config_file``."""
    flags = {name: os.path.expanduser(value) or True for name, value in launchers.flags(words).items()}
    settings: Settings = {}
    if isinstance(name := flags.get("config_file"), str):
        for key, value in TomlTable.read(folder / f"{name.removesuffix('.toml')}.toml").values.items():
            settings |= value if isinstance(value, dict) else {key: value}
    return {key: value for key, value in (settings | flags).items() if value}


def number(settings: Mapping[str, Any], key: str, default: int = 1) -> int:
    """sd-scripts itself reports a value that is not one."""
    return int(text) if (text := str(settings.get(key))).isdecimal() else default


def file_name(path: object) -> str:
    """Of a Windows path too."""
    return re.split(r"[\\/]", str(path).rstrip("\\/"))[-1]


def family_named(name: str) -> str | None:
    found = [family for family, (mark, _) in _MARKS.items() if re.search(mark, file_name(name).lower())]
    return found[0] if len(found) == 1 else None


def program_for(settings: Settings, folder: Path, shape: str | None) -> tuple[str, str] | None:
    """The program that the settings are for, and what shows it. ``shape`` is the one that ``--model`` names."""
    model = str(settings[MODEL])
    module = re.search(rf"_({'|'.join(_OWN_KEYS)})$", str(settings.get("network_module")))
    clues = [
        (shape and family_named(shape), "--model"),
        (_family_in(folder / model), "the checkpoint"),
        (module and module[1], "network_module"),
        *((family, key) for family, keys in _OWN_KEYS.items() for key in keys if key in settings and family != "sdxl"),
        (family_named(model), f"the name {file_name(model)}"),
        *(("sdxl", key) for key in _OWN_KEYS["sdxl"] if key in settings and "clip_l" not in settings),
    ]
    family, clue = next(((family, clue) for family, clue in clues if family), (None, ""))
    if family is None or "conditioning_data_dir" in settings or "cond_emb_dim" in settings:
        return None
    prefix = "" if family == "sd" else f"{family}_"
    if "network_module" in settings or "network_dim" in settings:
        return f"{prefix}train_network.py", clue
    if "token_string" in settings:
        return f"{prefix}train_textual_inversion.py", clue
    return f"{prefix}train.py" if prefix else "fine_tune.py" if "in_json" in settings else "train_db.py", clue


def _family_in(checkpoint: Path) -> str | None:
    path = checkpoint / "model_index.json" if os.path.isdir(checkpoint) else checkpoint
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return next((family for family, (_, mark) in _MARKS.items() if re.search(mark, header)), None)


def requirements(settings: Settings) -> list[str]:
    """Besides those of its requirements.txt, which leaves torch to the user."""
    stated = [f"{key}={value}".lower() for key, value in settings.items()]
    needed = [names for pattern, names in _NEEDS.items() if any(re.fullmatch(pattern, each) for each in stated)]
    return ["torch", "torchvision", *(name for names in needed for name in names)]
