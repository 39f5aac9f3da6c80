"""What to run: a canonical repro, a repro folder, or a user's own script."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..results.result import Note
from ..support import shipped
from ..support.errors import InputError
from ..support.text import suggest
from . import repro_file, scenarios
from .workload import COMMAND, Workload

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def load(
    reference: str, args: Sequence[str] = (), *, real_weights: Mapping[str, str] | None = None, cwd: Path | None = None
) -> Workload:
    """``reference`` is a canonical name or a repro folder, either with ``:VARIANT``, or else ``survey:NAME``, a script,
    a shell script, a pytest file or id, or ``--command LINE``, which starts in ``cwd``.

    ``real_weights`` maps a fixture's name, or ``""`` for the main model, to a path or a Hub name.
    """
    if reference.startswith(COMMAND):
        from .command import load_command

        workload = load_command(reference.removeprefix(COMMAND), args, cwd or Path.cwd())
    elif scenarios.is_named_by(reference):
        workload = scenarios.load(reference, args)
    elif (found := _find(reference)) is None:
        if re.fullmatch(r"\w[\w-]*(:[\w.-]*)?", reference) and not os.path.exists(reference):
            name = reference.partition(":")[0]
            hint = suggest(name, _canonical(), "built-in repros")
            raise InputError(f"{name!r} is not a built-in repro, a repro folder or a script", hint)
        from .command import line_for, load_command
        from .script import load_script

        if line := line_for(reference):
            path, colons, test = reference.partition("::")
            workload = load_command(line, args, Path.cwd(), os.path.basename(os.path.abspath(path)) + colons + test)
        else:
            workload = load_script(reference, list(args))
        if (line or reference.endswith(".ipynb")) and os.path.isfile(file := os.path.expanduser(reference)):
            workload = replace(workload, defined_in=os.path.realpath(file))
    else:
        folder, variant = found
        variants = repro_file.read(folder)
        if variant not in variants:
            hint = suggest(variant, filter(None, variants), "variants")
            raise InputError(f"{folder.name} has no variant {variant!r}", hint)
        workload = replace(variants[variant], user_args=list(args))
        if not workload.shipped:
            workload = replace(workload, defined_in=str(folder / repro_file.FILE_NAME))
    for name, source in (real_weights or {}).items():
        if name != "hub":
            workload = _with_real(workload, name, source)
    return workload


def catalog() -> list[Workload]:
    """The canonical repros, each followed by its variants."""
    return [workload for folder in _canonical().values() for workload in repro_file.read(folder).values()]


def _canonical() -> dict[str, Path]:
    return {
        file.parent.name: file.parent for file in sorted(shipped.folder("repros").glob(f"*/{repro_file.FILE_NAME}"))
    }


def _find(reference: str) -> tuple[Path, str] | None:
    """A repro's folder and variant. A canonical name wins over a folder of that name, which ``./NAME`` reaches."""
    canonical = _canonical()
    head, _, tail = reference.rpartition(":")
    for name, variant in ((reference, ""), (head, tail)):
        if name in canonical:
            return canonical[name], variant
        path = Path(os.path.abspath(os.path.expanduser(name)))
        folder = path.parent if path.name == repro_file.FILE_NAME else path
        if name and os.path.isfile(folder / repro_file.FILE_NAME):
            return folder, variant
        if name and os.path.isdir(folder):
            from .command import holds_tests

            if name == reference and holds_tests(str(folder)):
                return None
            raise InputError(f"{folder} holds no {repro_file.FILE_NAME}", "Add one, or name the script to run.")
    return None


def _with_real(workload: Workload, name: str, source: str) -> Workload:
    if not workload.fixtures:
        raise InputError(f"--real-weights: {workload.name} has no fixture to replace")
    name = name or ("model" if "model" in workload.fixtures else next(iter(workload.fixtures)))
    if name not in workload.fixtures:
        hint = suggest(name, workload.fixtures, "fixtures")
        raise InputError(f"--real-weights: {workload.name} has no fixture {name!r}", hint)
    if os.path.exists(os.path.expanduser(source)):
        source = os.path.abspath(os.path.expanduser(source))
    elif not _HUB_NAME.fullmatch(source):
        raise InputError(f"--real-weights: {source!r} is neither an existing path nor a Hub name such as OWNER/MODEL")
    fixtures = workload.fixtures | {name: replace(workload.fixtures[name], real=source)}
    note = Note("real-weights", f"The {name} fixture was replaced by {source}.")
    return replace(workload, fixtures=fixtures, notes=[*workload.notes, note])
