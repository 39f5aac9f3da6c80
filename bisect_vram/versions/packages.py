"""What we know of particular packages: their names, their repositories, their modules, and their ties to torch."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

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
#: The repository of each package that needs no look-up.
REPOSITORIES = {name: f"https://github.com/{path}" for name, path in _GITHUB.items()}

#: Modules that their repositories keep under ``src/``.
SRC_LAYOUT = {"accelerate", "datasets", "diffusers", "huggingface_hub", "peft", "transformers"}

#: Modules that are named like their distribution.
_IMPORTED_BY_OWN_NAME = """
    accelerate albumentations bitsandbytes click compel controlnet_aux datasets deepspeed diffusers einops evaluate
    fairscale fastai filelock fire fsspec ftfy gradio gymnasium h5py httpx huggingface_hub imageio jinja2 jiwer joblib
    kornia librosa liger_kernel lightning loguru matplotlib mlflow monai natsort networkx nltk numba numpy omegaconf
    onnx optimum packaging pandas peft plotly polars prodigyopt psutil pyarrow pydantic pytest pytorch_lightning regex
    requests rich rouge_score sacrebleu safetensors schedulefree scipy seaborn sentence_transformers sentencepiece
    seqeval setuptools six soundfile sympy tabulate tensorboard tensordict termcolor tiktoken timm tokenizers toml
    tomli torch torch_geometric torchao torchaudio torchdata torchinfo torchmetrics torchsde torchtune torchvision
    tqdm transformers trl typer typing_extensions tyro ultralytics voluptuous wandb webdataset xformers
"""

#: The distribution that supplies each module. Only these are installed because a script imports them.
DISTRIBUTIONS: dict[str, str] = {name: canonicalize_name(name) for name in _IMPORTED_BY_OWN_NAME.split()} | {
    "IPython": "ipython",
    "PIL": "pillow",
    "absl": "absl-py",
    "attr": "attrs",
    "attrs": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "functorch": "torch",
    "google.protobuf": "protobuf",
    "hydra": "hydra-core",
    "ignite": "pytorch-ignite",
    "lion_pytorch": "lion-pytorch",
    "mpl_toolkits": "matplotlib",
    "open_clip": "open-clip-torch",
    "pkg_resources": "setuptools",
    "pynvml": "nvidia-ml-py",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "tensorboardX": "tensorboardx",
    "triton": "torch",  # Each torch depends on the one triton that fits it.
    "yaml": "pyyaml",
}

#: Well known, but compiled at install time or tied to one torch. They are installed only when the user asks.
ONLY_ON_REQUEST = {
    "auto_gptq": "auto-gptq",
    "awq": "autoawq",
    "causal_conv1d": "causal-conv1d",
    "flash_attn": "flash-attn",
    "mamba_ssm": "mamba-ssm",
    "unsloth": "unsloth",
    "vllm": "vllm",
}

#: The only packages that are recognised in free text.
WELL_KNOWN = frozenset({*DISTRIBUTIONS.values(), *ONLY_ON_REQUEST.values(), "sd-scripts"})

#: The packages that most often decide memory use, the likeliest first.
SUSPECTS = ("transformers", "diffusers", "peft", "trl", "accelerate", "bitsandbytes", "xformers", "torch")

#: What conda, bug-report templates and people call a distribution.
ALIASES = {
    "pytorch": "torch",
    "pytorch-gpu": "torch",
    "hf-hub": "huggingface-hub",
    "bnb": "bitsandbytes",
    "sklearn": "scikit-learn",
    "matplotlib-base": "matplotlib",
}

#: The release date of a pinned version of one of these dates the whole environment; numpy's, say, does not.
DATING = frozenset(
    {"accelerate", "bitsandbytes", "diffusers", "peft", "sd-scripts", "torch", "torchvision", "transformers", "trl"}
)

#: Each release of these is built against one release of torch.
TORCH_COMPANIONS = frozenset({"torchaudio", "torchvision", "xformers"})
OLDEST_TORCH = "2.0.1"


def is_part_of_torch(name: str) -> bool:
    """The CUDA libraries and compilers that each torch release pins."""
    return bool(re.match(r"nvidia-(?!ml-py)|cuda-|(pytorch-)?triton$", name))


def moves_with_torch(name: str) -> bool:
    return name == "torch" or name in TORCH_COMPANIONS or is_part_of_torch(name)


@functools.cache
def release_of(filename: str) -> tuple[str, Version] | None:
    """The package and version of a wheel or a source archive."""
    try:
        return (parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename)(filename)[:2]
    except ValueError:
        return None


def is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("pyproject.toml", "setup.py", "setup.cfg"))


def normalize(package: str) -> str:
    """A package's name as indexes spell it. What passes is safe in a path, a URL and a command."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,198}[A-Za-z0-9])?", package):
        raise InputError(
            f"{package[:80]!r} is not a package name.",
            "A name has up to 200 letters, digits, dots, dashes and underscores, such as transformers.",
        )
    return canonicalize_name(package)


def check_requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise InputError(f"{text[:80]!r} is not a requirement such as 'torch==2.4.0'") from None
    return text


def check_specifier(text: str, example: str = ">=3.10") -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise InputError(f"{text[:80]!r} is not a range such as {example!r}") from None
    return text
