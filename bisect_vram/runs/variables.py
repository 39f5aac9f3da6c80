"""The environment variables of a measured process."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

#: These steer torch or a library, so they are part of what a measurement is.
_STEERING = re.compile(
    r"(PYTORCH|TORCH|TORCHINDUCTOR|TORCHDYNAMO|CUDA|CUBLAS|CUBLASLT|CUDNN|NCCL|NVIDIA_TF32|ACCELERATE|TRANSFORMERS|PEFT"
    r"|TRL|DIFFUSERS|BNB|XFORMERS|TRITON|FSDP|DEEPSPEED|UNSLOTH|USE|DISABLE_ADDMM|SAFETENSORS)_"
    r"|HF_(ENDPOINT|HOME|HUB_CACHE|HUB_OFFLINE|ENABLE_PARALLEL|PARALLEL|DEACTIVATE)"
)
#: The user's active environment, and those of a launcher or a notebook that we may be running under.
_DROPPED = re.compile(
    r"PYTHON|VIRTUAL_ENV|CONDA_|_CE_|__PYVENV|BISECT_VRAM_(?!CACHE)|(LOCAL_|GROUP_)?(RANK|WORLD_SIZE)$|MASTER_(ADDR|PORT)$"
    r"|TORCHELASTIC_|CUDA_VISIBLE_DEVICES$|MPLBACKEND$"
)
_ALLOCATOR = re.compile(r"ALLOC_CONF|WORKSPACE|MEMORY_CACHING")
_OURS = ("BISECT_VRAM_COLD", "BISECT_VRAM_VALUES")
_SETTING = re.compile(r"(?i)-?\d{1,7}(\.\d+)?(e-?\d+)?|true|false|yes|no|on|off|none|(b?float|bf|fp|nf|int)\d+")
#: The loader reads these before any code of ours can see it do so.
OF_THE_LOADER = ("LD_PRELOAD", "LD_LIBRARY_PATH")
_SEARCH_PATHS = (*OF_THE_LOADER, "PATH")
_DEFAULTS = {
    "PYTHONHASHSEED": "0",  # the order of a set can decide the order of allocations
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OMP_WAIT_POLICY": "PASSIVE",  # or the idle threads of one run would spin on the cores that another needs
    "MPLBACKEND": "Agg",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "UNSLOTH_DISABLE_STATISTICS": "1",
}


def steering(virtual: bool = False) -> dict[str, str]:
    # Kernels from the Hub are a download, of code that the virtual GPU cannot run.
    defaults = {"USE_HUB_KERNELS": "NO"} if virtual else {}
    return defaults | {
        name: value for name, value in os.environ.items() if _STEERING.match(name) and not _DROPPED.match(name)
    }


def allocator_settings() -> dict[str, str]:
    return {name: value for name, value in steering().items() if _ALLOCATOR.search(name)}


def to_repeat() -> dict[str, str]:
    """The user's variables that can change a figure, apart from this machine's paths and its image's versions."""
    given = steering() | {name: os.environ[name] for name in _OURS if os.environ.get(name)}
    return {name: value for name, value in given.items() if "/" not in value and not name.endswith("_VERSION")}


def settings_among(names: Iterable[str]) -> dict[str, str]:
    """Those of the user's variables that hold a number, a switch or a dtype. Any other text could be a secret."""
    given = {name: os.environ.get(name, "") for name in sorted(names) if not _DROPPED.match(name)}
    return {name: value for name, value in given.items() if _SETTING.fullmatch(value)}


def inherited(executable: Path) -> dict[str, str]:
    """The user's variables, with the measured environment active in place of theirs."""
    kept = {name: value for name, value in os.environ.items() if not (_DROPPED.match(name) or _STEERING.match(name))}
    ours = sys.prefix if sys.prefix != sys.base_prefix else None
    active = tuple(f"{prefix}/" for prefix in (os.getenv("VIRTUAL_ENV"), os.getenv("CONDA_PREFIX"), ours) if prefix)
    for name in ("PATH", "LD_LIBRARY_PATH"):
        entries = [
            entry
            for entry in kept.pop(name, "").split(os.pathsep)
            if entry and (not entry.startswith(active) or os.path.exists(f"{entry}/libcuda.so.1"))
        ]
        if entries:
            kept[name] = os.pathsep.join(entries)
    return overlay(_DEFAULTS | kept, {"PATH": str(executable.parent)})


def own_libraries_first(variables: Mapping[str, str], site_packages: Sequence[Path]) -> dict[str, str]:
    """The loader prefers ``LD_LIBRARY_PATH`` to a wheel's own folders, so a CUDA toolkit there would mix with torch's.

    Each folder of torch's that would lose a library goes in front. The rest of the path stays, for the driver.
    """
    theirs = [entry for entry in variables.get("LD_LIBRARY_PATH", "").split(os.pathsep) if entry]
    if not theirs:
        return dict(variables)
    shadowed = {
        str(library.parent)
        for packages in site_packages
        for pattern in ("torch/lib/lib*.so*", "nvidia/*/lib/lib*.so*", "cusparselt/lib/lib*.so*")
        for library in packages.glob(pattern)
        if any(os.path.exists(os.path.join(entry, library.name)) for entry in theirs)
    }
    return overlay(variables, {"LD_LIBRARY_PATH": os.pathsep.join(sorted(shadowed))} if shadowed else {})


def overlay(base: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """``added`` wins, but goes in front of a search path rather than in its place."""
    joined = {name: f"{added[name]}:{base[name]}" for name in _SEARCH_PATHS if name in added and base.get(name)}
    return {**base, **added, **joined}
