"""What is added to a script that its reporter cut short: well-known imports, and text of a stated length."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from ....workloads.script_imports import parse
from .names import undefined_names

_MODULES = "accelerate copy datasets diffusers gc json math os peft random sys time torch torchvision transformers trl"
_IMPORTS = {name: f"import {name}" for name in _MODULES.split()} | {
    "F": "import torch.nn.functional as F",
    "bnb": "import bitsandbytes as bnb",
    "dist": "import torch.distributed as dist",
    "nn": "from torch import nn",
    "np": "import numpy as np",
    "optim": "from torch import optim",
}
#: The first module whose pattern matches has the name. ``Dataset`` and ``AdamW`` are in several, so they are left out.
_NAMES = {
    "peft": r"(Lora|AdaLora|IA3|Peft)Config|(Auto)?PeftModel\w*|TaskType|get_peft_model\w*|prepare_model_for_\w+",
    "trl": r"(SFT|DPO|GRPO|KTO|ORPO|PPO|Reward)(Trainer|Config)|\w+WithValueHead|DataCollatorForCompletionOnlyLM",
    "diffusers": r"(Diffusion|StableDiffusion\w*|Flux\w*)Pipeline|AutoPipelineFor\w+|AutoencoderKL|UNet2D\w*Model",
    "transformers": r"Auto(Model\w*|Config|Tokenizer|\w*Processor)|(Seq2Seq)?(Trainer|TrainingArguments)"
    r"|DataCollator(For\w+|WithPadding)|(BitsAndBytes|Generation)Config|TrainerCallback|default_data_collator|set_seed"
    r"|(Llama|Mistral|Mixtral|Gemma\d?|Qwen\d|Phi3?|GPT2|Bert|Roberta|T5)(For\w+|Config|(LMHead)?Model|Tokenizer\w*)",
    "accelerate": r"Accelerator|init_empty_weights",
    "datasets": r"load_dataset",
    "torch.utils.data": r"DataLoader|TensorDataset",
    "tqdm": r"tqdm",
}
_LENGTH = re.compile(
    r"(?i)(?<![\w.,])(\d,\d{3}|\d{2,6})[ -]tokens?\b(?! ?(?:/|per |a )s(?:ec\w*)?\b)"
    r"|\b(?:(?:max_)?seq(?:uence)?[ _]len(?:gth)?|max_length|block_size)(?: of| is)?[ :=]+(\d{2,6})\b"
)


class Completed(NamedTuple):
    text: str
    imported: list[str]  # the names whose imports were added
    data: list[str]  # those of the data sets that were added


def completed(text: str, length: int | None) -> Completed:
    """The new lines go first, but for ``from __future__``. What is not certain is left undefined."""
    tree = parse(text := _without_blanks(text) if length else text)
    imports = imports_for(tree)
    data = {name: line for name in _data_sets(tree) if length and (line := _data_for(tree, name, length))}
    futures = [node for node in tree.body if getattr(node, "module", "") == "__future__"]
    lines, start = text.split("\n"), futures[-1].end_lineno if futures else 0
    lines[start:start] = [f"{line}  # added" for line in (*sorted(imports.values(), reverse=True), *data.values())]
    return Completed("\n".join(lines), list(imports), list(data))


def imports_for(tree: ast.Module) -> dict[str, str]:
    """For each well-known name that the script never defines, the statement that imports it."""
    dotted = {ast.unparse(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    found = {}
    for name in undefined_names(tree):
        if name in _IMPORTS and name in dotted:
            found[name] = _IMPORTS[name]
        elif module := next((module for module, names in _NAMES.items() if re.fullmatch(names, name)), None):
            found[name] = f"from {module} import {name}"
    return found


def _data_sets(tree: ast.Module) -> list[str]:
    """The undefined names that are only handed to a language model's trainer, so that token ids can stand in."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    trainers = [call for call in calls if re.search(r"\b(SFT)?Trainer$", ast.unparse(call.func))]
    if not re.search(r"ForCausalLM|SFTTrainer", ast.unparse(tree)):
        return []
    handed = [k.value for call in trainers for k in call.keywords if k.arg in ("train_dataset", "eval_dataset")]
    others = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in handed}
    return [name for name in undefined_names(tree) if name not in others]


def stated_length(issue: str) -> int | None:
    """The tokens in a sample, if the issue's text, code and comments give one number for it."""
    lengths = {int((before or after).replace(",", "")) for before, after in _LENGTH.findall(issue)}
    return lengths.pop() if len(lengths) == 1 else None


def _data_for(tree: ast.Module, name: str, length: int) -> str | None:
    """A statement that defines enough samples for two full steps. None if the batch's size is not a plain number."""
    sizes = {"per_device_train_batch_size": 8, "per_device_eval_batch_size": 8, "gradient_accumulation_steps": 1}
    numbers = {ast.unparse(node.targets[0]): node.value for node in ast.walk(tree) if isinstance(node, ast.Assign)}
    for keyword in (node for node in ast.walk(tree) if isinstance(node, ast.keyword)):
        if keyword.arg in sizes:
            size = getattr(numbers.get(ast.unparse(keyword.value), keyword.value), "value", None)
            if not isinstance(size, int):
                return None
            sizes[keyword.arg] = size
    batch, for_evaluation, accumulated = sizes.values()
    count = max(2 * batch * accumulated, for_evaluation)
    rows = f'[{{"input_ids": [5] * {length}, "attention_mask": [1] * {length}, "labels": [5] * {length}}}] * {count}'
    if "SFTTrainer" in ast.unparse(tree):  # It takes no plain list.
        return f"import datasets; {name} = datasets.Dataset.from_list({rows})"
    return f"{name} = {rows}"


def holds_text(tree: ast.Module, path: str) -> bool:
    """Whether a data file is read for its column ``text``, as far as the script shows."""
    code = ast.unparse(tree)
    is_data = re.search(r"\.(jsonl?|csv|txt)$", path) and "load_dataset(" in code
    return bool(is_data and re.search(r"\['text'\]|dataset_text_field='text'", code))


def _without_blanks(text: str) -> str:
    """``train_ds = ...`` says no more than an undefined ``train_ds``, where that can be stood in for."""
    for blank in re.finditer(r"(?m)^(\w+) *= *\.\.\. *(#.*)?$", text):
        if blank[1] in _data_sets(parse(shorter := text.replace(blank[0], f"# {blank[0]}"))):
            text = shorter
    return text
