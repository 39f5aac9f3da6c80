"""What a commit's files ask for, gathered one file after another. Where two name a version, the later wins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement

from ...envfiles.mentions import Mention
from ..request import exact_version, name_of


class Wishes:
    def __init__(self) -> None:
        self.says: dict[str, set[str]] = defaultdict(set)  # by package: each requirement on it
        self.install: list[str] = []
        self.constraints: list[str] = []
        self.locked: dict[str, str] = {}  # versions and URLs
        self.on_hand: dict[str, str] = {}  # local projects and wheels, installed only if something asks for them
        self.optional: dict[str, list[Mention]] = defaultdict(list)  # see ``Side``

    def say(self, lines: Iterable[str]) -> None:
        for line in applying(lines):
            self.says[name_of(line)].add(str(line))

    def hold(self, lines: Iterable[str]) -> None:
        """These hold wherever their package is installed."""
        for line in applying(lines):
            self.says[name_of(line)].add(str(line))
            if version := line.url or exact_version(line):
                self.locked[name_of(line)] = version
            elif line.specifier:
                self.constraints.append(f"{line.name}{line.specifier}")

    def offer(self, file: str, mentions: Iterable[Mention]) -> None:
        """These hold only if the change moves them."""
        for each in mentions:
            self.optional[f"{file}: {each.place}: {each.name}"].append(each)

    def offer_lines(self, file: str, place: str, lines: Iterable[str]) -> None:
        self.offer(file, (Mention(place, name_of(line), str(line)) for line in applying(lines)))


def applying(lines: Iterable[object]) -> Iterator[Requirement]:
    """Those that are requirements, and are meant for this platform."""
    for text in lines:
        try:
            line = Requirement(text) if isinstance(text, str) else None
        except InvalidRequirement:
            continue
        if line and (not line.marker or "python" in str(line.marker) or line.marker.evaluate({"extra": ""})):
            yield line


def with_extras(line: Requirement) -> str:
    return line.name + (f"[{','.join(sorted(line.extras))}]" if line.extras else "")


def pin(name: str, version: str) -> str:
    return f"{name} @ {version}" if "://" in version else f"{name}=={version}"
