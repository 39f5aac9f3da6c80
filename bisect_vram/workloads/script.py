"""A user's own script, notebook or module as a workload."""

from __future__ import annotations

import ast
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ..envfiles import read_environment
from ..results.result import Note
from ..support import cache
from ..support.errors import InputError, placed
from ..support.sizes import MIB
from ..support.text import decode, read_bytes
from ..support.toml import parse_toml
from ..versions.packages import check_requirement, check_specifier
from . import notebook
from .script_imports import Needs, infer, parse
from .workload import Workload

LARGEST_SCRIPT = 16 * MIB
_LARGEST_NOTEBOOK = 256 * MIB


def load_script(reference: str, args: Sequence[str] = ()) -> Workload:
    """``reference`` is the path of a script or a notebook, or ``-m MODULE``."""
    if module := re.fullmatch(r"-m\s*(.*)", reference):
        return _load_module(module[1].strip(), args)
    given = Path(reference).expanduser()
    is_notebook = given.suffix.lower() == ".ipynb"
    data = read_bytes(given, _LARGEST_NOTEBOOK if is_notebook else LARGEST_SCRIPT)
    text = decode(data, given)
    script = given.resolve() if given.is_file() else Path.cwd() / given.name
    folder = script.parent
    stated: list[str] = []
    notes: list[Note] = []
    written: dict[str, str] = {}

    if is_notebook:
        converted = notebook.convert(text, given)
        text, written = converted.source, converted.modules
        stated, notes = _notebook_requirements(converted, folder)
    declared, requires_python = _inline_metadata(text, given)
    try:
        tree = parse(data) if given.is_file() and not is_notebook else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if tree is None:  # A notebook, a pipe, or an encoding that Python itself does not read.
        tree = _parse_or_explain(text, given, requires_python)
        script = cached_copy(text, script.stem)

    if declared is None:
        for source in written.values():
            with suppress(SyntaxError, ValueError):
                tree.body += parse(source).body
        needs = infer(tree, folder)
        needs.unknown -= written.keys()
    else:
        stated, needs = [*declared, *stated], Needs(found={"torch": ""})
    return workload_of(given.name, folder, args, stated, needs, notes, script=script, requires_python=requires_python)


def _load_module(module: str, args: Sequence[str]) -> Workload:
    if not all(part.isidentifier() for part in module.split(".")):
        raise InputError(f"{module!r} is not a module name", "Write it like -m package.module.")
    tree = ast.Module([ast.Import([ast.alias(f"{module}.__main__")])], [])
    return workload_of(module, Path.cwd(), args, [], infer(tree, Path.cwd()), [], module=module)


def needs_of(path: Path, also: Sequence[Path], words: set[str]) -> tuple[list[str], str | None, Needs]:
    """Of a script that a command names: the requirements and the Python that it states, and what is inferred."""
    text = decode(read_bytes(path, LARGEST_SCRIPT), path)
    declared, requires_python = _inline_metadata(text, path)
    if declared is not None:
        return declared, requires_python, Needs()
    return [], requires_python, infer(_parse_or_explain(text, path, requires_python), path.parent, also, words)


def workload_of(
    name: str,
    folder: Path,
    args: Sequence[str],
    stated: list[str],
    needs: Needs,
    notes: list[Note],
    *,
    script: Path | None = None,
    module: str | None = None,
    requires_python: str | None = None,
) -> Workload:
    named = {canonicalize_name(Requirement(line).name) for line in stated}
    guessed = sorted(set(needs.found) - named)
    if guessed:
        listed = ", ".join(f"{each} (for {needs.found[each]})" if needs.found[each] else each for each in guessed)
        notes.append(Note("inferred", f"Inferred from {name}: {listed}."))
    if any("flash_attention_2" in word for word in args):
        needs.on_request.add("flash-attn")
    if absent := sorted(needs.on_request - named):
        notes.append(Note("not-installed", f"{name} may need {', '.join(absent)}, which only --with or -r installs."))
    if unknown := sorted(each for each in needs.unknown if canonicalize_name(each) not in named):
        message = f"{name} imports {', '.join(unknown)}, which only --with or -r installs."
        notes.append(Note("not-installed", message))
    return Workload(
        name=name,
        folder=str(folder),
        script=str(script) if script else None,
        module=module,
        user_args=list(args),
        data_folders=list(dict.fromkeys([str(Path.cwd()), str(folder)])),
        requirements=[*stated, *guessed],
        guessed=guessed,
        unmet=sorted({*absent, *map(canonicalize_name, unknown)}),
        requires_python=requires_python,
        notes=notes,
    )


