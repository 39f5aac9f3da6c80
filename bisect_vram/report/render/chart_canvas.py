"""A matplotlib figure measured in CSS pixels, and the SVG that it becomes inside a page."""

from __future__ import annotations

import io
import re
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ...support.sizes import GIB, KIB, MIB

WIDE, NARROW = 912, 360
#: Stand-ins for the page's CSS variables, so that one drawing serves both the light and the dark theme.
INK, QUIET, RULE, PLAIN, BAD, GOOD, PAGE = (f"#01020{number}" for number in range(1, 8))
_VARIABLES = {INK: "ink", QUIET: "quiet", RULE: "rule", PLAIN: "plain", BAD: "bad", GOOD: "good", PAGE: "page"}
CHARACTER = 7.2  # the width of one, near enough
LINE = 17
STYLE: dict[Any, Any] = {
    "font.size": 12,
    "svg.fonttype": "none",
    "svg.hashsalt": "bisect-vram",
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": QUIET,
    "axes.labelcolor": QUIET,
    "axes.axisbelow": True,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": RULE,
    "xtick.color": QUIET,
    "xtick.labelcolor": INK,
    "ytick.color": QUIET,
    "ytick.major.size": 0,
}


class Canvas:
    """A title that names the device, over one set of axes. The margins are fixed: laying them out is slow."""

    def __init__(self, width: int, title: str, device: str, *, height: int, top: int, bottom: int, left: int) -> None:
        lines, room = [f"{title}, on {device}"], int(width / (CHARACTER + 1))
        if len(lines[0]) > room:
            lines = [*textwrap.wrap(f"{title},", room), *textwrap.wrap(f"on {device}", room)]
        top += LINE * len(lines)
        total = top + height + bottom
        self.width, self.inner = width, width - left - 10
        self.figure = Figure(figsize=(width / 72, total / 72), dpi=72)
        for number, line in enumerate(lines):
            self.figure.text(0, 1 - (13 + LINE * number) / total, line, size=13.5, weight="bold")
        self.axes: Axes = self.figure.add_axes((left / width, bottom / total, self.inner / width, height / total))

    def value_axis(self, low: float, high: float, counts: bool = False) -> None:
        """Round ticks in the unit that suits, whatever the range."""
        unit, name = next((u for u in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")) if high >= 1.5 * u[0]), (1, "B"))
        if counts:
            unit, name = 1, ""
        ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=unit == 1).tick_values(low / unit, high / unit)
        self.axes.set_yticks([tick * unit for tick in ticks])
        self.axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y / unit:.6g} {name}".strip() if y else "0"))
        self.axes.set_ylim(low, high)
        self.axes.grid(axis="y")

    def say(self, text: str, x: float, y: float, *, up: float = 0, right: float = 0, **style: Any) -> None:
        """Text at a distance in pixels from a place in the data."""
        style = {"ha": "center", "annotation_clip": False, **style}
        self.axes.annotate(text, (x, y), (right, up), textcoords="offset points", **style)

    def svg(self) -> str:
        buffer = io.StringIO()
        self.figure.savefig(
            buffer, format="svg", transparent=True, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
        text = buffer.getvalue()
        box = re.search(r'viewBox="[^"]*"', text)
        assert box is not None
        body = text[text.index(">", box.end()) + 1 :]
        body = re.sub(r"<style.*?</style>|<!--.*?-->", "", body, flags=re.DOTALL)
        # Text is escaped by now, so whatever stands between angle brackets is matplotlib's own.
        body = re.sub(r"\s*\n\s*(?=<)", "", re.sub(r"<[^>]*>", self._tag, body))
        return f'<svg class="{"wide" if self.width == WIDE else "narrow"}" {box[0]}>{body}'

    def _tag(self, match: re.Match[str]) -> str:
        tag = re.sub(r'^<g id="[^"]*"', "<g", match[0])
        tag = re.sub(r'( id="|href="#|url\(#)', rf"\1chart-id-{self.width}", tag)
        tag = re.sub(r"#01020\d", lambda colour: f"var(--{_VARIABLES[colour[0]]})", tag)
        tag = re.sub(r" ?font-family: [^;\"]*;?", "", tag)
        return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag.split()))
