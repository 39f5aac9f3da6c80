"""A setting that undoes a rise shows which of the changed lines made it."""

import pytest
from support.versions import LocalIndex

import bisect_vram

OLD = """\
import torch
def build():
    return torch.nn.Linear(1024, 1024, dtype=torch.half, device="cuda")
def run(layer):
    rows = torch.ones(8192, 1024, dtype=layer.weight.dtype, device="cuda")
    return layer(rows)
"""
#: No name leads from the larger rows to ``widen``, and the line that allocates them was edited too.
NEW = """\
import torch
def build(precise=True):
    layer = torch.nn.Linear(1024, 1024, dtype=torch.half, device="cuda")
    widen(layer, precise)
    return layer
def widen(layer, precise):
    if not precise:
        return
    for each in layer.parameters():
        each.data = each.data.float()
def run(layer):
    rows = torch.zeros(8192, 1024, dtype=layer.weight.dtype, device="cuda")
    return layer(rows)
"""


@pytest.mark.slow
def test_the_lines_that_a_measured_setting_turns_off_are_the_first_suspect(tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text("from bvtest_switch import build, run\nrun(build())\n")
    options = bisect_vram.Options(device="virtual", with_=["torch==2.4.0"])
    with LocalIndex() as index:
        index.use(monkeypatch, extra=True)
        for version, code in (("1.0", OLD), ("1.1", NEW)):
            index.add("bvtest-switch", version, {"bvtest_switch.py": code})
        result = bisect_vram.run("bvtest-switch", "1.0,1.1", tmp_path / "train.py", metrics=["peak"], options=options)
    [cause] = (change.cause for change in result.changes)
    assert (cause.advice[0].setting, cause.advice[0].measured) == ("precise=False", True)
    assert cause.hunks[0].function == "widen"
