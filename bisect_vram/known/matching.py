"""Which scenarios are about the models and methods that a script names."""

from __future__ import annotations

import re
from collections.abc import Collection

from ..report.history import tags
from ..results.findings import is_scenario
from ..results.history import History

_COMMENT = re.compile(r"(?m)(?:^|\s)#.*")
#: Where a model is named: a class, a Hub id or path, a quoted word or an argument. ``opt = AdamW(...)`` names none.
_MODEL_NAME = re.compile(r"""\b[A-Z][\w.-]+|(?<![\w.-])[\w.-]*/[\w./-]+|["'][\w.-]+["']|--[\w-]+[= ][\w./-]+""")
_SIZE = re.compile(r"(?i)(?<![a-z\d])(?:\d+x)?\d+(?:\.\d+)?[bm]\b")  # gemma-2b is no Gemma 2
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_MOST_WORDS = 5
#: What a script says, where the survey has another word for it.
_MEANS = {
    "backward": ["train", "tune"],
    "trainer": ["train", "tune"],
    "frompretrained": ["load16"],
    "loadin4bit": ["load4", "qlora"],
    "gemma3": ["gemma3text"],
    "sdxl": ["stablediffusionxl"],
    "sd3": ["stablediffusion3"],
}


class Matcher:
    def __init__(self, history: History) -> None:
        sources = {name: "" for found in history.findings for name in (found.scenario, *found.also_in)}
        self._tags = tags.of_scripts(sources | {each.name: each.source or "" for each in history.scripts.values()})
        self._models, self._methods = (
            {_plain(tag) for own in self._tags.values() for tag in own[kind]} for kind in ("model", "method")
        )

    def shared_with(self, name: str, text: str) -> dict[str, list[str]]:
        """For each scenario that is about something in the repro's text: the models and methods that both have.

        Training is not enough to share with ``train-gemma2``, nor Llama with ``tune-lora``: it takes Gemma 2, or LoRA.
        """
        text = _COMMENT.sub("", text)
        named = _named(" ; ".join(_MODEL_NAME.findall(text)), self._models) | _named(text, self._methods - self._models)
        shared = {}
        for scenario, own in self._tags.items():
            both = [tag for tag in dict.fromkeys([*own["model"], *own["method"]]) if _plain(tag) in named]
            row = _plain(scenario.partition("-")[2])
            if scenario == name or any(not is_scenario(scenario) or row.startswith(_plain(tag)) for tag in both):
                shared[scenario] = both or [scenario]
        return shared


def _plain(tag: str) -> str:
    return re.sub(r"[^a-z\d]", "", tag.lower())


def _named(text: str, known: Collection[str]) -> set[str]:
    """The longest name wins, so ``AdaLoraConfig`` is not LoRA, and ``gemma-2-9b`` not Gemma."""
    found, known = set(), {*known, *_MEANS}
    for phrase in set(re.findall(r"[\w.-]+", _SIZE.sub(" ", text))):
        words = [word.lower() for word in _WORD.findall(phrase)]
        while words:
            length = next((n for n in range(_MOST_WORDS, 1, -1) if "".join(words[:n]) in known), 1)
            name, words = "".join(words[:length]), words[length:]
            found.update([name, *_MEANS.get(name, [])] if name in known else [])
    return found
