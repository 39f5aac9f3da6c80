"""The models and methods of a scenario, for the filters."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...results.findings import SCENARIO, is_scenario

_MODEL = re.compile(r"\b(?!Auto)([A-Z]\w+?)(?:For[A-Z]\w+|Pipeline)\b")
_METHODS = re.compile(r"^from (?:peft|trl) import .*", re.MULTILINE)


def of_scripts(sources: Mapping[str, str]) -> dict[str, dict[str, list[str]]]:
    """By the scenario's name. The survey's are named METHOD-MODEL, or after their methods alone in peft and trl."""
    rows = {name.partition("-")[2] for name in sources if is_scenario(name)}
    found = {}
    for name, source in sources.items():
        models, imports = _MODEL.findall(source), " ".join(_METHODS.findall(source))
        first, _, row = name.removeprefix(SCENARIO).partition("-")
        if not is_scenario(name):
            methods = re.findall(r"(\w+?)(?:Config|Trainer)\b", imports)
        elif row and not (imports and models):
            # In generate-llama-beams the model is llama, since another scenario ends with that.
            model = min((each for each in rows if f"{row}-".startswith(f"{each}-")), key=len)
            models, methods = [model], [first, row[len(model) + 1 :]]
        else:
            methods = [first, *row.split("-")] if first != "trl" else row.split("-")
        tags = {"model": models, "method": methods}
        found[name] = {kind: sorted({word.lower() for word in words if word}) for kind, words in tags.items()}
    return found
