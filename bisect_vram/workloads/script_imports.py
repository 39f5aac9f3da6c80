"""What a script needs, inferred from its imports, its siblings' imports and its use of things such as ``Trainer``."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..versions.packages import DISTRIBUTIONS, ONLY_ON_REQUEST

_MOST_SIBLINGS = 500
_STANDARD = sys.stdlib_module_names | {"__main__", "tomllib", "distutils", "imp", "cgi", "imghdr", "audioop", "pipes"}
_HUGGING_FACE = ("transformers", "diffusers", "peft", "trl", "sentence-transformers")
_QUANTISED = r"BitsAndBytesConfig|load_in_[48]bit=|'(paged_(adamw|lion|ademamix)\w*|\w+_(bnb_)?8bit|\w+_bnb(_32bit)?)'"

#: Undeclared needs: with one of these packages, a word of the script that matches calls for those.
_USES: tuple[tuple[tuple[str, ...], str, tuple[str, ...]], ...] = (
    (_HUGGING_FACE, _QUANTISED, ("bitsandbytes", "accelerate")),
    (_HUGGING_FACE, r"\w*(Trainer|TrainingArguments)|device_map=|low_cpu_mem_usage=|\w+_cpu_offload", ("accelerate",)),
    (_HUGGING_FACE, r"load_lora_weights|load_lora_adapter|(add|load)_adapter|get_peft_config", ("peft",)),
    (_HUGGING_FACE, r"(T5|Llama|XLMRoberta|DebertaV2|Albert|Marian|Pegasus)Tokenizer", ("sentencepiece", "protobuf")),
    (_HUGGING_FACE, r"use_liger_kernel=", ("liger-kernel",)),
    ((*_HUGGING_FACE, "accelerate"), r"(use_)?deepspeed=|DeepSpeedPlugin|'DEEPSPEED'", ("deepspeed", "accelerate")),
    (_HUGGING_FACE, r"use_peft=", ("peft",)),
    (_HUGGING_FACE, r"use_8bit_adam=|'AdamW8bit'", ("bitsandbytes",)),
    (_HUGGING_FACE, r"TorchAoConfig", ("torchao",)),
    (_HUGGING_FACE, r"'tensorboard'", ("tensorboard",)),
    (("transformers",), r"apply_chat_template", ("jinja2",)),
    (("transformers",), r"Auto(Image|Video)?Processor|\w+ImageProcessor(Fast)?", ("pillow", "torchvision")),
    (("transformers",), r"Detr(Model|For\w+)|TimmBackbone", ("timm",)),
    (("diffusers",), r"\w*Pipeline\w*", ("transformers", "accelerate")),
    (("diffusers",), r"(StableDiffusion3|Flux|PixArt|CogVideoX|Wan)\w*Pipeline", ("sentencepiece", "protobuf")),
    (("diffusers",), r"enable_xformers_memory_efficient_attention", ("xformers",)),
    (("torch",), r"SummaryWriter|TensorBoardLogger", ("tensorboard",)),
    (("torch",), r"numpy|from_numpy", ("numpy",)),
)


@dataclass
class Needs:
    found: dict[str, str] = field(default_factory=dict)  # distribution, and the import or word that calls for it
    on_request: set[str] = field(default_factory=set)  # distributions that are never installed on a guess
    unknown: set[str] = field(default_factory=set)  # modules

    def add(self, other: Needs) -> None:
        self.found = other.found | self.found
        self.on_request |= other.on_request
        self.unknown |= other.unknown


def parse(source: str | bytes, name: str = "<script>") -> ast.Module:
    """The script's own warnings, such as invalid escapes, are not ours to print."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, name)


def words_of_settings(settings: Mapping[str, str]) -> Iterator[str]:
    """Flags or a configuration file, as the words of a script that passed the same."""
    for name, value in settings.items():
        if value.lower() not in ("false", "no", "none", "null", "0"):
            yield from (f"{name}=", f"'{value}'")


