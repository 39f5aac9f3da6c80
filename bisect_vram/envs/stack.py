"""What we know of particular packages."""

from __future__ import annotations

import re

#: A pin of one of these says which era the user is in; a pin of numpy does not.
DATING = frozenset(
    {"accelerate", "bitsandbytes", "diffusers", "peft", "sd-scripts", "torch", "torchvision", "transformers", "trl"}
)
#: Built against one torch.
TORCH_COMPANIONS = frozenset({"torchaudio", "torchvision", "xformers"})
OLDEST_TORCH = "2.0.1"


def is_part_of_torch(name: str) -> bool:
    """The CUDA libraries and compilers that each torch release pins."""
    return bool(re.match(r"nvidia-(?!ml-py)|cuda-|(pytorch-)?triton$", name))


def moves_with_torch(name: str) -> bool:
    return name == "torch" or name in TORCH_COMPANIONS or is_part_of_torch(name)
