"""Running out of memory is told with the card's size, the phase and step, and what took the room."""

import json

import pytest

import bisect_vram
from bisect_vram.report.content.verdict import sentence

pytestmark = pytest.mark.slow

LOOP = """\
import torch

class Model(torch.nn.Linear):
    def forward(self, rows):
        look()
        return super().forward(rows)

model, teacher = Model(8, 8).cuda(), Model(8, 8).cuda()
rows = torch.ones(4, 8, device="cuda")
"""
PHASES = """\
import io, json
from _bisect_vram.probe import phase
seen = {}
def look(*_):
    seen[doing] = phase.now(torch)
class Saved:
    def __reduce__(self):
        look()
        return list, ()

doing = "nothing"; look()
doing = "inference"
with torch.no_grad():
    model(rows)
doing = "moving"; model._apply(lambda tensor: look() or tensor)
optimizer = torch.optim.SGD(model.parameters(), lr=1)
doing = "forward"; loss = model(rows).sum()
doing = "backward"; loss.register_hook(look); loss.backward()
doing = "optimizer"; optimizer.step(look)
with torch.no_grad():
    doing = "teacher"; teacher(rows)
    doing = "validation"; model(rows)
doing = "checkpoint"; torch.save(Saved(), io.BytesIO())
raise SystemExit(json.dumps(seen))
"""
FAILS_LATE = """\
def look():
    if step == 3 and not torch.is_grad_enabled():
        torch.empty(3 << 30, dtype=torch.uint8, device="cuda")
kept = torch.empty(6 << 30, dtype=torch.uint8, device="cuda")
del kept  # Its segment stays, and what follows leaves holes in it.
first, kept, last = (torch.empty(2 << 30, dtype=torch.uint8, device="cuda") for _ in range(3))
del first, last
optimizer = torch.optim.SGD(model.parameters(), lr=1)
for step in range(1, 9):
    model(rows).sum().backward()
    optimizer.step()
    with torch.no_grad():
        model(rows)
"""


def measure(script, tmp_path, env):
    (tmp_path / "train.py").write_text(LOOP + script)
    options = bisect_vram.Options(device="virtual:a100", capacity=8 << 30, explain=False)
    return bisect_vram.measure(tmp_path / "train.py", env=env, options=options)


def test_a_plain_loop_has_phases(torch_env, tmp_path):
    [point] = measure(PHASES, tmp_path, torch_env).points
    assert json.loads(point.log_tail.splitlines()[-1]) == {
        "nothing": None,
        "inference": "evaluate",
        "moving": "load",
        "forward": "train",
        "backward": "train",
        "optimizer": "train",
        "teacher": "train",
        "validation": "evaluate",
        "checkpoint": "save",
    }


def test_the_verdict_says_where_and_why(torch_env, tmp_path):
    assert sentence(measure(FAILS_LATE, tmp_path, torch_env)) == (
        "On a virtual a100, train.py runs out of the card's 8.00 GiB in the evaluation after step 3 (train.py:12): "
        "3.00 GiB was asked for, with 2.02 GiB in use and 3.99 GiB free only in pieces."
    )
