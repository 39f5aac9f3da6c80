"""Differences between two versions of a file, and the patch that a choice of them makes."""

import argparse
import ast
import dataclasses
import inspect
import random
import subprocess

import pytest

from bisect_vram.explain.patches import differences, statements, text

OLD = '''\
import os
from functools import lru_cache, partial

LIMIT = 4


class Model:
    keep = False

    @property
    @lru_cache
    def loss(self):
        """The old words."""
        return partial(print, LIMIT)

    def forward(self, x,
                y=None):
        if x:
            return 1
        elif y:
            return 2
        else:
            return call(x,
                        y)

    def last(self): return 1
'''


def found(old, new):
    return differences.between("a.py", statements.parse(old.encode()), statements.parse(new.encode()))


def laid(old, chosen):
    return differences.lay(old.encode().splitlines(keepends=True), chosen).decode()


@pytest.mark.parametrize(
    ("before", "after", "scope"),
    [
        ("    @lru_cache\n", "", "Model.loss"),
        ("LIMIT = 4", "LIMIT = 8", "<module>"),
        ("keep = False", "keep = True", "Model"),
        ("y=None):", "y=3):", "Model.forward"),
        ("        if x:", "        if x and y:", "Model.forward"),
        ("        else:", "        elif z:\n            return 3\n        else:", "Model.forward"),
        ("                        y)", "                        y, z)", "Model.forward"),
        ("return 1\n", "return 1; x = 2\n", "Model.forward"),
        ("def last(self): return 1", "def last(self): return 2", "Model"),
    ],
)
def test_one_edit_is_one_difference(before, after, scope):
    new = OLD.replace(before, after, 1)
    [one] = found(OLD, new)
    assert (one.scope, laid(OLD, [one])) == (scope, new)


def test_comments_layout_docstrings_annotations_and_order_are_no_differences():
    new = OLD.replace("The old words.", "Others.").replace("x,\n                y=None):", "x: int, y=None) -> int:")
    new = new.replace("        if x:", "        # Why.\n        if (x):").replace("    keep = False\n", "")
    assert found(OLD, new + "    keep = False\n") == []


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ("def f(a):\n    return g(a, 'x')", 'def f(a):\n    """Doc."""\n    return g(\n        a, u"x",\n    )', 0),
        ("def f(a):\n    b = a", "def f(a):\n    b: int = a", 0),
        ("class A:\n    size: int = 1", "class A:\n    size: float = 1", 0),
        ("class A:\n    size: int", "class A:\n    size: float", 0),
        ("def f(a: int): return a", "def f(a: float) -> float:\n    return a", 0),
        ("def f(a):\n    if a: g()", "def f(a):\n    if a:\n        g()", 0),
        ("f = _add_docstr(g, 'Old.')\nf.__doc__ = 'A'", "f = _add_docstr(g, 'New.' + x)\nf.__doc__ = 'B'", 0),
        ("f = _add_docstr(g, 'Old.')", "f = _add_docstr(h, 'Old.')", 1),
        ("@add_docstrings(A_DOCSTRING)\ndef f():\n    g()", "def f():\n    g()", 0),
        ("class A:\n    pass", 'class A:\n    """Doc."""', 0),
        ("def f(a):\n    with a:\n        g()\n        h()", "def f(a):\n    with a:\n        g()\n    h()", 2),
        ("def f(a):\n    return g(1)", "def f(a):\n    return g(True)", 1),
        ("def f(a):\n    return g(a, b)", "def f(a):\n    return g((a, b))", 1),
        ("\ufeffdef f(a):\r\n    return a\r\n", "def f(a):\n    return a.float()\n", 1),
    ],
)
def test_only_changes_to_code_are_differences(old, new, count):
    assert len(found(old, new)) == len(found(new, old)) == count


def test_an_import_is_added_by_name_and_never_taken_out():
    [one] = found(OLD, OLD.replace("lru_cache, partial", "partial, wraps"))
    assert laid(OLD, [one]) == OLD.replace("partial\n", "partial\nfrom functools import wraps\n", 1)


def mutated(source, rng):
    """With some statements dropped, doubled, wrapped in a block, or given another condition."""
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.If) and rng.random() < 0.1:
            node.test = ast.UnaryOp(ast.Not(), node.test)
        if isinstance(node, ast.FunctionDef | ast.If | ast.For) and rng.random() < 0.2:
            at = rng.randrange(len(node.body))
            wrapped = ast.While(ast.Name("x"), [node.body[at]], [])
            node.body[at : at + 1] = rng.choice([[ast.Pass()], [node.body[at]] * 2, [wrapped]])
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


@pytest.mark.parametrize("module", [argparse, dataclasses])
def test_all_differences_give_the_other_version_and_any_few_give_python(module):
    rng, old = random.Random(0), inspect.getsource(module)
    new = mutated(old, rng)
    for base, donor in ((old, new), (new, old)):
        all_ = found(base, donor)
        assert len(all_) > 20 and found(laid(base, all_), donor) == []
        for _ in range(3):
            assert statements.parse(laid(base, rng.sample(all_, 10)).encode())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"a = 1\r\nb = 2\r\n", b"a = 1\r\nb = 3\r\n"),
        (b"a = 1\nb = 2", b"a = 1\nb = 2\nc = 3"),
        (b"# coding: latin-1\na = '\xe9'\nb = 2\n", b"# coding: latin-1\na = '\xe9'\nb = 3\n"),
        (b"\xef\xbb\xbfa = 1\n\x0c\nb = 2\n", b"\xef\xbb\xbfa = 1\n\x0c\nb = 3\n"),
        (b"", b"a = 1\n"),
        (None, b"a = 1\n"),
    ],
)
def test_git_applies_the_patch_byte_for_byte(tmp_path, old, new):
    if old is not None:
        (tmp_path / "a.py").write_bytes(old)
        chosen = differences.between("a.py", statements.parse(old), statements.parse(new))
        assert differences.lay(old.splitlines(keepends=True), chosen) == new
    data, [hunk] = text.patch("What it does.", [text.FileChange("a.py", old, new)])
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=data, cwd=tmp_path, check=True)
    assert (tmp_path / "a.py").read_bytes() == new and hunk.file == "a.py"
