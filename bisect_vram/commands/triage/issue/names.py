"""What a script expects to find and does not bring: names, files, and the parts that its author left out."""

from __future__ import annotations

import ast
import builtins
import re

_GIVEN = {*dir(builtins), "__file__", "__builtins__", "__class__"}
_READS = re.compile(r"open|load|load_\w+|read_\w+|from_(pretrained|single_file|json_file|csv|json)|imread|ImageFolder")
_PATH_KEYWORDS = ("data_files", "data_dir", "path", "pretrained_model_name_or_path", "root")
_LOCAL = re.compile(
    r"(?i)^(?:[/~]|\.\.?/|[a-z]:[\\/]|<.*>$)|path.to\b|^[^:]*/.*/"
    r"|\.(?:jsonl?|csv|tsv|txt|parquet|arrow|pth?|bin|ckpt|safetensors|np[yz]|pkl|png|jpe?g|wav|mp[34]|ya?ml)$"
)
_WRITES = re.compile(r"save\w*|to_\w+|dump|write\w*|makedirs|\w*download\w*|urlretrieve|\w+Arguments|\w+Config")


def bound_names(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            names.add(name)  # a function, a class, a caught exception or a pattern
    return names


def undefined_names(tree: ast.Module) -> list[str]:
    """Those that nothing binds, in any scope. After ``import *`` there is no telling."""
    known = bound_names(tree) | _GIVEN
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return [] if "*" in known else sorted(used - known)


def elided_lines(tree: ast.Module) -> list[int]:
    """Where ``...`` stands for a value, as in ``dataset = ...`` or ``Trainer(...)``."""
    values: list[ast.expr | None] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.keyword):
            values.append(node.value)
        elif isinstance(node, ast.Call):
            values += node.args
    return sorted({value.lineno for value in values if isinstance(value, ast.Constant) and value.value is ...})


def paths_read(tree: ast.Module) -> list[str]:
    """The local files and folders that it loads, and does not make itself."""
    constants = {
        target.id: node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }

    def strings(values: list[ast.expr]) -> list[str]:
        values = [constants.get(value.id, value) if isinstance(value, ast.Name) else value for value in values]
        values = [each for v in values for each in getattr(v, "elts", v.values if isinstance(v, ast.Dict) else [v])]
        return [value.value for value in values if isinstance(value, ast.Constant) and isinstance(value.value, str)]

    read, written = [], []
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        everything = strings([*call.args, *(keyword.value for keyword in call.keywords)])
        if _WRITES.fullmatch(name) or (name == "open" and any(re.fullmatch(r"[wax][bt+]*", s) for s in everything)):
            written += everything
        elif _READS.fullmatch(name):
            read += strings([*call.args[:1], *(k.value for k in call.keywords if k.arg in _PATH_KEYWORDS)])
    made = tuple(f"{path.removeprefix('./').rstrip('/')}/" for path in written)
    local = (path for path in read if _LOCAL.search(path) and "://" not in path)
    return [path for path in dict.fromkeys(local) if not f"{path.removeprefix('./')}/".startswith(made)]


def imported_modules(tree: ast.Module) -> list[str]:
    modules = [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    return sorted({module.partition(".")[0] for module in modules})
