"""Package names, and the public repositories of the usual packages."""

from __future__ import annotations

import re

from ..support.errors import InputError

#: Projects that publish on no index. Whatever an index holds under these names is somebody else's.
GIT_ONLY = {"sd-scripts": "kohya-ss/sd-scripts"}

_HUGGING_FACE = "accelerate datasets diffusers optimum peft safetensors tokenizers transformers trl"
_GITHUB = {
    **GIT_ONLY,
    **{name: f"huggingface/{name}" for name in _HUGGING_FACE.split()},
    "bitsandbytes": "bitsandbytes-foundation/bitsandbytes",
    "deepspeed": "deepspeedai/DeepSpeed",
    "huggingface-hub": "huggingface/huggingface_hub",
    "timm": "huggingface/pytorch-image-models",
    "torch": "pytorch/pytorch",
    "torchvision": "pytorch/vision",
    "xformers": "facebookresearch/xformers",
}
KNOWN = {name: f"https://github.com/{path}" for name, path in _GITHUB.items()}


def normalize(package: str) -> str:
    """A package's name as indexes spell it. What passes is safe in a path, a URL and a command."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,198}[A-Za-z0-9])?", package):
        raise InputError(
            f"{package[:80]!r} is not a package name.",
            "A name has up to 200 letters, digits, dots, dashes and underscores, such as transformers.",
        )
    return re.sub(r"[-_.]+", "-", package).lower()
