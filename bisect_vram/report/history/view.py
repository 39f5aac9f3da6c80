"""A history, indexed for its page."""

from __future__ import annotations

from ...results.history import Finding, History, Line
from ...results.result import ReproInfo
from ...support import cache
from ..render.document import Tags
from ..render.words import count, one_line, series, with_article
from . import tags, telling
from .night import NIGHT

#: A scenario and a device.
Subject = tuple[str, str]


class HistoryView:
    def __init__(self, history: History) -> None:
        self.history, self.places = history, history.places()
        rises = [found for found in history.findings if found.direction == "rise"]
        self.standing = [found for found in rises if found.state != "fixed"]
        self.fixed = [found for found in rises if found.state == "fixed"]
        self.falls = [found for found in history.findings if found.direction == "fall"]
        self.lines: dict[Subject, list[Line]] = {}
        for line in history.lines:
            self.lines.setdefault((line.scenario, line.device), []).append(line)
        self.findings: dict[Subject, list[Finding]] = {}
        for found in history.findings:
            for scenario in (found.scenario, *found.also_in):
                self.findings.setdefault((scenario, found.device), []).append(found)
        self.devices = list(dict.fromkeys(device for _, device in (*self.lines, *self.findings)))
        #: The latest script of each scenario.
        self.scripts: dict[str, ReproInfo] = {script.name: script for script in history.scripts.values()}
        sources = {name: "" for name, _ in (*self.lines, *self.findings)}
        self._tags = tags.of_scripts(sources | {name: script.source or "" for name, script in self.scripts.items()})

    def tags(self, scenarios: list[str], packages: list[str]) -> Tags:
        own = {kind: {word for name in scenarios for word in self._tags[name][kind]} for kind in ("model", "method")}
        return {kind: sorted(words) for kind, words in (own | {"package": set(packages) - {NIGHT}}).items()}

    def tags_of(self, found: Finding) -> Tags:
        return self.tags([found.scenario, *found.also_in], [found.package])

    def anchor(self, subject: Subject) -> str:
        return f"s-{cache.digest(*subject)[:10]}"

    def on(self, device: str) -> str:
        """Names the device where the page has several."""
        return f", on {device}" if len(self.devices) > 1 else ""

    def sentence(self) -> str:
        if self.standing:
            first, number = self.standing[0], len(self.standing)
            told = f"{count(number, 'rise')} {'stands' if number == 1 else 'stand'}"
            told += f" ({tally(self.standing)}), the largest" * (number > 1)
            told += f": {telling.title(first)[2:]}{self.on(first.device)} ({telling.sureness(first)})"
        elif any(len(reach.versions) > 1 for reach in self.history.reach):
            told = "no rise is known to stand in the versions that were measured"
        else:
            told = "no two versions have been compared yet"
        rest = [f"{count(len(self.fixed), 'rise')} {'was' if len(self.fixed) == 1 else 'were'} fixed"] * bool(
            self.fixed
        )
        rest += [f"{count(len(self.falls), 'fall')} {'was' if len(self.falls) == 1 else 'were'} seen"] * bool(
            self.falls
        )
        devices = series([with_article(device) for device in self.devices], 4) or "the devices asked for"
        return one_line(f"On {devices}, {'; '.join(filter(None, [told, series(rest)]))}.")


def tally(findings: list[Finding]) -> str:
    """``1 proved and 6 confirmed``."""
    words = [found.certainty for found in findings]
    if len(set(words)) == 1:
        return "each " * (len(words) > 1) + words[0]
    return series([f"{words.count(word):,} {word}" for word in ("proved", "confirmed", "seen once") if word in words])
