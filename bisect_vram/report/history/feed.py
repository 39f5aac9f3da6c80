"""A history as an Atom feed: an entry when a finding is first seen, and another when it is fixed."""

from __future__ import annotations

import uuid
from datetime import datetime, timezone
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec.structs import replace

from ...results.history import Finding
from ..filenames import FEED, INDEX
from ..render.words import count, one_line, series, short
from . import telling
from .view import HistoryView

_MOST_ENTRIES = 200


def render(view: HistoryView) -> bytes:
    history = view.history
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    title = f"GPU memory findings of {series([short(name) for name in history.names], 3)}"
    _describe(feed, f"feed {history.names[:1]} {history.started}", title, history.updated, INDEX)
    SubElement(feed, "link", rel="self", href=FEED)
    SubElement(SubElement(feed, "author"), "name").text = "bisect-vram"
    entries = sorted(_entries(view), key=lambda entry: _time(entry[1]), reverse=True)
    for key, date, findings in entries[:_MOST_ENTRIES]:
        first, entry = findings[0], SubElement(feed, "entry")
        title = f"{telling.title(first)}, on {first.device} ({telling.sureness(first)})"
        title += f", and in {count(len(findings) - 1, 'more scenario')}" * (len(findings) > 1)
        _describe(entry, key, title, date, f"{INDEX}#{first.id}")
        said = [first.cause or "", *first.warnings, *(f"{telling.title(found)}." for found in findings[1:])]
        SubElement(entry, "summary", type="text").text = one_line(" ".join(said)) or one_line(title)
    indent(feed)
    return bytes(tostring(feed, "utf-8", xml_declaration=True)) + b"\n"


def _entries(view: HistoryView) -> list[tuple[str, str, list[Finding]]]:
    """One release can move a hundred scenarios, so the findings of single runs share an entry for each release."""
    grouped: dict[str, list[Finding]] = {}
    for found in view.history.findings:
        key = found.id if found.bisected else f"{found.package} {found.introduced} {found.direction} {found.device}"
        if found.state == "fixed":
            grouped.setdefault(f"{key} fixed", []).append(found)
        if found.bisected or found.state != "fixed" or found.first_seen < found.fix_seen:
            grouped.setdefault(key, []).append(replace(found, state="standing"))
    return [
        (key, min(found.fix_seen if found.state == "fixed" else found.first_seen for found in findings), findings)
        for key, findings in grouped.items()
    ]


def _describe(parent: Element, key: str, title: str, date: str, link: str) -> None:
    SubElement(parent, "id").text = uuid.uuid5(uuid.NAMESPACE_URL, f"bisect-vram {key}").urn
    SubElement(parent, "title", type="text").text = one_line(title, 400)
    SubElement(parent, "updated").text = _time(date).isoformat()
    SubElement(parent, "link", rel="alternate", href=one_line(link))


def _time(date: str) -> datetime:
    try:
        time = datetime.fromisoformat(date.replace("Z", "+00:00"))
    except ValueError:  # A result need not say when it was made.
        time = datetime(1970, 1, 1)
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)
