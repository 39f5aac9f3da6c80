"""The suspects of a change: the changed functions that the most blame reaches, each with the lines that matter."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from textwrap import dedent

from ..results.cause import Hunk
from .blame import Blame
from .program import Node, Program

_MOST_HUNKS, _MOST_CHANGED_ROWS, _KEY_ROWS, _CONTEXT, _LONGEST_ROW = 6, 20, 4, 2, 200
_WORTH_SHOWING = 0.2  # of the best score
_LEAST = 0.1  # of the change
#: The first suspect is in no doubt if it explains this share of the change, and twice as much as the next.
_SURE = 0.5


@dataclass(eq=False)
class _Row:
    mark: str  # "+", "-" or " "
    text: str
    line: int  # counted from 0; in the later version, where that has the function
    worth: float = 0


def first_is_sure(blame: Blame) -> bool:
    """Also if there is nothing to choose among."""
    ranked = _ranked(blame)
    best, second, *_ = [*map(blame.score, ranked), 0, 0]
    if best >= max(_SURE, 2 * second) and not blame.pair.allocates_on_one_side(ranked[0][0]):
        return True
    return len(blame.pair.changed_functions(most=1)) <= bool(ranked)


def suspects(blame: Blame) -> tuple[list[Hunk], list[str]]:
    """With a note, if they are none or only candidates."""
    notes = []
    ranked = _ranked(blame)
    least = max([_LEAST, *(blame.score(nodes) * _WORTH_SHOWING for nodes in ranked)])
    chosen = [nodes for nodes in ranked if blame.score(nodes) >= least]
    if not chosen:
        changed = blame.pair.changed_functions(most=_MOST_HUNKS)
        if not changed and (unreadable := blame.pair.unreadable()):
            notes.append(f"{unreadable[0]} differs, but its syntax is too new to be compared.")
        elif not changed:
            notes.append("No Python line that ran differs; the change may be in compiled code or data.")
        elif len(changed) > _MOST_HUNKS:
            notes.append("Many lines differ, but none was seen to lead to this memory. `--prove` tests them.")
        else:
            chosen = sorted(changed.values(), key=lambda nodes: -blame.score(nodes))
            notes.append("No changed line was seen to lead to this memory, so these are only candidates.")
    hunks = [_hunk(blame, nodes) for nodes in chosen]
    return [hunk for place, hunk in enumerate(hunks) if hunk not in hunks[:place]], notes  # Both sides may give one.


def _ranked(blame: Blame) -> list[list[Node]]:
    """The changed statements of the best functions. Of two that tie, the one with the best statement comes first."""
    functions: dict[object, list[Node]] = defaultdict(list)
    for node in sorted(blame.shares, key=lambda node: (-blame.score([node]), node.place)):
        functions[node.place if node.definition else node].append(node)
    return sorted(functions.values(), key=lambda nodes: -blame.score(nodes))[:_MOST_HUNKS]


def _hunk(blame: Blame, nodes: list[Node]) -> Hunk:
    best = max(nodes, key=lambda node: blame.score([node]))
    rows = _rows(blame, best)
    changed = sorted((row for row in rows if row.worth), key=lambda row: -row.worth)
    changed = [row for row in changed[:_MOST_CHANGED_ROWS] if row.worth >= changed[0].worth * _WORTH_SHOWING]
    places = [rows.index(row) for row in changed]
    shown: list[_Row] = []
    for index, row in enumerate(rows):
        if any(abs(index - place) <= _CONTEXT for place in places):
            shown.append(row)
        elif shown and shown[-1].line >= 0 and index < max(places):
            shown.append(_Row(" ", "", -1))
    texts = dedent("\n".join(row.text for row in shown)).split("\n")
    return Hunk(
        file=best.place.file,
        function=best.place.function,
        lines=[row.mark + (text[:_LONGEST_ROW] or "...") for row, text in zip(shown, texts, strict=True)],
        line=shown[0].line + 1,
        key_lines=sorted(map(shown.index, _key_rows(changed))),
    )


def _key_rows(ranked: list[_Row]) -> list[_Row]:
    """The best, the best that stands for it on the other side, and those that are nearly as good."""
    instead = [row for row in ranked if row.mark != ranked[0].mark][:1]
    good = [row for row in ranked if 2 * row.worth >= ranked[0].worth]
    return list(dict.fromkeys([ranked[0], *instead, *good]))[:_KEY_ROWS]


def _rows(blame: Blame, best: Node) -> list[_Row]:
    """The later file with the function's differences marked; or what one side has and the other lacks altogether."""
    (old, new), file = blame.pair.programs, best.place.file
    own = [one for one in blame.pair.differences(old, file) if one.scope == best.place.function]
    spans = [each.lines for one in own for each in (one.added if best.program is old else one.removed)]
    if not any(best.statement.lines[-1] in span for span in spans):
        nodes = best.program.nodes(best.place) if best.definition else [best]
        lines = range(nodes[0].statement.lines.start, nodes[-1].statement.lines.stop)
        return _marked(blame, best.program, file, list(lines), set(), 0)
    marked, gone = defaultdict[int, list[_Row]](list), set[int]()
    for one in own:
        before, after = ([line for each in side for line in each.lines] for side in (one.added, one.removed))
        same = {_text(old, file, line).strip() for line in before} & {_text(new, file, line).strip() for line in after}
        removed, added = (
            _marked(blame, *side, same, sum(blame.on(1, one).values()))
            for side in ((old, file, before), (new, file, after))
        )
        marked[one.at] += [_Row(row.mark, row.text, one.at, row.worth) for row in removed] + added
        gone.update(after)
    rows = []
    for line in range(max(marked) + 20):
        rows += marked[line] + [_Row(" ", _text(new, file, line), line)] * (line not in gone)
    return [row for row in rows if row.text]


def _marked(blame: Blame, program: Program, file: str, lines: list[int], same: set[str], score: float) -> list[_Row]:
    """``same`` are the lines that are both removed and added, and ``score`` is that of their whole difference."""
    rows = []
    for line in lines:
        text, node = _text(program, file, line), program.at((file, line))
        is_code = node and node.ran and text.strip(" \t()[]{},:")[:1] not in ("", "#")
        worth = max(0.001, blame.score([node]) + score / 4) / (10 if text.strip() in same else 1) if is_code else 0
        rows += [_Row("-+"[blame.pair.programs.index(program)], text, line, worth)] * bool(text)
    return rows


def _text(program: Program, file: str, line: int) -> str:
    source = program.sources.parsed(file)
    return b"".join(source.lines[line : line + 1] if source else []).decode("utf-8-sig", errors="replace").rstrip()
