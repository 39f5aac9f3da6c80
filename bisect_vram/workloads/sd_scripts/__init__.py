"""A training run of kohya's sd-scripts, given as its TOML file, as a program with flags, or in a command line."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...envfiles import read_environment
from ...results.options import Options
from ...results.result import Note
from ...support import cache
from ...support.errors import InputError
from ...support.text import read_text
from ...support.toml import TomlTable
from .. import launchers, shell
from ..repro_file import FILE_NAME
from ..workload import COMMAND, Upstream, Workload
from . import settings as reading
from .changes import Changes
from .settings import MODEL, PROGRAM, file_name

#: What stands round the program in people's scripts, and makes none of its inputs. A digit is the end of ``2>&1``.
_HARMLESS = re.compile(r"cd|set|echo|tee|mkdir|source|\.|conda|bash|sh|.+\.sh|\d")
_IMPORTED = ["library", "networks", "configs", "train_network.py", "train_textual_inversion.py"]


def load(reference: str, args: Sequence[str], options: Options, cwd: Path) -> Workload | None:
    """None if the repro is something else."""
    is_command = reference.startswith(COMMAND)
    if reference.lower().endswith(".toml") and not is_command:
        return None if file_name(reference) == FILE_NAME else _from_file(reference, args, options, cwd)
    line = reference.removeprefix(COMMAND).strip() if is_command else shlex.join([reference])
    calls = shell.calls(" ".join([line, *map(shlex.quote, args)]).replace("\r\n", "\n"), cwd)
    found = [(call, at) for call in calls for at, word in enumerate(call.words) if PROGRAM.fullmatch(file_name(word))]
    if len(found) != 1:
        return None
    [(call, at)] = found
    script, program = Path(call.path(call.words[at])), file_name(call.words[at])
    in_checkout = all(os.path.isfile(script.parent / name) for name in ("library/train_util.py", "requirements.txt"))
    if os.path.exists(script) and not in_checkout:  # Other projects use these names too.
        return None
    words = list(itertools.takewhile(lambda word: not re.match(r"\d?>", word), call.words[at + 1 :]))
    alone = all(each is call or _HARMLESS.fullmatch(each.program) for each in calls)
    try:
        settings = reading.read(words, call.folder)
    except InputError:
        if alone:
            raise
        return None  # An earlier command may write the file.
    if MODEL not in settings:
        return None
    if in_checkout and not (alone and any(text.startswith("sd-scripts") for text in options.with_)):
        workload = _in_checkout(script, reference, args, cwd)
    elif alone:
        workload = _launched(_upstream(program, words, call.folder), call, at)
    else:
        return None  # An earlier command may clone the repository.
    return Changes(program, settings, call.folder, options, workload).applied()


def _from_file(reference: str, args: Sequence[str], options: Options, cwd: Path) -> Workload:
    path = Path(os.path.abspath(os.path.expanduser(reference)))
    TomlTable.read(path)  # A mistake is named in the user's file, and not in a copy.
    words = ["--config_file", str(_readable(path)), *args]
    settings = reading.read(words, cwd) | {"config_file": str(path)}
    if MODEL not in settings:
        hint = f"A repro's file is named {FILE_NAME}. A dataset config goes with the training settings that name it."
        raise InputError(f"{reference} is not a training config of sd-scripts: it has no {MODEL}.", hint)
    found = reading.program_for(settings, cwd, options.models.get(str(settings[MODEL])))
    if found is None:
        program = "sdxl_train_network.py" if "network_module" in settings else "sdxl_train.py"
        hint = f"Name the program in the file's place, as in: {program} -- --config_file {shlex.quote(reference)}"
        raise InputError(f"{reference} does not show which of sd-scripts' programs, or which model, it is for.", hint)
    program, clue = found
    note = Note("program", f"{path.name} is run with sd-scripts' {program}, going by {clue}.")
    workload = replace(_upstream(program, words, cwd), name=path.name, notes=[note])
    return Changes(program, settings, cwd, options, workload).applied()


def _readable(path: Path) -> Path:
    """sd-scripts reads only plain UTF-8, from a name that ends in ``.toml``."""
    plain = read_text(path).encode()
    if path.suffix == ".toml" and plain == path.read_bytes():
        return path
    cache.write_atomically(copy := cache.area("sources") / f"config-{cache.digest(plain)}.toml", plain)
    return copy


def _upstream(program: str, words: Sequence[str], folder: Path) -> Workload:
    return Workload(
        name=program,
        folder=str(folder),
        script=program,
        upstream=Upstream(package="sd-scripts", paths=list(dict.fromkeys([program, *_IMPORTED]))),
        user_args=list(words),
        data_folders=[str(folder)],
    )


def _launched(workload: Workload, call: shell.Call, at: int) -> Workload:
    """With the variables and the launcher of a call, whose word at ``at`` is the program."""
    before = call.words[:at]
    given = before[before.index("launch") + 1 :] if "launch" in before else []
    config = launchers.config_named(given)
    return replace(
        workload,
        env={name: value for name, value in call.variables.items() if not name.isdecimal()},
        launcher="accelerate" if "launch" in before else "python",
        launcher_args=given,
        processes=launchers.processes(launchers.flags(before), config) or 1 + ("--multi_gpu" in given),
    )


def _in_checkout(script: Path, reference: str, args: Sequence[str], cwd: Path) -> Workload:
    """Its imports name every optional package, and no version, so its requirements.txt is taken instead."""
    from .. import load as load_as_it_is

    listed = read_environment(script.with_name("requirements.txt"))
    stated = [*listed.requirements, *(f"{name}=={version}" for name, version in listed.packages.items())]
    return replace(load_as_it_is(reference, args, cwd=cwd), requirements=stated, guessed=[], unmet=[], notes=[])
