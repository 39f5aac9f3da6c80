"""One recorded run, with the source files that it ran."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from packaging.utils import canonicalize_name

from ..results.cause import Link
from .outline import MODULE, Outline
from .record import Frame, Record, RecordedLink, Returned

_LARGEST_SOURCE = 4 << 20
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_STANDARD = re.compile(r".*/lib(?:64)?/python3\.\d+t?/")


class Function(NamedTuple):
    """A function, by a path that is the same in every environment."""

    file: str
    function: str


class Side:
    """``folders`` are where the script may be: the tree of an upstream script, then the repro's own folder."""

    def __init__(self, label: str, record: Record, site_packages: Sequence[Path], folders: Sequence[Path]) -> None:
        self.label, self.record = label, record
        self._site_packages, self._folders = list(site_packages), list(folders)
        self.returned: list[Returned] = []  # filled where torch itself is what changed
        self.per_step = 0  # as the probe measured it in this run
        self._recorded: dict[str, str] = {}
        self._relative: dict[str, str] = {}
        self._outlines: dict[str, Outline | None] = {}
        ran = [file for file in (*(frame[0] for frame in record.frames), *record.imported) if file.endswith(".py")]
        #: The Python files that it imported or ran.
        self.files = list(dict.fromkeys(self.relative(file) for file in ran if not self.is_standard(file)))
        #: Those that no package installed: the script and what lies beside it.
        self.loose = {file for file in self.files if not _INSTALLED.match(self._recorded[file])}

    def relative(self, file: str) -> str:
        if file not in self._relative:
            if match := _INSTALLED.match(file) or _STANDARD.match(file):
                name = file[match.end() :]
            else:
                bases = [*map(str, self._folders), *sorted(self.record.import_paths, key=len, reverse=True)]
                base = next((base for base in bases if file.startswith(base + "/")), None)
                # The run may have been on another machine, where only the ends of the folders' paths are the same.
                ends = (file.partition(f"/{folder.parent.name}/{folder.name}/")[2] for folder in self._folders)
                name = file[len(base) + 1 :] if base else next(filter(None, ends), PurePosixPath(file).name)
            self._relative[file], self._recorded[name] = name, file
        return self._relative[file]

    def is_standard(self, file: str) -> bool:
        return file.startswith("<") or bool(_STANDARD.match(file) and not _INSTALLED.match(file))

    def source(self, name: str) -> bytes | None:
        paths = [Path(self._recorded[name])] if name in self._recorded else []
        for path in paths + [folder / name for folder in self._folders + self._site_packages]:
            with suppress(OSError):
                if path.suffix == ".py" and path.is_file() and path.stat().st_size <= _LARGEST_SOURCE:
                    return path.read_bytes()
        return None

    def outline(self, name: str) -> Outline | None:
        if name not in self._outlines:
            data = self.source(name)
            self._outlines[name] = None if data is None else Outline(data.decode("utf-8-sig", errors="replace"))
        return self._outlines[name]

    def has(self, place: Function) -> bool:
        outline = self.outline(place.file)
        return outline is not None and place.function in outline.scopes

    def text(self, frame: Frame) -> str:
        outline = self.outline(self.relative(frame[0]))
        return outline.line(frame[1]).strip() if outline else ""

    def place(self, frame: Frame) -> Function:
        """Comprehensions and lambdas count as the function that they are in."""
        file, line, function = frame
        outline = self.outline(self.relative(file))
        name = outline.scope_at(line).name if outline else MODULE
        return Function(self.relative(file), function if name == MODULE and not function.startswith("<") else name)

    def passes_on(self, frame: Frame) -> bool:
        """Whether a frame only hands its arguments to the function that it wraps."""
        if not re.search(r"\*args|\*\*kw", self.text(frame)):
            return False
        outline = self.outline(self.relative(frame[0]))
        return outline is not None and outline.scope_at(frame[1]).passes_on

    def link(self, frame: Frame) -> Link:
        place = self.place(frame)
        return Link(name=place.function, file=place.file, line=frame[1])

    def locate(self, step: RecordedLink, name: str | None = None) -> Link:
        """A link of a chain, at the line that makes the reference where that can be found."""
        name = name or step.name
        if step.file and step.form == "variable":
            file = self.relative(step.file)
            outline, line = self.outline(file), step.line
            if outline and line:
                line = outline.assignment(outline.scope_at(line).name, step.attribute, inner=False, before=line) or line
            return Link(name=name, file=file, line=line)
        outlines = [(self.relative(file), self.outline(self.relative(file)), scope) for file, scope in step.scopes]
        for wanted in filter(None, (step.key if step.form == "class" else "", step.attribute)):
            for file, outline, scope in outlines:
                if outline and (line := outline.assignment(scope or MODULE, wanted, inner=bool(scope))):
                    return Link(name=name, file=file, line=line)
        for file, outline, scope in outlines[:1]:
            return Link(
                name=name, file=file, line=outline.scopes[scope].start if outline and scope in outline.scopes else None
            )
        return Link(name=name, file=step.file and self.relative(step.file), line=step.line)

    def top_levels(self, packages: Collection[str]) -> set[str]:
        """The folders and modules that those distributions install."""
        wanted = set(map(canonicalize_name, packages))
        names = {name.replace("-", "_") for name in wanted}
        for folder in self._site_packages:
            for listing in folder.glob("*.dist-info/RECORD"):
                if canonicalize_name(listing.parent.name.partition("-")[0]) in wanted:
                    rows = csv.reader(listing.read_text(encoding="utf-8", errors="replace").splitlines())
                    names.update(top_level(row[0]) for row in rows if row and row[0].endswith(".py"))
        return names


def top_level(file: str) -> str:
    return file.partition("/")[0]
