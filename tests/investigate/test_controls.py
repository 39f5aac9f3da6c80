"""Controls where other packages moved with the one under test."""

import pytest

import bisect_vram

CHECKS = """
from importlib.metadata import version
for name in ("first-dep", "second"):
    if version(name) != f"1.{NEW}":
        raise ImportError(f"{name.replace('-', '_')}==1.{NEW} is required, but found {name}=={version(name)}.")
if third.__version__ != f"1.{NEW}":
    raise RuntimeError("Please upgrade third.")
"""


@pytest.mark.parametrize(
    ("figure", "attribution", "named"),
    [
        (f"100 + 100 * NEW\n{CHECKS}", "package", []),
        ("100 + 100 * second.NEW", "others", ["second"]),
        ("100 + 100 * NEW * third.NEW", "together", ["third"]),
        ("(100 + 100 * NEW) // (NEW == second.NEW)", "inseparable", ["second"]),
    ],
    ids=["package", "others", "together", "inseparable"],
)
def test_only_packages_with_a_part_in_the_change_are_named(stated, figure, attribution, named):
    others = ("first-dep", "second", "third", "unused")
    for new in (0, 1):
        for name in others:
            stated.add(name, f"1.{new}", {f"{name.replace('-', '_')}.py": f"NEW = {new}\n__version__ = '1.{new}'"})
        code = f"import first_dep, second, third\nNEW = {new}\nMIB = {figure}"
        stated.add("core", f"1.{new}", {"core.py": code}, requires=[f"{name}==1.{new}" for name in others])
    result = bisect_vram.run("core", "1.0..1.1", "repro/", options=bisect_vram.Options(device="virtual", explain=False))
    [change] = result.changes
    assert (change.attribution, list(change.also_moved)) == (attribution, named or list(others))
    assert [name for name in others if name in change.control] == named
    assert list(result.points[0].moved) == list(others)


def test_a_control_finds_that_the_dependency_did_it(stated):
    for version, size in (("1.0", 64), ("2.0", 128)):
        stated.add("dep", version, {"dep.py": f"MIB = {size}"})
        stated.add("core", version, {"core.py": f"from dep import MIB  # {version}"}, requires=[f"dep=={version}"])
    result = bisect_vram.run("core", "1.0,2.0", "repro/", options=bisect_vram.Options(device="virtual", explain=False))
    [change] = result.changes
    assert (change.attribution, change.also_moved) == ("others", {"dep": ("1.0", "2.0")})
    assert result.counts.controls == len(result.controls) == 2