def _notebook_requirements(converted: notebook.Notebook, folder: Path) -> tuple[list[str], list[Note]]:
    lines = list(converted.requirements)
    skipped = list(converted.skipped)
    for name in converted.requirement_files:
        if (folder / name).is_file():
            listed = read_environment(folder / name)
            lines += [*listed.requirements, *(f"{each}=={version}" for each, version in listed.packages.items())]
        else:
            skipped.append(f"pip install -r {name}")
    # As with pip, a later line replaces an earlier one, but a bare name leaves an installed version alone.
    latest: dict[str, str] = {}
    for requirement in map(Requirement, lines):
        name = canonicalize_name(requirement.name)
        if name not in latest or requirement.specifier or requirement.url:
            latest[name] = str(requirement)
    notes = [Note("notebook", f"The notebook installs {', '.join(latest.values())}.")] if latest else []
    if skipped:
        notes.append(Note("notebook", f"These lines of the notebook were not run: {'; '.join(skipped)}"))
    return list(latest.values()), notes


def _parse_or_explain(text: str, path: Path, requires_python: str | None) -> ast.Module:
    try:
        return parse(text)
    except SyntaxError as error:
        ours = platform.python_version()
        if requires_python and not SpecifierSet(requires_python).contains(ours):
            # Newer syntax than this Python reads: the imports are still worth having.
            return parse(
                "\n".join(f"import {name}" for name in re.findall(r"(?m)^(?:from|import) ([A-Za-z]\w*)", text))
            )
        raise InputError(
            f"{path}, line {error.lineno}, is not valid Python: {error.msg}",
            f"If it is written for a Python newer than {ours}, state requires-python in a `# /// script` block.",
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None


def cached_copy(text: str, stem: str) -> Path:
    text = re.sub(r"\A((?:.*\n)??[ \t]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", text)
    copy = cache.area("sources") / f"script-{cache.digest(text)}" / f"{stem}.py"
    copy.parent.mkdir(exist_ok=True)
    cache.write_atomically(copy, text.encode(errors="replace"))
    return copy


def _inline_metadata(text: str, path: Path) -> tuple[list[str] | None, str | None]:
    """``dependencies`` and ``requires-python`` of a PEP 723 block."""
    lines = [line.rstrip() for line in text.split("\n")]
    starts = [number for number, line in enumerate(lines) if line == "# /// script"]
    if not starts:
        return None, None
    where = f"the `# /// script` block of {path}"
    if len(starts) > 1:
        raise InputError(f"{path} has more than one `# /// script` block")
    comments = []
    for line in lines[starts[0] + 1 :]:
        if not line.startswith("#"):
            break
        comments.append(line[1:].removeprefix(" "))
    if "///" not in comments:
        raise InputError(f"{where} is not closed", "End it with a line `# ///`.")
    end = len(comments) - 1 - comments[::-1].index("///")
    try:
        table = parse_toml("\n".join(comments[:end]))
    except ValueError as error:
        raise InputError(f"{where} is not valid TOML: {error}") from None

    dependencies, python = table.get("dependencies"), table.get("requires-python")
    if not isinstance(dependencies, list | None) or not all(isinstance(each, str) for each in dependencies or []):
        raise InputError(f"`dependencies` in {where} must be a list of strings")
    with placed(where):
        requirements = dependencies and [check_requirement(line) for line in dependencies]
        return requirements, None if python is None else str(SpecifierSet(check_specifier(str(python))))
