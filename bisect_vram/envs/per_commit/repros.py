"""A repro that lies in the repository, as one commit has it."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path

from msgspec.structs import replace

from ... import workloads
from ...support import secrets
from ...versions.git import Repository, trees
from ...workloads.repro_file import FILE_NAME
from ...workloads.script import load_script
from ...workloads.workload import Workload

#: What a repro file says that belongs to the commit. Its metrics say what is judged, so they are the same for all.
_OF_THE_COMMIT = (
    *("command", "command_scripts", "args", "env", "fixtures", "launcher", "launcher_args", "processes", "devices"),
    *("stop_after_steps", "requirements", "guessed", "unmet", "requires_python"),
)


def repro_at(repository: Repository, tree: trees.Tree, newest: trees.Tree, given: Workload) -> Workload:
    """``given`` was loaded from the working tree. ``newest`` lends its repro to a commit that has none."""
    if given.checkout is None:
        return given
    top = Path(given.checkout.folder)
    lent = trees.under(newest, lacking) if (lacking := _lacking(given, top, tree)) else {}
    given = replace(given, checkout=replace(given.checkout, borrowed=lacking, borrowed_files=dict(lent)))
    tree = tree | lent

    def differs(file: Path) -> bool:
        entry = tree.get(os.path.relpath(file, top))
        return entry is not None and not trees.holds(file, entry.blob)

    def extracted(file: Path, *beside: str) -> Path:
        name = os.path.relpath(file, top)
        patterns = [posixpath.join(posixpath.dirname(name), pattern) for pattern in beside]
        copy = trees.extract(repository.store, trees.under(tree, [name, *patterns])) / name
        secrets.remember_files([copy], [])
        return copy

    source = Path(given.defined_in)
    if source.name == FILE_NAME:
        if not differs(source):
            return given
        return _with_repro_file(given, extracted(source, "*").parent)
    sources = [source] if source.suffix == ".ipynb" else given.scripts
    if given.sd_scripts or not any(map(differs, sources)):  # sd-scripts lists its requirements: none is inferred.
        return given
    # Its requirements are inferred from the modules beside it too, and a notebook may install a file of them.
    loaded = [load_script(str(extracted(file, "*.py", "requirements*") if differs(file) else file)) for file in sources]
    stated = [line for each in loaded for line in each.requirements if line not in each.guessed]
    guessed = sorted({name for each in (given, *loaded) for name in each.guessed})
    return replace(
        given,
        script=loaded[0].script if source.suffix == ".ipynb" else given.script,
        requirements=[*stated, *guessed],
        guessed=guessed,
        unmet=sorted({name for each in (given, *loaded) for name in each.unmet}),
        requires_python=next(filter(None, (each.requires_python for each in loaded)), None),
    )


def _lacking(workload: Workload, top: Path, tree: trees.Tree) -> list[str]:
    """The files that are the repro itself, and that the commit does not have."""

    def lacks(path: Path) -> bool:
        return top in path.parents and str(path.relative_to(top)) not in tree

    source = Path(workload.defined_in)
    if source.name == FILE_NAME and not lacks(source):
        return []
    if source.name == FILE_NAME and source.parent != top:
        files = [path for path in source.parent.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    else:
        # pytest finds conftest.py and a folder's tests by their presence, so those belong to the change.
        scripts = [path for path in workload.scripts if path.name != "conftest.py"]
        words = " ".join([workload.command or "", *workload.user_args])
        named = [path for path in scripts if path.name in words]
        files = [source, *workload.programs, *(scripts if all(map(lacks, scripts)) else named)]
    return sorted({str(path.relative_to(top)) for path in files if lacks(path)})


def _with_repro_file(given: Workload, folder: Path) -> Workload:
    variant = "".join(given.name.partition(":")[1:])
    on_disk, own = workloads.load(given.folder + variant), workloads.load(f"{folder}{variant}")
    # Where ``given`` differs from its file, a flag has set the value.
    taken = {name: getattr(own, name) for name in _OF_THE_COMMIT if getattr(given, name) == getattr(on_disk, name)}
    script = own.script and given.folder + own.script.removeprefix(str(folder))
    return replace(given, script=script, data_folders=[given.folder] * len(own.data_folders), **taken)
