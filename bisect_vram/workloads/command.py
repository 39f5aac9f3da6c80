"""A command line, a shell script or a pytest test as a workload."""

from __future__ import annotations

import ast
import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ..support import cache, secrets
from ..support.errors import InputError
from ..support.scrub import scrub
from ..support.text import decode, read_bytes
from ..support.tools import ToolError, run_tool
from . import launchers, script, shell
from .script_imports import Needs, infer, parse, words_of_settings
from .shell import Call
from .workload import Workload

_LONGEST_LINE = 100_000  # Linux takes 128 KiB in one argument.
_LONGEST_NAME = 60
_MOST_TEST_FILES = 200
_MOST_CARDS = 64
_PYTHON = re.compile(r"python[\d.]*")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_CONFIGS = (".yaml", ".yml", ".json", ".toml")
#: The module that each well-known program belongs to.
_PROGRAMS = {name: name for name in ("accelerate", "trl", "deepspeed", "pytest", "transformers")} | {
    "torchrun": "torch",
    "accelerate-launch": "accelerate",
    "py.test": "pytest",
    "transformers-cli": "transformers",
    "diffusers-cli": "diffusers",
    "hf": "huggingface_hub",
    "huggingface-cli": "huggingface_hub",
    "tune": "torchtune",
    "yolo": "ultralytics",
    "fabric": "lightning",
}
_LAUNCHERS = ("torch", "accelerate", "trl", "deepspeed", "torchtune")
#: These only show, move or test a file, so a script that they name is not thereby run.
_NOT_RUNNING = ("echo", "printf", "cat", "cp", "mv", "rm", "ls", "grep", "sed", "tee", "test", "[", "[[", "git", "wget")


def line_for(reference: str) -> str | None:
    """The command that runs a shell script, or pytest on a folder, a file or an id. None for anything else."""
    path = os.path.expanduser(reference)
    word = f"./{path}" if path.startswith("-") else path
    if interpreter := shell.interpreter_of(path):
        data = read_bytes(Path(path), shell.LARGEST_SCRIPT)
        text = decode(data, Path(path))
        # A shell cannot read a byte-order mark or Windows line ends, so it is given the text under the file's name.
        return shlex.join([*interpreter, *([] if text.encode() == data else ["-c", text]), word])
    if holds_tests(path):
        return shlex.join(["pytest", word, "-pno:cacheprovider"])
    if ("::" in path and not os.path.exists(path)) or _holds_only_tests(path):
        read_bytes(Path(path.partition("::")[0]), script.LARGEST_SCRIPT)
        return shlex.join(
            ["pytest", word, "-pno:cacheprovider"]
        )  # Its cache would be listed among the discarded writes.
    return None


def holds_tests(folder: str) -> bool:
    return os.path.isdir(folder) and any(_test_files(Path(folder)))


def _holds_only_tests(path: str) -> bool:
    """A file that calls its own tests, or has a ``__main__`` block, is a script whatever its name."""
    if not (path.endswith(".py") and os.path.isfile(path)):
        return False
    try:
        tree = parse(read_bytes(Path(path), script.LARGEST_SCRIPT))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    tests = {
        node.name
        for node in tree.body
        if isinstance(node, (*functions, ast.ClassDef))
        for each in (node.body if isinstance(node, ast.ClassDef) else [node])
        if isinstance(each, functions) and each.name.startswith("test")
    }
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    meant = _TEST_FILE.fullmatch(os.path.basename(path)) or "pytest" in used
    guarded = any(isinstance(node, ast.If) and "__main__" in ast.unparse(node.test) for node in tree.body)
    return bool(tests and meant and not guarded and not tests & used)


def load_command(line: str, args: Sequence[str], folder: Path, name: str | None = None) -> Workload:
    """``line`` starts in ``folder``, and ``args`` are added to its end."""
    line = line.replace("\r\n", "\n").strip()
    _check_syntax(line)
    calls = shell.calls(whole := " ".join([line, *map(shlex.quote, args)]), folder)
    secrets.remember([whole])
    stated: list[str] = []
    needs, scripts, ranks, cards = Needs(found={"torch": ""}), list[Path](), 1, 1
    requires_python = None
    for call in calls:
        secrets.remember(call.words, call.variables)
        _check_measurable(call)
        if call.program in _NOT_RUNNING:
            continue
        modules, files = _modules(call), list(dict.fromkeys(_python_files(call)))
        config = _launcher_config(call, modules)
        words = _words(call, config)
        roots = [Path(call.path(entry)) for entry in call.variables.get("PYTHONPATH", "").split(":") if entry]
        imports = ast.Module([ast.Import([ast.alias(f"{module}.__main__")]) for module in modules], [])
        if modules:  # Unlike ``-m``, a program does not find its package in the current folder.
            needs.add(infer(imports, call.folder if "-m" in call.words else Path(os.devnull), roots, words))
        for file in files:
            declared, python, found = script.needs_of(file, [*roots, call.folder], words)
            stated, requires_python = [*stated, *declared], requires_python or python
            needs.add(found)
        scripts += files
        visible = len(list(filter(None, call.variables.get("CUDA_VISIBLE_DEVICES", "").split(","))))
        cards = max(cards, visible)
        if modules and modules[0].partition(".")[0] in _LAUNCHERS:
            given = _launcher_flags(call)
            ranks = max(ranks, launchers.processes(given, config) or max(visible, 1 + ("multi_gpu" in given)))
    if max(ranks, cards) > _MOST_CARDS:
        raise InputError(f"The command asks for {max(ranks, cards)} cards, and the limit is {_MOST_CARDS}.")
    home = scripts[0].parent if scripts else folder
    workload = script.workload_of(name or _name(line), home, args, list(dict.fromkeys(stated)), needs, [])
    return replace(
        workload,
        command=line,
        is_suite=any("pytest" in _modules(call) for call in calls if call.program not in _NOT_RUNNING),
        command_scripts=[os.path.relpath(file, home) for file in dict.fromkeys(scripts)],
        data_folders=list(dict.fromkeys([str(folder), str(home)])),
        processes=ranks,
        devices=cards,
        requires_python=requires_python,
    )


