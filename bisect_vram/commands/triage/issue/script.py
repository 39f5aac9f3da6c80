"""The script among an issue's code blocks, which also hold logs, shell lines, workarounds and quoted library code."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence

from msgspec import Struct

from .additions import imports_for
from .names import bound_names, undefined_names
from .parts import Part

_MOST_UNFENCED_LINES = 300
_PYTHON = ("python", "py", "python3", "py3", "pycon", "ipython")
_NEVER_CODE = ("diff", "patch", "json", "yaml", "yml", "toml", "ini")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:import [\w.]+(?: as \w+|, ?[\w.]+)*[ \t]*(?:[#;].*)?$|from [\w.]+ import [\w(*])")
_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:)(?: |$)")
_CONTINUED = re.compile(r"\s*\.\.\.:?(?: |$)")
_TRACEBACK = re.compile(r"(?m)^[^#\n'\"]*Traceback \(most recent call last\)|^\s*File \"[^\n]*\", line \d+")
_SHELL = re.compile(r"(\s*)(?:[!$] ?[\w./]|%%?[a-z]+\b(?! *[,)])|(?:uv )?pip3? install |python3? \S+\.py\b)")
_HEREDOC = re.compile(r"(?ms)\A(?:(?!<<).)*<<-? ?['\"]?(\w+)\b[^\n]*\n(.*?)^\1$")
#: Words that introduce code which is not the reproduction.
_ASIDE = re.compile(
    r"(?i)work.?around|\b(?:fix(?:es|ed)?|solution|patch|culprit|caused by|comes from|source code)\b"
    r"|\b(?:this|following|below|that) (?:one |version |code |script )?(?:works|is fine|helps|avoids)\b"
)
_REPRODUCTION = re.compile(r"(?i)repro|minimal")


class Script(Struct, frozen=True):
    text: str = ""
    blocks: int = 0  # how many it was joined from
    left_out: int = 0  # other blocks of Python
    problem: str | None = None  # why a block that was meant as the script is not Python


class _Block(Struct):
    text: str
    tree: ast.Module
    part: Part


def read_script(parts: Sequence[Part], whole: str) -> Script:
    """Blocks are joined in order, but one that imports afresh and stands alone starts another script."""
    blocks, broken = [], []
    for part in (part for part in parts if part.kind == "code" and part.language not in _NEVER_CODE):
        text = _code_of(part.text)
        parsed = _parse(text)
        if isinstance(parsed, ast.Module):
            blocks += [_Block(text, parsed, part)] if _does_something(parsed, part) else []
        elif _IMPORT.search(text) and not _ASIDE.search(f"{part.heading}\n{part.lead}"):
            broken.append(parsed)
    if not broken and not any(_imports(block.tree) for block in blocks):
        blocks = _unfenced(whole) or blocks
    meant = [block for block in blocks if not _ASIDE.search(f"{block.part.heading}\n{block.part.lead}")]
    scripts: list[list[_Block]] = []
    for block in meant if any(_imports(block.tree) for block in meant) else blocks:
        if not scripts:
            is_code = _imports(block.tree) or imports_for(block.tree) or block.part.language in _PYTHON
            scripts += [[block]] if is_code else []
        elif _starts_afresh(block, scripts[-1]):
            scripts.append([block])
        elif _continues(block, scripts[-1]):
            scripts[-1].append(block)
    chosen = max(scripts, key=_merit, default=[])
    if broken and not (chosen and _merit(chosen)[0]):
        return Script(problem=broken[0])
    text = "\n\n".join(block.text for block in chosen)
    return Script(text and f"{text}\n", len(chosen), len(blocks) + len(broken) - len(chosen))


def _code_of(text: str) -> str:
    """Without prompts and their output, shell lines, and a traceback that follows."""
    if (heredoc := _HEREDOC.search(text)) and _IMPORT.search(heredoc[2]):
        text = heredoc[2]
    lines = text.replace("\xa0", " ").split("\n")
    if _PROMPT.match(next(filter(str.strip, lines), "")) or not isinstance(_parse(text), ast.Module):
        typed = [line[found.end() :] for line in lines if (found := _PROMPT.match(line) or _CONTINUED.match(line))]
        lines = typed if any(map(_PROMPT.match, lines)) else lines
    text = textwrap.dedent("\n".join(lines))
    if not isinstance(_parse(text), ast.Module):
        lines = _TRACEBACK.split(text)[0].split("\n")
        text = "\n".join((shell[1] and f"{shell[1]}pass") if (shell := _SHELL.match(line)) else line for line in lines)
    # The text would choose what is installed. Its versions are read with the others.
    return re.sub(r"(?m)^# /// script\s*$", "# script", text).strip("\n").rstrip()


def _parse(text: str) -> ast.Module | str:
    """The tree, or what is wrong. Compiling also refuses a ``return`` that was quoted without its function."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(text, "issue.py", "exec", dont_inherit=True)
            return ast.parse(text)
    except SyntaxError as error:
        return f"line {error.lineno} of its code block is not valid Python ({error.msg}): {(error.text or '').strip()}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"its code block is not valid Python: {error}"