def infer(
    tree: ast.Module, folder: Path, also: Sequence[Path] = (), given: Iterable[str] = (), closed: Sequence[Path] = ()
) -> Needs:
    """Nothing is imported or run. ``folder`` is where the script finds its siblings, and ``also`` the rest of its
    search path. ``given`` are more words, from its arguments. The imports of files in ``closed`` are not read."""
    needs, words, roots = Needs(), set(given), [folder, *also]
    seen: set[Path] = set()
    waiting = [(tree, folder)]
    while waiting:
        tree, parent = waiting.pop(0)
        words.update(_words(tree))
        if any(isinstance(node, ast.Attribute) and _is_sys_path(node) for node in ast.walk(tree)):
            roots = list(dict.fromkeys([*roots, folder.parent, Path.cwd(), folder / "src", folder.parent / "src"]))
        for module, level, required in _imports(tree):
            bases = [parent, *parent.parents][level - 1 : level] if level else roots
            files = next(filter(None, (_local_files(base, module) for base in bases)), [])
            if not files and not level and required:
                _classify(module, needs)
            for file in (file for file in files if not any(map(file.is_relative_to, closed))):
                if file.is_file() and file not in seen and len(seen) < _MOST_SIBLINGS:
                    seen.add(file)
                    try:
                        waiting.append((parse(file.read_bytes()), file.parent))
                    except (OSError, SyntaxError, ValueError, RecursionError):
                        continue  # The run reports a broken sibling, if it ever imports it.

    needs.found.setdefault("torch", "")
    for users, pattern, implied in _USES:
        word = min(filter(re.compile(pattern).fullmatch, words), default=None)
        if word and any(user in needs.found for user in users):
            for name in implied:
                needs.found.setdefault(name, word.strip("'="))
    if words & {"'flash_attention_2'", "use_flash_attention_2="}:
        needs.on_request.add("flash-attn")
    return needs


def _is_sys_path(node: ast.Attribute) -> bool:
    return node.attr == "path" and isinstance(node.value, ast.Name) and node.value.id == "sys"


def _classify(module: str, needs: Needs) -> None:
    top, _, rest = module.partition(".")
    name = f"{top}.{rest.partition('.')[0]}" if top == "google" and rest else top
    if name in DISTRIBUTIONS:
        needs.found.setdefault(DISTRIBUTIONS[name], "")
    elif name in ONLY_ON_REQUEST:
        needs.on_request.add(ONLY_ON_REQUEST[name])
    elif name not in _STANDARD:
        needs.unknown.add(name)


def _local_files(base: Path, module: str) -> list[Path]:
    """What importing ``module`` from ``base`` reads. A bare folder such as ``datasets/`` loses to the real package."""
    files: list[Path] = []
    for part in module.split("."):
        base = base / part
        if (base / "__init__.py").is_file():
            files.append(base / "__init__.py")
        elif base.with_name(f"{part}.py").is_file():
            return [*files, base.with_name(f"{part}.py")]
        elif base.is_dir() and (files or part not in DISTRIBUTIONS):
            files.append(base)
        else:
            break
    return files


def _imports(tree: ast.Module) -> Iterator[tuple[str, int, bool]]:
    """Each imported name, its count of leading dots, and whether the script cannot do without it."""
    waiting: list[tuple[ast.AST, bool]] = [(tree, True)]
    while waiting:
        node, required = waiting.pop()
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0, required) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            yield from ((prefix + alias.name, node.level, required) for alias in node.names)
        elif isinstance(node, ast.Call):
            name = node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if (
                called in ("import_module", "__import__")
                and isinstance(name, str)
                and re.fullmatch(r"\w+(\.\w+)*", name)
            ):
                yield name, 0, required
        optional = _optional_part(node)
        waiting += [(child, required and child not in optional) for child in ast.iter_child_nodes(node)][::-1]


def _optional_part(node: ast.AST) -> list[ast.stmt]:
    """The statements that the script is ready to do without."""
    if isinstance(node, ast.If):
        test = ast.unparse(node.test)
        guarded = re.search(r"TYPE_CHECKING|find_spec\(|\bis_\w+_available\(", test) and not test.startswith("not ")
        return node.body if guarded else []
    if isinstance(node, ast.Try) and any(map(_survives_missing_module, node.handlers)):
        # A ``try`` around the whole job, with an import somewhere in it, does not make that import optional.
        caught = " ".join(ast.unparse(each.type) for each in node.handlers if each.type)
        return node.body if len(node.body) <= 3 or re.search("Import|ModuleNotFound", caught) else []
    return []


def _survives_missing_module(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    gives_up = any(
        isinstance(node, ast.Raise) or (isinstance(node, ast.Call) and ast.unparse(node.func) in ("sys.exit", "exit"))
        for node in ast.walk(handler)
    )
    return bool(re.search(r"\b(ImportError|ModuleNotFoundError|(Base)?Exception)\b", caught)) and not gives_up


def _words(tree: ast.Module) -> Iterator[str]:
    """Names as they are, ``keyword=`` unless it is switched off, and short ``'strings'`` in quotes."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.alias):
            yield node.name
        elif isinstance(node, ast.keyword):
            if not (isinstance(node.value, ast.Constant) and not node.value.value):
                yield f"{node.arg}="
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < 40:
            yield f"'{node.value}'"
            if node.value in ("load_in_4bit", "load_in_8bit", "device_map"):  # Keys of a dictionary of arguments.
                yield f"{node.value}="
