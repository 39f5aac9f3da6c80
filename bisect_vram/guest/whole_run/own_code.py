"""Whether code that we do not know, such as a trainer's subclass or a callback, may make one step unlike another."""

from __future__ import annotations

import ast
import linecache
import sys
from types import CodeType, FrameType
from typing import Any, Callable

from ..probe import places

#: Their work in a step depends on the batch alone, apart from the settings that ``training`` refuses.
_KNOWN = {
    "torch", "transformers", "accelerate", "peft", "bitsandbytes", "liger_kernel", "triton", "numpy", "sympy",
    "packaging", "typing_extensions", "tqdm", "psutil", "huggingface_hub", "flash_attn", "xformers", "einops",
    "datasets", "pyarrow", "tokenizers", "dill",
}  # fmt: skip
_CLOCKS = {"global_step", "epoch", "random", "time", "perf_counter", "monotonic"}
_COUNTERS = {"state", "step", "steps", "next", "pop", "popleft", "clear"}
_ADDS = {"append", "extend", "add", "appendleft", "insert", "update", "setdefault"}


def is_known(module: str) -> bool:
    return module.partition(".")[0] in {*_KNOWN, "trl"}


def _is_foreign(frame: FrameType) -> bool:
    path = frame.f_code.co_filename
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return not (package in _KNOWN or path.startswith("<") or places.is_plumbing(path))


class Functions:
    """Notes the unknown functions that run between ``start`` and ``stop``."""

    def __init__(self) -> None:
        self._ran: dict[CodeType, str | None] = {}  # with its module, if it is not known to us
        self._before: Any = None

    def start(self) -> None:
        self._before = sys.getprofile()
        sys.setprofile(self._note)

    def stop(self) -> None:
        if sys.getprofile() == self._note:
            sys.setprofile(self._before)

    def doubt(self) -> str | None:
        """Why the next call of one of them might go differently."""
        ran = [(code, module, _nodes(code)) for code, module in self._ran.items() if module]
        adds = any(_names(nodes) & _ADDS for _, module, nodes in ran if not is_known(module))
        for code, module, nodes in ran:
            if why := _doubt(nodes, is_known(module), adds):
                return f"{code.co_name} in {places.own_name(code.co_filename) or module} {why}"
        return None

    def _note(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_code not in self._ran:
            self._ran[frame.f_code] = str(frame.f_globals.get("__name__")) if _is_foreign(frame) else None


def _nodes(code: CodeType) -> list[ast.AST]:
    """Of the innermost function that holds the code's first line."""
    tree, line = ast.parse("".join(linecache.getlines(code.co_filename))), code.co_firstlineno
    functions = [node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.Lambda))]
    holding = [
        node
        for node in functions
        if min(each.lineno for each in [node, *getattr(node, "decorator_list", [])]) <= line <= (node.end_lineno or 0)
    ]
    return list(ast.walk(holding[-1] if holding else tree))


def _names(nodes: list[ast.AST]) -> set[str]:
    return {getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}


def _doubt(nodes: list[ast.AST], of_trl: bool, adds: bool) -> str | None:
    """trl keeps state for its logs alone, but some of its trainers do go by the step."""
    if not nodes[1:]:
        return "has no source to read"
    if read := _names(nodes) & (_CLOCKS if of_trl else _CLOCKS | _COUNTERS):
        return f"uses {min(read)}"
    if of_trl:
        return None
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))]
    local = {node.id for node in stored if isinstance(node, ast.Name)} | {getattr(node, "arg", "") for node in nodes}
    for node in stored:
        into_local = isinstance(node, ast.Subscript) and getattr(node.value, "id", None) in local
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not into_local:
            return "keeps state"
    counts_what_it_adds = adds and "len" in _names(nodes)
    return (
        "keeps state" if counts_what_it_adds or any(isinstance(n, (ast.Global, ast.Nonlocal)) for n in nodes) else None
    )


def lines_run_by(work: Callable[[], Any]) -> tuple[Any, frozenset[tuple[CodeType, int]]]:
    """What it returns, and the unknown lines that it ran."""
    lines = set()

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if event == "call" and not _is_foreign(frame):
            return None
        lines.add((frame.f_code, frame.f_lineno))
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        return work(), frozenset(lines)
    finally:
        sys.settrace(before)
