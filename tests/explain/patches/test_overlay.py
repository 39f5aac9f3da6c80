"""What a hunk brings with it, and which hunks are worth trying. Every line of both versions counts as reached."""

import json
from textwrap import dedent

import pytest

from bisect_vram.explain.patches.overlay import Overlay
from bisect_vram.explain.patches.sources import Sources
from bisect_vram.explain.record import Record
from bisect_vram.explain.side import Side
from bisect_vram.guest.protocol import LINES_FILE
from bisect_vram.results.result import Point

#: Comments that stand for blame: which clue reaches the line, and what share of the change that is.
CLUES = {b"HERE": (0, 0.7), b"CALLER": (0, 0.6), b"REST": (1, 0.3)}


def sources(folder, files):
    reached = []
    for name, text in files.items():
        (path := folder / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text := dedent(text))
        for number, line in enumerate(text.splitlines(), 1):
            in_function = line.startswith(" ") and not line.strip().startswith(("def ", "@"))
            reached += [["ran" if in_function else "imported", str(path), number, []]] * ("never" not in line)
    (folder / LINES_FILE).write_text("".join(json.dumps(each) + "\n" for each in reached))
    return Sources(Side(folder.name, Record({}, [], []), [folder / "site-packages"], []), folder)


@pytest.fixture
def overlay(tmp_path):
    def make(old, new):
        def rank(one):
            return {clue: share for word, (clue, share) in CLUES.items() if word in b"".join(one.text)}

        return Overlay(sources(tmp_path / "old", old), sources(tmp_path / "new", new), rank)

    return make


def with_the_best(overlay):
    files = overlay.files(overlay.needs.complete(overlay.first(1)))
    return {name: data.decode() for name, data in files.items()}


def test_a_line_brings_its_variable_import_definition_and_new_file_and_no_more(overlay):
    old = {"p/a.py": "def f(x):\n    y = 1\n    return x\n", "p/b.py": "A = 1\n"}
    new = {
        "p/a.py": "from .b import g, h\ndef f(x):\n    z = 2\n    y = 1\n    return g(z)  # HERE\n",
        "p/b.py": "from p.c import k\nA = 2\ndef g(v):\n    return k\ndef h():\n    pass\n",
        "p/c.py": "k = 3\n",
    }
    assert with_the_best(overlay(old, new)) == {
        "p/a.py": new["p/a.py"].replace("g, h", "g"),
        "p/b.py": "from p.c import k\ndef g(v):\n    return k\nA = 1\n",
        "p/c.py": "k = 3\n",
    }


def test_a_keyword_brings_its_parameter_and_a_property_its_setter(overlay):
    old = {"a.py": "class A:\n    def f(self):\n        pass\ndef g(a):\n    a.f()\n"}
    new = """\
    class A:
        def f(self, keep=0):
            pass
        @property
        def size(self):
            pass
        @size.setter
        def size(self, value):
            pass
    def g(a):
        a.f(keep=a.size)  # HERE
    """
    assert with_the_best(overlay(old, {"a.py": new})) == {"a.py": dedent(new)}


def test_taking_a_variable_away_takes_its_uses(overlay):
    new = {"a.py": "def f():\n    z = 0  # HERE\n    pause()\n    return 1\n"}
    assert with_the_best(overlay({"a.py": "def f():\n    y = 0\n    pause()\n    return y\n"}, new)) == new


def test_lines_that_no_run_reached_are_not_tried(overlay):
    found = overlay({"a.py": "def f():\n    never(1)\n"}, {"a.py": "def f():\n    never(2)\n"})
    assert found.hunks == []


def test_an_error_brings_the_hunk_that_it_asks_for(overlay):
    old = {"a.py": "def f():\n    pass\ndef g():\n    f()\ndef h():\n    return 1\n"}
    new = {"a.py": "def f(size):  # HERE\n    pass\ndef g():\n    f(size=1)\ndef h():\n    return 2\n"}
    found = overlay(old, new)
    first, second, third = found.hunks
    assert found.needs.learn("TypeError: f() missing 1 required positional argument: 'size'", {first})
    assert found.needs.complete([first]) == {first, second}
    failure = Point(status="failed", repro="", label="", log_tail='  File "/x/a.py", line 6, in h\n')
    assert found.mended(failure, frozenset([first])) == {first, third}
    assert found.mended(failure, frozenset([first, third])) == {first}


def test_the_second_hunk_is_the_best_for_another_clue(overlay):
    text = "def f():\n    a({0})  # CALLER\ndef g():\n    b({0})  # REST\ndef h():\n    c({0})  # HERE\n"
    assert [each.scope for each in overlay({"a.py": text.format(1)}, {"a.py": text.format(2)}).hunks] == ["h", "g", "f"]


def test_a_bare_annotation_is_not_tried(overlay):
    assert overlay({"a.py": "def f():\n    g()\n"}, {"a.py": "def f():\n    size: int\n    g()\n"}).hunks == []
