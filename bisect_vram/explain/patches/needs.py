"""Which differences cannot be made without others: a line needs what defines its names, and outlives what uses them."""

from __future__ import annotations

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from .differences import Difference
from .names import Names, names_in
from .sources import Sources
from .statements import FUNCTIONS, IMPORTS

_MOST_FILES = 3  # A member that more files define is too common a word to say which of them is meant.


class Needs:
    """Needs by a variable are certain. Those by a member are guesses, since its object's class is unknown."""

    def __init__(self, base: Sources, donor: Sources, differences: Sequence[Difference], live: Collection[Difference]):
        self._base, self._donor, self._live = base, donor, live
        self.added = {each: names_in((s.node for s in each.added), each.in_function) for each in differences}
        self.removed = {each: names_in((s.node for s in each.removed), each.in_function) for each in differences}
        self._by_file: dict[str, list[Difference]] = defaultdict(list)
        self._defining: dict[str, list[Difference]] = defaultdict(list)
        for each in differences:
            self._by_file[each.file].append(each)
        for each in live:
            # A new file is reached by an import alone, and what an import binds is defined elsewhere.
            if base.data(each.file) is not None and not any(isinstance(new.node, IMPORTS) for new in each.added):
                for name in self.added[each].members_defined - self.removed[each].members_defined:
                    self._defining[name].append(each)
        self._learnt: dict[Difference, set[Difference]] = defaultdict(set)
        self._certain, self._guessed = cache(self._by_variables), cache(self._by_members)
        self._bound_in = cache(_bound_in)

    def complete(self, chosen: Iterable[Difference], but_for: Collection[Difference] = ()) -> frozenset[Difference]:
        """With all that they need. ``but_for`` are left out where the need is only a guess."""
        found, waiting = set(), list(chosen)
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                waiting += self.of(each, but_for)
        return frozenset(found)

    def of(self, one: Difference, but_for: Collection[Difference] = ()) -> set[Difference]:
        """What it needs directly."""
        guessed = {*self._learnt[one], *self._guessed(one)}.difference(but_for)
        return {*self._certain(one), *guessed} - {one}

    def learn(self, error: str, laid: Collection[Difference]) -> bool:
        """From an error that quotes a missing name. Returns whether the same choice now takes more with it."""
        more = set()
        for word in re.findall(r"'(\w+)'", error):
            for each in laid:
                found = self._definers(each, word) if _uses(self.added[each], word) else []
                if word in self.removed[each].members_defined | self.removed[each].bound:
                    found += self._definers(each, word) or self._users(word)
                elif word in self.added[each].members_defined:  # A new parameter, which callers must now give.
                    found += [other for other in self._live if word in self.added[other].members_used]
                self._learnt[each] |= set(found)
                more |= set(found)
        return not more <= set(laid)

    def _by_variables(self, one: Difference) -> list[Difference]:
        added, removed, found = self.added[one], self.removed[one], list(self._by_imports(one))
        if not one.in_function:  # A property and its setter, or a function's overloads, come and go together.
            siblings = [each for each in self._by_file[one.file] if each.owners == one.owners]
            found += [
                each
                for each in siblings
                if added.bound & self.added[each].bound or removed.bound & self.removed[each].bound
            ]
        for name in added.read - added.bound:
            scope = self._scope_of(name, one, 1)
            if scope is not None and name not in self._variables(one, scope, 0):
                found += [each for each in self._within(one, scope) if name in self.added[each].bound]
        for name in removed.bound - added.bound:
            scope = self._scope_of(name, one, 0)
            if scope is not None and name not in self._variables(one, scope, 1):
                found += [each for each in self._within(one, scope) if name in self.removed[each].read]
        return found

    def _by_members(self, one: Difference) -> list[Difference]:
        added, removed = self.added[one], self.removed[one]
        found = [
            each
            for name in added.members_used
            for each in self._definers(one, name)
            if name not in self._base.words(each.file)
        ]
        for name in removed.members_defined - added.members_defined:
            if name not in self._donor.words(one.file):
                found += self._users(name, as_variable=not one.in_function)
            elif not one.in_function:  # The donor defines it in another way.
                found += [each for each in self._definers(one, name) if each.file == one.file]
        return found

    def _definers(self, one: Difference, name: str) -> list[Difference]:
        found = self._defining[name]
        common = len({each.file for each in found}) > _MOST_FILES
        return [each for each in found if each.file == one.file or not common]

    def _users(self, name: str, as_variable: bool = True) -> list[Difference]:
        """Those that take away a use of a name."""
        found = [each for each in self._live if _uses(self.removed[each], name) and not _uses(self.added[each], name)]
        return [each for each in found if as_variable or name in self.removed[each].members_used]

    def _scope_of(self, name: str, one: Difference, side: int) -> int | None:
        """How many of a difference's owners enclose the variable: 0 for the module's, and None for a builtin."""
        depths = [depth for depth, pair in enumerate(one.owners, 1) if isinstance(pair[side].node, FUNCTIONS)]
        return next((depth for depth in [*reversed(depths), 0] if name in self._variables(one, depth, side)), None)

    def _variables(self, one: Difference, depth: int, side: int) -> set[str]:
        if depth:
            return self._bound_in(one.owners[depth - 1][side].node)
        source = (self._base, self._donor)[side].parsed(one.file)
        return self._bound_in(source.module) if source else set()

    def _within(self, one: Difference, depth: int) -> list[Difference]:
        return [each for each in self._by_file[one.file] if each.owners[:depth] == one.owners[:depth]]

    def _by_imports(self, one: Difference) -> Iterator[Difference]:
        """Each part of a dotted name may be a new module, or a new definition in the module before it."""
        for dots, module in self.added[one].modules:
            start = posixpath.join(one.file, *[".."] * dots) if dots else ""
            path, name = posixpath.normpath(posixpath.join(start, *module.split("."))), ""
            while path.strip("./"):
                for file in (f"{path}.py", f"{path}/__init__.py"):
                    for each in self._by_file.get(file, []):
                        defines = name in self.added[each].bound and not each.owners
                        if self._base.data(file) is None or (defines and name not in self._variables(each, 0, 0)):
                            yield each
                path, name = posixpath.split(path)


def _bound_in(node: ast.AST) -> set[str]:
    return names_in(ast.iter_child_nodes(node)).bound


def _uses(names: Names, word: str) -> bool:
    return word in names.members_used or word in names.read
