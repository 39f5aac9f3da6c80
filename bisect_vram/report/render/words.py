"""Small pieces of English that every report shares."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from ...results import labels
from ...results.metrics import AT_END
from ...results.result import Change, Measurement, Moves
from ...support.sizes import format_size

STATUS = {
    "ok": "ok",
    "oom": "out of memory",
    "failed": "failed",
    "unresolved": "unresolved",
    "timeout": "timed out",
    "absent": "absent",
}
_MEANINGS = {
    "peak": "the most allocated at any time",
    "reserved": "the most that PyTorch's allocator reserved at any time",
    "residual": "still allocated after the script ends, once garbage is collected, not counting cuBLAS's workspace, "
    "which torch.cuda.memory_allocated() includes",
    "uncollected": "held only by reference cycles after the script ends",
    "growth": "left behind by each further run in one process",
    "per_step": "what each optimizer step adds, once memory has settled",
    AT_END: "allocated at the script's last line, while its names are still alive",
    "process": "the most that nvidia-smi would show, with the CUDA context",
}
_HEX = re.compile(r"(?<![0-9a-f/])[0-9a-f]+")  # A hash after a slash is part of an address, and stays whole.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without terminal escapes, control characters or overrides of the writing direction."""
    if "\r" in text:  # Of a progress bar, keep what was drawn last.
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _UNPRINTABLE.sub("\ufffd", _ESCAPE.sub("", text))


def one_line(text: str, longest: int = 2000) -> str:
    line = " ".join(printable(text[: 4 * longest].replace("\r", " ")).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def short(label: str) -> str:
    """A name that fits in a sentence, with any commit's hash within it shortened."""
    return one_line(_HEX.sub(lambda digits: labels.short(digits[0]), label[:400]), 80)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def series(items: Sequence[str], most: int = 6, last: str = "and") -> str:
    """``a, b and c``, or ``a, b and 7 more``."""
    shown = list(items) if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def moves(moved: Moves, most: int = 3) -> str:
    def move(name: str, old: str | None, new: str | None) -> str:
        if old is None or new is None:
            return f"{name} ({'removed' if new is None else f'added at {short(new)}'})"
        return f"{name} ({short(old)} → {short(new)})"

    return series([move(name, *versions) for name, versions in moved.items()], most)


def with_article(device: str) -> str:
    """``a virtual a100``, ``an NVIDIA H100``."""
    name = re.sub(r"^virtual sm_(\d+)(\d)$", r"virtual GPU of compute capability \1.\2", one_line(device, 80))
    return f"{'an' if re.match(r'[AEIOUaeiou]|[FHLMNRSX][A-Z0-9]', name) else 'a'} {name}"


def signed(difference: int) -> str:
    return ("+" if difference > 0 else "−" if difference else "") + format_size(abs(difference))


def step(change: Change) -> str:
    """``▲ +5.70 GiB``. A figure that was cut short by running out of memory is never subtracted."""
    if change.lower_bound:
        return "▲ out of memory" if change.direction == "regression" else "▼ fits"
    return f"{'▲' if change.direction == 'regression' else '▼'} {signed(change.after_bytes - change.before_bytes)}"


def figure(measurement: Measurement, metric: str) -> str:
    """One metric, marked where it is only a lower bound."""
    if metric not in measurement.metrics:
        return "–"
    return ("≥ " if is_bound(measurement) else "") + format_size(measurement.figures[metric])


def brief(metric: str) -> str:
    """For a title, where a test's whole id has no room."""
    return short(f"{metric.partition('@')[0]} of {metric.rpartition('::')[2]}" if "::" in metric else metric)


def meaning(metric: str) -> str:
    """What a metric measures, for a reader who has not seen the manual."""
    state, at, mark = metric.partition("@")
    if not at or metric == AT_END:
        return _MEANINGS.get(metric, "")
    if "::" in mark:
        return "the most that the test allocated" if state == "peak" else "what the test left allocated"
    if state == "peak":
        return "the most allocated " + ("in an optimizer step" if mark == "step" else "on the way to that moment")
    when = "after an optimizer step" if mark == "step" else "at that moment"
    return f"{'reserved but not allocated' if state == 'cached' else state} {when}"


def is_bound(measurement: Measurement) -> bool:
    return measurement.lower_bound or measurement.status == "oom"


def shell(command: Sequence[str]) -> str:
    """A line to paste into a shell. The ``~`` that stands for a home folder is left for the shell to expand."""
    return " ".join("~/" + shlex.quote(word[2:]) if word.startswith("~/") else shlex.quote(word) for word in command)
