"""The commit graph, and chains through it in which each commit is a parent of the next."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .store import Store

_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)\s*$")


class Node(NamedTuple):
    parents: tuple[str, ...]
    time: int
    subject: str


#: Hash to commit, parents before their children.
Graph = dict[str, Node]


def read(store: Store, tips: Sequence[str], *, ancestors: bool = True) -> Graph:
    walk = ("--topo-order", "--reverse") if ancestors else ("--no-walk",)
    command = ("rev-list", *walk, "--encoding=UTF-8", "--format=%H%x00%P%x00%ct%x00%s", "--stdin")
    lines = store.text(*command, stdin="".join(f"{tip}\n" for tip in tips).encode()).split("\n")
    rows = (line.split("\0", 3) for line in lines if "\0" in line)
    return {name: Node(tuple(parents.split()), int(time or 0), subject) for name, parents, time, subject in rows}


def chain(graph: Graph, ancestor: str, descendant: str) -> list[str]:
    """From one commit to the other, along first parents wherever those still lead back to ``ancestor``."""
    above = {ancestor}
    for name, node in graph.items():
        if not above.isdisjoint(node.parents):
            above.add(name)
    names = [descendant]
    while names[-1] != ancestor:
        names.append(next(parent for parent in graph[names[-1]].parents if parent in above))
    return names[::-1]


def pull_requests(graph: Graph, tips: Sequence[str]) -> dict[str, int | None]:
    """Each commit's pull request: the one in its subject, or that of the innermost merge that brought it in.

    A depth-first walk that takes first parents first reaches a commit through the merge that first held it.
    """
    found: dict[str, int | None] = {}
    stack: list[tuple[str, int | None]] = [(tip, None) for tip in reversed(tips)]
    while stack:
        name, enclosing = stack.pop()
        if name in found or name not in graph:
            continue
        node = graph[name]
        own = _PULL_REQUEST.search(node.subject)
        found[name] = int((own[1] or own[2])[:12]) if own else enclosing
        stack += [(parent, found[name]) for parent in reversed(node.parents[1:])]
        stack += [(parent, enclosing) for parent in node.parents[:1]]
    return found


def touching(store: Store, names: Sequence[str], paths: Sequence[str]) -> set[str]:
    """Those of a chain that differ under ``paths`` from the commit before them."""
    if not paths:
        return set()
    pairs = "".join(f"{after} {before}\n" for before, after in zip(names, names[1:], strict=False))
    specs = [f":(top){path}" if path != "." else ":/" for path in paths]
    lines = store.text("diff-tree", "--stdin", "-r", "--no-renames", "--raw", "--", *specs, stdin=pairs.encode())
    return set(lines.split("\n")).intersection(names)
