"""Line-based forms, alone or mixed: requirements, ``pip list``, conda's lists and YAML, Markdown tables, prose."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from ..support.errors import InputError
from ..support.text import read_text
from ..versions.packages import WELL_KNOWN
from . import conda, prose
from .stated import Gatherer, real_name

_LONGEST_LINE = 20_000
_NAME = r"[A-Za-z_][\w.-]*"
_ROW = re.compile(rf"({_NAME})[\s,;|]+[vV]?(\d[\w.+!-]*)((?:[\s,;|]+\S+)*?)[\s,;|]*")
_HEADER = re.compile(r"#?\s*(package|name|library|module|dependency|component)s?\W+(\w+\W+)?version\b.*", re.IGNORECASE)
_CONDA_SPEC = re.compile(rf"(?:\S+::)?({_NAME})(?:\s*(==|=|\s)\s*(\d[\w.+*]*|\*)(?:[= ](\S+))?|\s*([<>!~].+))?")
_CONDA_COLUMNS = re.compile(
    r"\s+(\w*(?:py|h[0-9a-f]{7}|cuda|_\d)[\w.]*|\d+|main)(?:\s+([\w<][\w./:>-]*))?", re.IGNORECASE
)
_SYSTEM = re.compile(
    r"cuda|cudnn|nccl|rocm|driver|nvidia|gpu|os|ubuntu|debian|centos|windows|macos|linux|gcc|kernel|ram"
)
_TITLE = re.compile(
    r"(environment|env|requirement|package|version|dependencie|librarie|output|text|bash|setup|freeze|info)s?|.*\.txt"
    r"|good|bad|old|new|before|after|working|broken"
)


def read(text: str, into: Gatherer) -> None:
    _Reader(into, into.path, ()).read(text)


class _Reader:
    def __init__(self, into: Gatherer, path: Path, including: tuple[Path, ...]) -> None:
        self.into, self.path, self.including = into, path, including
        self.header = ""  # of the table being read
        self.started = False  # A package has been named.
        self.bare: list[Requirement] = []
        self.rows: list[tuple[str, str, str]] = []  # of unfamiliar packages: place, name, version
        self.unread: list[str] = []
        self.editable: dict[str, tuple[str, str]] = {}  # by name: the place of pip's comment, and the version

    def read(self, text: str) -> None:
        into = self.into
        text, entries = conda.split_environment(text, str(self.path))
        for number, line, for_pip in [
            *entries,
            *((number, line.strip(), True) for number, line in _logical_lines(text)),
        ]:
            into.where = f"{self.path}, line {number}"
            if len(line) > _LONGEST_LINE:
                raise InputError(f"{into.where} is longer than the limit of {_LONGEST_LINE} characters")
            if for_pip:
                self._line(line)
            else:
                self._conda_spec(line, wishes=True)

        for name, (into.where, version) in self.editable.items():
            into.local(name, f"{version} (editable)")
        # Alone, a word is a package only in a requirements file, and a word and a number only in a table.
        if self.header or len(self.rows) >= 5:
            for into.where, name, version in self.rows:
                into.version(name, version)
                into.described = True
        else:
            self.unread += [f"{name} {version}" for _, name, version in self.rows]
        handwritten = into.has_unpinned or re.search(r"req|\.in$", self.path.name.lower())
        for requirement in self.bare:
            if into.described or not handwritten or len(self.unread) > len(self.bare) + 2:
                self.unread.append(requirement.name)
            else:
                into.requirement(requirement)
        for line in self.unread:
            if not into.described or "==" in line:
                into.skip("These lines were not understood", repr(line))

    def _line(self, raw: str) -> None:
        if _HEADER.fullmatch(_plain(raw)):
            self.rows = self.rows if self.header else []  # Rows above the first package, with no header, were titles.
            self.header = raw.lower()
            return
        if editable := re.match(rf"# Editable .*\(({_NAME})==(\S+)\)", raw):
            self.editable[editable[1]] = (self.into.where, editable[2])
        raw = _uncommented(raw)
        place = re.fullmatch(r"""(?:-e|--editable)[\s=]*['"]?(.+?)['"]?|((?:[./~]|file:|[\w.-]+/)\S*|\S+\.whl)""", raw)
        if place and self.into.take_local(place[1] or place[2], self.path.parent):
            if place[1] and self.editable:
                self.editable.popitem()  # pip's comment was about this line.
            return
        line = _plain(raw)
        if not re.search(r"[A-Za-z]", line) or raw.startswith(("```", "~~~")) or self._option(raw):
            return
        if self._requirement(raw) or self._requirement(line) or self._location(line):
            self.started = True
        elif self._conda_row(line) or self._row(line) or prose.read(line, self.into):
            self.started = True
            self.into.described |= not re.match(r"(?i)python\W*3[\d.]+$", line) and "==" not in line
        else:
            self.unread.append(line)

    def _option(self, line: str) -> bool:
        line = re.sub(r"^-([rc])(?=\S+\.\w+$)(?!=)", r"-\1 ", line)  # pip takes -rbase.txt
        option = re.fullmatch(r"(-[a-zA-Z]|--[a-z][a-z-]+)(?:[\s=]+(.*))?", line)
        if not option:
            return False
        flag, value = option[1].lower(), (option[2] or "").strip("'\"")
        if flag in ("-r", "--requirement") and "://" not in value:
            included = self.path.parent / value
            if included.resolve() not in (*self.including, self.path.resolve()):
                _Reader(self.into, included, (*self.including, self.path.resolve())).read(read_text(included))
        elif flag in ("-c", "--constraint") and "://" not in value:
            included, limits = self.path.parent / value, Gatherer(self.path.parent / value)
            if included.resolve() not in (*self.including, self.path.resolve()):
                _Reader(limits, included, (*self.including, self.path.resolve())).read(read_text(included))
            self.into.constraints += limits.as_constraints()
        elif flag in ("-e", "--editable"):
            self._location(value if "://" in value else f"./{value.removeprefix('./')}")
        else:
            self.into.skip("These pip options are not applied", flag)  # A value may hold a password.
        return True

    def _requirement(self, line: str) -> bool:
        try:
            requirement = Requirement(re.sub(r"\s--(hash|config-settings|global-option)\b.*", "", line).rstrip(",;"))
        except InvalidRequirement:
            return False
        name = real_name(requirement.name)
        if requirement.url and not re.match(r"[\w+]+:|[./]", requirement.url):
            return False  # transformers@4.46.1
        if requirement.specifier or requirement.url or requirement.extras or name in WELL_KNOWN:
            if not _SYSTEM.fullmatch(name):
                self.into.requirement(requirement)
        elif re.search(r"[-v]\d+\.\d", line) or _TITLE.fullmatch(line.lower()) or not (self.started or line.islower()):
            return False  # transformers-4.46.1, or a title
        else:
            self.bare.append(requirement)
        return True

    def _location(self, line: str) -> bool:
        """A URL or a folder with no name in front."""
        if conda.FILE.fullmatch(line):
            return False
        if re.fullmatch(r"\.{1,2}([/\[]\S*)?", line):
            self.into.skip("Local packages are left out", line)
            return True
        if not re.fullmatch(r"git\+\S+|\w+://\S+\.whl(#\S*)?", line):
            return False
        egg = re.search(r"[#&]egg=([\w.-]+)", line) or re.search(r"/(\w+)-\d[^/]*\.whl", line)
        repository = re.search(r"/([\w-]+)(?:\.git)?/?(?:[@#][^@]*)?$", line)
        if egg:
            name = egg[1]
        elif repository and real_name(repository[1]) in WELL_KNOWN:
            name = repository[1]
        else:
            self.into.skip("A URL needs `NAME @` in front, so these are left out", re.sub(r"//[^/]*@", "//", line))
            return True
        url = re.sub(r"egg=[^&]*&?", "", line).rstrip("#&")
        return self._requirement(f"{name} @ {url}")

    def _conda_row(self, line: str) -> bool:
        row, spec = _ROW.fullmatch(line), _CONDA_SPEC.fullmatch(line)
        if file := conda.FILE.fullmatch(line):
            self.into.from_conda(*file.groups())
        elif row and (columns := _CONDA_COLUMNS.fullmatch(row[3])) and ("_" in columns[1] or "build" in self.header):
            self.into.from_conda(row[1], row[2], columns[1])
        elif spec and spec[4] and "=" in spec[2]:
            self._conda_spec(line, wishes=False)
        else:
            return False
        return True

    def _conda_spec(self, line: str, *, wishes: bool) -> None:
        """In a hand-written ``environment.yml``, ``pytorch=2.4`` and ``numpy<2`` are ranges."""
        spec = _CONDA_SPEC.fullmatch(line)
        if not spec or "|" in line:
            self.into.vague(re.split(r"[^\w.-]", line.rpartition("::")[2])[0], line, "which is no range that pip knows")
            return
        name, operator, version, build, bounds = spec.groups("")
        version, bounds = version.lstrip("*"), bounds.replace(" ", "")
        self.into.described = True
        series = f"=={version.rstrip('.*')}.*" if version else bounds
        is_one = (build and "*" not in build) or not wishes or operator == "==" or version.count(".") > 1
        if version and is_one and "*" not in version:
            self.into.from_conda(name, version, build)
        elif real_name(name) in {*WELL_KNOWN, "python"}:
            self._requirement(name + series)
        elif series:
            self.into.conda_only.append(name + series)

    def _row(self, line: str) -> bool:
        row = _ROW.fullmatch(line)
        if not row:
            return False
        name, rest = real_name(row[1]), row[3].strip(" \t,;|")
        newer = re.match(r"v?\d+\.\d\S*", rest)
        if rest and not (newer and re.search(r"[|\t]|  ", line)) and not re.match(r"/|[A-Za-z]:\\", rest):
            return False
        if newer and "latest" not in self.header:
            self.into.vague(name, f"{row[2]} and {newer[0]}", "which is more than one version")
        elif name in WELL_KNOWN or name == "python":
            self.into.version(name, row[2].rstrip("."))
        elif not _SYSTEM.fullmatch(name):
            if not self.header and prose.read(line, self.into):
                return True
            self.rows.append((self.into.where, name, row[2]))
        return True


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, with forms that spread one package over several lines brought onto one."""
    text = unicodedata.normalize("NFKC", re.sub(r"\x1b\[[\d;]*m|[\u200b-\u200f\u2060\xad]", "", text))
    text = re.sub("[\u2010\u2011\u2212]", "-", text).replace("│", "|").replace("┃", "|")
    text = re.sub(r"(?im)^Name: *(\S+)\s*?(\n+)Version: *(\S+)", r"\1==\3\2", text)
    text = re.sub(r"(?im)^Requirement already satisfied: ([\w.-]+).* \((\d[^ ()]*)\)$", r"\1==\2", text)
    text = re.sub(r"(?im)^(Collecting|Requires:|Required-by:| *Downloading| *Using cached) .*", "", text)
    lines = text.split("\n")
    for index, line in enumerate(lines):
        following = index + 1
        while line.rstrip().endswith("\\") and following < len(lines) and len(line) <= _LONGEST_LINE:
            addition = "" if lines[following].lstrip().startswith("--hash") else lines[following]
            line = f"{line.rstrip()[:-1]} {addition}" + ("\\" if not addition and "\\" in lines[following] else "")
            lines[following] = ""
            following += 1
        names = [_plain(cell) for cell in line.strip(" |").split("|")]
        if sum(real_name(name) in WELL_KNOWN for name in names) > 1:  # A table with a column for each package.
            for below in range(index + 1, len(lines)):
                if lines[below].strip() and "|" not in lines[below]:
                    break
                for name, cell in zip(names, lines[below].strip(" |").split("|"), strict=False):
                    yield below + 1, f"{name} {_plain(cell)}"
        elif line.strip():
            yield index + 1, line


def _uncommented(line: str) -> str:
    return re.sub(r"(^|\s)#.*", "", line).strip()


def _plain(line: str) -> str:
    """A line without the marks of Markdown, HTML, lists and quotations."""
    line = re.sub(r"</?(?:td|tr|th|li|ul|p|br|b|code|pre|details|summary) ?/?>", " ", line)
    line = re.sub(r"`|\*\*|(?<![\w.])\*|(?<=[a-zA-Z])\*|[“”‘’]", "", line.replace("\\_", "_"))
    line = re.sub(r"^(?:\[(?:pip3?|conda|[x ])\]|\d{1,3}[.)]\s|[^\w.#])+", "", line.strip(), flags=re.IGNORECASE)
    return re.sub(r'"(?=[,;|\t]|$)|(?<=[,;|\t])"', "", line).strip(" \t|")