def _name(line: str) -> str:
    """Secrets go before it is cut short, since half of one would not be recognised later."""
    text = " ".join(scrub(line).replace("\\\n", " ").split())
    if len(text) <= _LONGEST_NAME:
        return text
    return f"{text[: _LONGEST_NAME - 10].rpartition(' ')[0]} … {cache.digest(text)[:6]}".lstrip()


def _check_syntax(line: str) -> None:
    if not line or "\0" in line:
        raise InputError("The command holds a NUL character." if line else "The command is empty.")
    if len(os.fsencode(line)) > _LONGEST_LINE:
        raise InputError(f"The command is longer than {_LONGEST_LINE:,} bytes.", "Put it in a shell script.")
    try:
        run_tool([shutil.which("bash") or "/bin/sh", "-n", "-c", line], timeout=60)
    except ToolError as error:
        raise InputError(f"The shell cannot read the command: {error.output.strip()}") from None


def _check_measurable(call: Call) -> None:
    words = call.words
    if _PYTHON.fullmatch(call.program):
        options = list(itertools.takewhile(lambda word: word.startswith("-"), words[1:]))
        deaf = next((word for word in options if re.fullmatch(r"-[bBdOqsuv]*[IES][A-Za-z]*", word)), None)
        if deaf and "-c" not in options:
            raise InputError(f"`{call.program} {deaf}` cannot be measured: it ignores PYTHONPATH.", f"Drop {deaf}.")
    installers = [re.fullmatch(r"pip3?|conda|mamba", os.path.basename(word)) for word in words[:3]]
    if call.program not in _NOT_RUNNING and any(installers) and "install" in words[1:4]:
        message = f"`{' '.join(words[: words.index('install') + 1])}` would change the environment under test."
        raise InputError(message, "Take it out of the command, and give the packages with --with or -r.")


def _modules(call: Call) -> list[str]:
    """The program's own, and then those after ``-m``."""
    own = [_PROGRAMS[call.program]] if call.program in _PROGRAMS else []
    if own == ["pytest"] or not (own or _PYTHON.fullmatch(call.program)):
        return own
    for word, following in itertools.pairwise(call.words[1:]):
        if word.endswith(".py") or own[-1:] == ["pytest"]:
            break
        if word in ("-m", "--module") and all(part.isidentifier() for part in following.split(".")):
            own.append(following)
    return own


def _python_files(call: Call) -> Iterator[Path]:
    paths = [call.path(word.partition("::")[0]) for word in call.words if word and not word.startswith("-")]
    files = [Path(path) for path in paths if path.endswith(".py") and os.path.isfile(path)]
    yield from files
    if _PYTHON.fullmatch(call.program) and "-c" in call.words[:-1] and not files:
        with suppress(SyntaxError, ValueError):
            parse(code := call.words[call.words.index("-c") + 1])
            yield script.cached_copy(code, "command")
    if "pytest" in _modules(call):
        folders = [Path(path) for path in paths[1:] if os.path.isdir(path)] or [call.folder] * (not files)
        found = list(itertools.islice(itertools.chain(*map(_test_files, folders)), _MOST_TEST_FILES))
        above = {parent for file in (*files, *found) for parent in file.parents if parent.is_relative_to(call.folder)}
        yield from (*found, *(each / "conftest.py" for each in sorted(above) if (each / "conftest.py").is_file()))


def _test_files(top: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(name for name in inner if name[0] != "." and not Path(folder, name, "pyvenv.cfg").exists())
        yield from (Path(folder, name) for name in sorted(names) if _TEST_FILE.fullmatch(name))


def _launcher_flags(call: Call) -> dict[str, str]:
    return launchers.flags(list(itertools.takewhile(lambda word: not word.endswith(".py"), call.words)))


def _launcher_config(call: Call, modules: list[str]) -> dict[str, str]:
    if not modules or modules[0].partition(".")[0] not in ("accelerate", "trl"):
        return {}
    given = _launcher_flags(call)
    named = given.get("config_file") or given.get("accelerate_config")
    if named and not os.path.isfile(call.path(named)):  # One of trl's own, such as ``zero2``.
        return {"distributed_type": "DEEPSPEED"} if named.startswith("zero") else {}
    return launchers.settings_in(call.path(named) if named else launchers.default_config(call.variables))


def _words(call: Call, config: dict[str, str]) -> set[str]:
    """What the arguments, and the configuration files that they name, say."""
    named = [call.path(word.rpartition("=")[2]) for word in call.words if word.endswith(_CONFIGS)]
    sources = [launchers.flags(call.words), config, *map(launchers.settings_in, named)]
    return {word for source in sources for word in words_of_settings(source)}
