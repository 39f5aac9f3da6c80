"""What an issue asks to have run, what it lacks, and how that is shown before anything runs."""

from __future__ import annotations

import ast
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.utils import canonicalize_name

from ...experiment.repros import load_repro
from ...results.options import Options
from ...results.result import Note, StandIn
from ...results.triage import Symptom
from ...support.errors import InputError
from ...support.sizes import format_size
from ...support.text import some
from ...versions.packages import DISTRIBUTIONS, SUSPECTS, WELL_KNOWN
from ...workloads import stand_ins
from ...workloads.script import cached_copy
from ...workloads.script_imports import infer, parse
from ...workloads.sd_scripts.settings import MODEL
from ...workloads.stand_ins import catalog
from ...workloads.workload import Workload
from ..finish import package_of
from .card import Card, on_card, read_card
from .issue import Claims, Script, additions, names, read_claims, read_script, read_symptom, split
from .source import read_issue

_MOST_SHOWN = 12


class Plan(Struct, frozen=True):
    script: Script
    workload: Workload
    claims: Claims
    symptom: Symptom
    card: Card | None
    options: Options  # with the reporter's card
    files: list[str]  # the user's own, which the script names
    imported: list[str]  # the names whose imports were added
    data: list[StandIn]  # the data sets that were added to the script

    @property
    def compares(self) -> bool:
        """Whether the issue says that some version was better, if only by saying when the trouble began."""
        return bool(self.claims.good or (self.claims.bad and self.symptom.since))

    def shown(self) -> str:
        """Every character of the script is visible, since the user is asked to vouch for it."""
        script, claims = self.script, self.claims
        joined = f", joined from {script.blocks} blocks" if script.blocks > 1 else ""
        others = f" (other blocks of Python left out: {script.left_out})" if script.left_out else ""
        lines = [f"The issue's script{joined}{others}:", ""]
        for number, line in enumerate(script.text.rstrip("\n").split("\n"), start=1):
            lines.append(
                f"{number:4} | " + "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
            )
        installs = [name if name in WELL_KNOWN else f"{name} (NOT well known)" for name in self.workload.requirements]
        card = self.card.name if self.card else "not stated"
        if self.card and self.options.device.startswith("virtual:"):
            capacity = f" with {format_size(self.options.capacity)}" if self.options.capacity else ""
            card += f"; run on {self.options.device}{capacity}"
        without_good = "older releases are searched" if self.compares else "one run will show who holds the memory"
        facts = {
            "Symptom": str(self.symptom),
            "Good": _listed(claims.good) or f"not stated, so {without_good}",
            "Bad": _listed(claims.bad) or "not stated, so the latest release is taken",
            "Held": ", ".join(filter(None, [claims.python and f"Python {claims.python}", _listed(claims.held)])),
            "Card": card,
            "Installs": ", ".join(installs),
            "Reads": ", ".join(map(ascii, self.files)),
            "Added": self.imported and f"imports of {', '.join(self.imported)}",
            "Made up": "; ".join(self._made_up()),
        }
        return "\n".join([*lines, "", *(f"{title + ':':10}{fact}" for title, fact in facts.items() if fact), ""])

    def _made_up(self) -> list[str]:
        texts = {node.value for node in ast.walk(parse(self.script.text)) if isinstance(node, ast.Constant)}
        gated = {text: catalog.shape_of(text) for text in texts if isinstance(text, str)}
        sources = {name: f"{shape}, if the Hub refuses it" for name, shape in gated.items() if shape}
        sources |= {name: each.source for name, each in self.workload.stand_ins.items()}
        sources |= {each.name: each.source for each in self.data}
        return [f"{name!a} as {source}" for name, source in sorted(sources.items())]


