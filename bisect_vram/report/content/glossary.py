"""Our own words, explained at the end of each page that uses them."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ..render.document import Bullets, Page, Paragraph, Section, Span, Table, Text, Tiles, spans, walk

_WORDS = {
    "scenario": "a short script that trains, loads or generates with one model, at a realistic size",
    "repro": "the script that is measured, with the packages that it needs",
    "matrix": "scripts run on a list of package versions, often every night",
    "combination": "one script with one set of versions, on one GPU",
    "baseline": "the earlier result of the same matrix, with which this one is compared",
    "traced run": "a further run that follows each allocation to the line that made it",
    "drift": "a change that adds up over several releases, so that no one of them is to blame",
    "segment": "a piece of GPU memory that PyTorch has reserved, and hands out to tensors",
    "placeholder value": "a number inside a tensor that the virtual GPU did not compute. Sizes of tensors are real",
}


def added_to(page: Page) -> Page:
    texts: list[Text] = [page.title, page.verdict]
    for block in walk(page.blocks):
        match block:
            case Paragraph():
                texts.append(block.text)
            case Bullets():
                texts += block.items
            case Section():
                texts.append(block.title)
            case Table():
                texts += [block.caption, *block.columns]
            case Tiles():
                texts += [tile.label for tile in block.tiles]
    said = " ".join(span.text for text in texts for span in spans(text)).lower()
    used: list[Text] = [
        [Span(word.capitalize(), "strong"), f": {meaning}."]
        for word, meaning in _WORDS.items()
        if re.search(rf"\b{word}s?\b", said)
    ]
    return replace(page, blocks=[*page.blocks, Section("Words used here", [Bullets(used)])]) if used else page