def _does_something(tree: ast.Module, part: Part) -> bool:
    """``peft==0.12`` and ``loss: 0.5`` are valid Python too."""
    kinds = (ast.Import, ast.ImportFrom, ast.Call, ast.FunctionDef, ast.ClassDef, ast.Delete)
    return any(
        isinstance(node, kinds) or (isinstance(node, ast.Assign) and part.language in _PYTHON)
        for node in ast.walk(tree)
    )


def _imports(tree: ast.Module) -> set[str]:
    return bound_names(ast.Module([n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)], []))


def _joined(blocks: Sequence[_Block]) -> ast.Module:
    return ast.Module([statement for block in blocks for statement in block.tree.body], [])


def _runs_something(tree: ast.Module) -> bool:
    declarations = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    body = (statement for statement in tree.body if not isinstance(statement, declarations))
    return any(isinstance(node, ast.Call) for statement in body for node in ast.walk(statement))


def _starts_afresh(block: _Block, script: list[_Block]) -> bool:
    so_far = _joined(script)
    if not _imports(block.tree) or undefined_names(block.tree):
        return False
    return not _imports(so_far) or bool(_imports(block.tree) & _imports(so_far) and _runs_something(so_far))


def _continues(block: _Block, script: list[_Block]) -> bool:
    """Printed output such as ``tensor([1.])`` shares no name with the script, and a library's method needs ``self``."""
    needed, known = set(undefined_names(block.tree)), bound_names(_joined(script))
    return "self" not in needed and (block.part.language in _PYTHON or not needed or bool(needed & known))


def _merit(script: list[_Block]) -> tuple[bool, bool]:
    tree, part = _joined(script), script[0].part
    complete = bool(_imports(tree)) and _runs_something(tree) and not undefined_names(tree)
    return complete, bool(_REPRODUCTION.search(f"{part.heading} {part.lead}"))


def _unfenced(whole: str) -> list[_Block]:
    """Code pasted straight into the text: from the first import, for as long as it is Python."""
    whole = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", whole)
    start = next((found for found in _IMPORT.finditer(whole) if not found[0][0].isspace()), None)
    lines = whole[start.start() :].split("\n")[:_MOST_UNFENCED_LINES] if start else []
    for end in range(len(lines), 0, -1):
        text = _code_of("\n".join(lines[:end]))
        if isinstance(tree := _parse(text), ast.Module) and tree.body:
            while isinstance(last := tree.body[-1], ast.Expr) and isinstance(last.value, ast.Name):  # "Thanks"
                tree.body.pop()
            return [_Block("\n".join(text.split("\n")[: last.end_lineno]), tree, Part("code"))]
    return []