def make_plan(source: str, options: Options, args: Sequence[str], metrics: Sequence[str]) -> Plan:
    """Nothing is installed or run. Raises ``InputError`` with everything that the issue lacks."""
    texts, home = read_issue(source)
    posts = [split(text) for text in texts]  # What a linked comment leaves out is taken from the issue.
    scripts = [read_script(parts, text) for parts, text in zip(posts, texts, strict=True)]
    script = next((each for each in scripts if each.text), scripts[0])
    length = additions.stated_length("\n".join(texts))
    whole = additions.completed(script.text, length)
    written, script = script.text, replace(script, text=whole.text)
    path = cached_copy(script.text, "issue")
    tree = parse(script.text)
    needs = infer(tree, path.parent)
    unfamiliar = {str(canonicalize_name(module)): module for module in sorted(needs.unknown) if module[0].isalpha()}
    imported = [DISTRIBUTIONS[module] for module in names.imported_modules(tree) if module in DISTRIBUTIONS]
    used = list(dict.fromkeys([*imported, *sorted(needs.on_request), *unfamiliar]))
    claimed = [read_claims(parts, used, home) for parts in posts]
    claims = next((each for each in claimed if each.good or each.bad), claimed[0])

    stated = {*claims.good, *claims.bad, *claims.held}
    # An unfamiliar package must be both imported and given a version: otherwise it is likelier the reporter's own file.
    added = sorted(stated & unfamiliar.keys())
    supplied = options.requirement_files or {package_of(text) for text in options.with_} - WELL_KNOWN
    modules = [] if supplied else [module for name, module in unfamiliar.items() if name not in added]
    paths = names.paths_read(tree)
    files = [each for each in paths if os.path.exists(each)]
    absent = [each for each in paths if each not in (*files, *options.models, *options.data)]
    texts_absent = [each for each in absent if length and additions.holds_text(tree, each)]
    absent = [each for each in absent if each not in texts_absent]
    elided = [str(line - len(whole.imported) - len(whole.data)) for line in names.elided_lines(tree)]
    lacks = [
        ("the script never defines {}", names.undefined_names(tree)),
        ("the script has `...` in place of a value, on line {}", elided),
        ("the script reads {}, which is not on this machine", map(repr, absent)),
        ("the script imports {}, which is not well known and has no version in the issue; --with installs it", modules),
    ]
    missing = [] if script.text else [script.problem or "it has no script: no code block holds Python"]
    missing += [message.format(listed) for message, items in lacks if (listed := some(items))]
    if missing:
        hint = "Ask the reporter for these, or save the issue's text in a file, complete it, and triage that."
        if not script.text and any(MODEL in text for text in texts):
            hint = "For a config or command of sd-scripts, give it to `bisect-vram run --package sd-scripts A..B`."
        if absent:
            hint += " For a stand-in, add --model PATH=SOURCE, or --data PATH=text:LENGTH."
        if whole.imported:
            hint += f" Imports of {some(whole.imported, _MOST_SHOWN)} will be added for you."
        raise InputError("\n- ".join([f"{source} cannot be run as it stands:", *missing]), hint)

    workload = load_repro(str(path), options, args, metrics)
    for name in texts_absent:
        workload = stand_ins.assume(workload, name, (text := stand_ins.text(name, f"text:{length}")).source, text.data)
    notes = [Note("triage", f"Imports were added to the script for {some(whole.imported)}.")] if whole.imported else []
    compared = [name for name in {**claims.good, **claims.bad} if name in SUSPECTS and name not in needs.found]
    unmet = [name for name in workload.unmet if name not in added]
    workload = replace(
        workload,
        requirements=[*workload.requirements, *added, *compared],
        unmet=unmet,
        notes=[*notes, *(note for note in workload.notes if unmet or note.kind != "not-installed")],
        data_folders=[str(Path.cwd())] if files or args else [],  # Otherwise it has no business in the user's folder.
        untrusted=True,
    )
    card = next(filter(None, map(read_card, texts)), None)
    symptoms = [read_symptom(parts, written) for parts in posts]
    symptom = next((each for each in symptoms if replace(each, since=[]) != Symptom()), symptoms[0])
    data = [StandIn(name=name, source=f"samples of {length} tokens", kind="data", assumed=True) for name in whole.data]
    return Plan(script, workload, claims, symptom, card, on_card(options, card), files, whole.imported, data)


def _listed(versions: Mapping[str, str]) -> str:
    return some((f"{n} {versions[n]}" for n in sorted(versions, key=lambda n: (n not in SUSPECTS, n))), _MOST_SHOWN)
