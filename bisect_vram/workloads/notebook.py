"""A Jupyter notebook as one script. Shell lines are never run; ``pip install`` lines are read as requirements."""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..support.errors import InputError
from ..versions.packages import WELL_KNOWN
from .script_imports import parse

_PYTHON_CELLS = ("time", "timeit", "capture", "prun", "memit", "python", "python3")
_SHELL_CELLS = ("bash", "sh", "shell", "system", "sx")
_HARMLESS = re.compile(r"[!%]*(matplotlib|(re)?load_ext|autoreload|config|nvidia-smi|ls|pwd|pip (list|show|freeze))\b")
_MAGIC = re.compile(r"[!%?]|(pip|conda|cd|ls|pwd)\s|[\w.]+\?\??$")
_CAPTURED = re.compile(r"([\w, ]+?)\s*=\s*([!%].*)")
_INSTALL = re.compile(r"\bpip3?\s+(?:-\S+\s+)*install\s+(.*)")
_OPTIONS_WITH_A_VALUE = re.compile(
    r"-[cefit]|--([\w-]*(url|links|host|binary|target|strategy|bar|dir|action)|editable)"
)
_PRELUDE = """import os as _os, sys as _sys
_sys.path.append("")
display = print
"""


@dataclass
class Notebook:
    source: str = ""
    requirements: list[str] = field(default_factory=list)
    requirement_files: list[str] = field(default_factory=list)
    modules: dict[str, str] = field(default_factory=dict)  # the sources that ``%%writefile`` cells write
    skipped: list[str] = field(default_factory=list)  # shell lines and magics that may have mattered


def convert(text: str, path: Path) -> Notebook:
    notebook = Notebook()
    cells = [
        f"# Cell {number}\n{_convert_cell(cell, notebook, f'{path}, code cell {number}')}\n"
        for number, cell in enumerate(_code_cells(text, path), start=1)
    ]
    future = re.compile(r"^from __future__ import [\w, ]+$", re.MULTILINE)
    body = "\n".join(cells)
    notebook.source = "".join(f"{line}\n" for line in future.findall(body)) + f"{_PRELUDE}\n{future.sub('', body)}"
    return notebook


def _code_cells(text: str, path: Path) -> list[str]:
    try:
        document = json.loads(text)
        code = ["".join(cell.get("source", "")) for cell in document["cells"] if cell["cell_type"] == "code"]
        language = document.get("metadata", {}).get("kernelspec", {}).get("language") or "python"
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not a notebook: line {error.lineno} is not valid JSON ({error.msg})") from None
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a notebook: it has no list of cells") from None
    if not str(language).lower().startswith("python"):
        raise InputError(f"{path} is a notebook in {language}, not in Python")
    if not any(cell.strip() for cell in code):
        raise InputError(f"{path} has no code cells")
    return code


def _convert_cell(cell: str, notebook: Notebook, where: str) -> str:
    lines = cell.replace("\r\n", "\n").split("\n")
    first = next((n for n, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")), 0)
    if magic := re.match(r"\s*%%(\w+)(.*)", lines[first]):
        body = "\n".join(lines[first + 1 :])
        if magic[1] in _PYTHON_CELLS:
            return _convert_cell("\n" * (first + 1) + body, notebook, where)
        if magic[1] in ("writefile", "file") and (words := magic[2].split()):
            if words[-1].endswith(".py"):
                notebook.modules[Path(words[-1]).stem] = body
            mode = "a" if words[0] in ("-a", "--append") else "w"
            return f"with open({words[-1]!r}, {mode!r}, encoding='utf-8') as _file:\n    _file.write({body!r} '\\n')"
        if magic[1] in _SHELL_CELLS:
            for line in body.replace("\\\n", " ").split("\n"):
                _read_shell(line.strip(), notebook)
        elif magic[1] not in ("html", "markdown", "latex", "javascript", "svg"):
            notebook.skipped.append(lines[first].strip())
        return ""

    margin = re.match(r"[ \t]*", lines[first])[0]  # type: ignore[index]
    lines = [line.removeprefix(margin) for line in lines]
    # Only a line that Python rejects is a magic: the same characters can open a line of a string or a formula.
    while True:
        try:
            parse("\n".join(lines))
        except SyntaxError as error:
            if not _replace_magic(lines, min(error.lineno or 1, len(lines)) - 1, notebook):
                raise InputError(f"{where}, line {error.lineno}, is not valid Python: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{where} is not valid Python: {error}") from None
        else:
            return "\n".join(lines)


def _replace_magic(lines: list[str], index: int, notebook: Notebook) -> bool:
    while index and lines[index - 1].endswith("\\"):
        index -= 1
    line = lines[index].strip()
    indent = lines[index][: len(lines[index]) - len(lines[index].lstrip())]
    captured = _CAPTURED.fullmatch(line)
    if not captured and not _MAGIC.match(line):
        return False
    for following in range(index + 1, len(lines)):
        if not line.endswith("\\"):
            break
        line, lines[following] = f"{line[:-1]} {lines[following].strip()}", ""

    if timed := re.fullmatch(r"([\w, ]+=\s*)?%(?:time|timeit|prun|memit)\s+(?:-[nr]\s*\d+\s+|-[oq]\s+)*(.+)", line):
        python = (timed[1] or "") + timed[2]
    elif variable := re.fullmatch(r"%(?:set_)?env\s+(\w+)\s*[= ]\s*(.*)", line):
        python = f"_os.environ[{variable[1]!r}] = {variable[2]!r}"
    elif ran := re.fullmatch(r"%run\s+(?:-i\s+)?(\S+\.py)", line):
        python = f"exec(compile(open({ran[1]!r}, 'rb').read(), {ran[1]!r}, 'exec'))"
    else:
        _read_shell(captured[2] if captured else line, notebook)
        python = f"{captured[1]} = []" if captured else "pass"
    lines[index] = indent + python
    return True


def _read_shell(line: str, notebook: Notebook) -> None:
    for command in map(str.strip, re.split(r"&&|;\s", line)):
        if install := _INSTALL.search(command):
            _read_install(install[1], notebook)
        elif command and not _HARMLESS.match(command) and command[0] not in "#?" and not command.endswith("?"):
            notebook.skipped.append(command)


def _read_install(arguments: str, notebook: Notebook) -> None:
    try:
        words = iter(shlex.split(re.split(r"\s(?:#|\||[12&]?>)", arguments)[0]))
    except ValueError:
        notebook.skipped.append(f"pip install {arguments}")
        return
    for word in words:
        if word in ("-r", "--requirement"):
            notebook.requirement_files.append(next(words, ""))
        elif _OPTIONS_WITH_A_VALUE.fullmatch(word):
            next(words, None)
        elif not word.startswith("-"):
            # The head of a branch meant another commit when the notebook was written, so a release stands in for it.
            repository = re.fullmatch(r"git\+\S+/([\w-]+)(?:\.git)?/?(?:[@#]\S*)?", word)
            try:
                requirement = Requirement(repository[1] if repository else word)
            except InvalidRequirement:
                requirement = None
            if repository or requirement is None or word.endswith((".whl", ".tar.gz")):
                notebook.skipped.append(f"pip install {word}")
                if not (repository and canonicalize_name(repository[1]) in WELL_KNOWN):
                    continue
            notebook.requirements.append(str(requirement))
