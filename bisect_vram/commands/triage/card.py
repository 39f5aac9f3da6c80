"""The reporter's card, and the virtual card that comes nearest."""

from __future__ import annotations

import re
from typing import NamedTuple

from msgspec.structs import replace

from ...devices.physical.discovery import discover
from ...devices.virtual.cards import CARDS
from ...results.options import Options
from ...support.sizes import GIB, MIB

#: For each virtual card, the real ones of its generation or nearest to it, with the gigabytes on their boxes.
_ALIKE = {
    "t4": "T4=16 V100=16 P100=16 P40=24 1060=6 1070=8 1080=8 1080Ti=11 1650=4 1660=6 2060=6 2070=8 2080=8 2080Ti=11",
    "rtx3060": "3050=8 3060=12 3060Ti=8",
    "rtx3090": "3070=8 3080=10 3080Ti=12 3090=24 A40=48 A4000=16 A4500=20 A5000=24 A6000=48",
    "rtx4090": "4050=6 4060=8 4070=12 4070Ti=12 4080=16 4090=24",
    "rtx5090": "5060=8 5070=12 5070Ti=16 5080=16 5090=32",
    "a10": "A10=24 A10G=24",
    "l4": "L4=24",
    "l40s": "L20=48 L40=48 L40S=48 6000Ada=48",
    "a100": "A30=24 A100=80 A800=80",
    "h100": "H20=96 H100=80 H800=80 GH200=96",
    "h200": "H200=141",
    "b200": "B200=180",
}
_KNOWN = {
    name.lower(): (virtual, int(size))
    for virtual, cards in _ALIKE.items()
    for name, size in (card.split("=") for card in cards.split())
}
_NAME = re.compile(
    r"(?i)(?:(?<![^\W_])|(?<=\dx))(?<![/.=-])(?:(?:nvidia|geforce|tesla|quadro|[rg]tx)[ -]?){0,3}"
    r"(?P<model>[a-z]{1,2}\d{1,4}[gs]?|\d{4})(?: ?(?P<suffix>ti|ada))?(?![^\W_]|\.\d)"
)
_SIZE = re.compile(r"(?i)(?:[ ,(-]{1,3}(?:sxm\d?|pcie|nvl|super|laptop|gpus?|with|each))*[ ,(-]{1,3}(\d{1,3}) ?gi?b?\b")
_ABOUT_A_CARD = re.compile(r"(?i)(?:\b(?:gpus?|card|device|on an?|on my)\W{1,4}|\dx ?)$")
_TOTAL = re.compile(r"total capaci?ty of (\d{1,3}\.\d+) GiB|(\d{1,3}\.\d+) GiB total capacity")
_USABLE = 0.98  # CUDA reports a little less than the box says.


class Card(NamedTuple):
    name: str  # as the issue has it
    virtual: str
    capacity: int | None  # None: the virtual card's own


def read_card(text: str) -> Card | None:
    """PyTorch's out-of-memory message gives the exact capacity. Otherwise it is the size beside the name, or usual."""
    total = _TOTAL.search(text)
    exact = int(float(total[1] or total[2]) * GIB) // MIB * MIB if total else None
    found = []
    for match in _NAME.finditer(text):
        model = match["model"].lower()
        known = _KNOWN.get(model + (match["suffix"] or "").lower()) or _KNOWN.get(model)
        branded = match.start() < match.start("model")
        introduced = bool(_ABOUT_A_CARD.search(text[max(0, match.start() - 16) : match.start()]))
        # Alone, "4090" may be a batch size and "t4" a variable.
        unmistakable = model[0].isalpha() and (len(model) > 3 or match["model"] in ("T4", "A10", "A40", "L40"))
        if known and (branded or introduced or unmistakable):
            found.append((not branded, match.start(), match, known))
    if not found:
        return Card("an unnamed card", "a100", exact) if exact else None
    _, _, match, (virtual, usual) = min(found, key=lambda each: each[:2])
    size = _SIZE.match(text, match.end())
    gigabytes = int(size[1]) if size and int(size[1]) else usual
    if (sized := f"{virtual}-{gigabytes}gb") in CARDS:
        virtual = sized
    own = 0.9 < CARDS[virtual].memory / (gigabytes * GIB) <= 1
    return Card(match[0], virtual, exact or (None if own else int(gigabytes * GIB * _USABLE) // MIB * MIB))


def on_card(options: Options, card: Card | None) -> Options:
    """The reporter's card stands in only where the flags leave the choice open, and there is no physical one."""
    asked = options.device.strip().lower()
    if card is None or asked not in ("auto", "virtual") or (asked == "auto" and discover().cards):
        return options
    return replace(options, device=f"virtual:{card.virtual}", capacity=options.capacity or card.capacity)
