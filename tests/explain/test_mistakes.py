"""``measure`` names who holds the memory and what to change, with no flag and no edit."""

import json

import pytest
from support.explain import MIB, SCRIPTS
from support.report import on_screen

import bisect_vram
from bisect_vram.explain import saved
from bisect_vram.explain.record import Record, RecordedLink, Saved
from bisect_vram.explain.side import Side
from bisect_vram.explain.suspects import Suspects

pytestmark = pytest.mark.slow

RETRY = """\
import torch
model = torch.nn.Sequential(*[layer for _ in range(8) for layer in (torch.nn.Linear(64, 64), torch.nn.GELU())]).cuda()
def step(rows):
    model(torch.empty(rows, 64, device="cuda")).sum().backward()
try:
    step(32 << 20)
except RuntimeError:
    step(8 << 20)
"""
VALIDATION = """\
import torch
model = torch.nn.Sequential(*[layer for _ in range(8) for layer in (torch.nn.Linear(64, 64), torch.nn.GELU())]).cuda()
def run(rows):
    return model(torch.empty(rows, 64, device="cuda")).sum()
run(1 << 16).backward()
print(run(32 << 20).item())
"""
#: Python collects after 700 new objects, which the first loop does not make, but a look at its holders does.
COLLECTED_LATE = """\
import gc, torch
class Job:
    def __init__(self):
        self.buffer, self.callback = torch.empty(64 << 20, dtype=torch.uint8, device="cuda"), self.done
    def done(self): pass
Job(); gc.collect()
for _ in range(6):
    Job()
gc.collect()
model = torch.nn.Sequential(torch.nn.Linear(4096, 4096)).cuda()
torch.compile(model, backend="aot_eager")(torch.ones(8, 4096, device="cuda")).sum().backward()
torch.cuda.empty_cache()
"""
TILES = """\
import sys, torch
model = torch.nn.Sequential(*[layer for _ in range(8) for layer in (torch.nn.Linear(64, 64), torch.nn.GELU())]).cuda()
model(torch.empty(3 << 16 if "--tiling" in sys.argv else 2 << 16, 64, device="cuda")).detach()
"""
OPTIONS = bisect_vram.Options(device="virtual:a100")


def shown(result):
    return on_screen(result).splitlines()


def measure(source, torch_env, tmp_path):
    (tmp_path / "script.py").write_text(source)
    return bisect_vram.measure(tmp_path / "script.py", env=torch_env, options=OPTIONS)


def at(comment):
    lines = (SCRIPTS / "mistakes.py").read_text().splitlines()
    return f"mistakes.py:{next(number for number, line in enumerate(lines, 1) if line.endswith(comment))}"


@pytest.fixture(scope="module")
def mistakes(torch_env):
    return bisect_vram.measure(SCRIPTS / "mistakes.py", env=torch_env, options=OPTIONS)


@pytest.mark.parametrize(
    "advice",
    [
        f"`ctx.save_for_backward(...)`, and not as `ctx.result` ({at('the cycle')})",
        f"Run {at('the test pass')} under `with torch.no_grad():`",
        f'`map_location="cpu"` ({at("the checkpoint")})',
        "add `del trainer, loss` as well",
        f"off the card before it goes into `outputs in evaluate` ({at('joined')})",
        f"off the card before it goes into `seen` ({at('the hook')})",
        "off the card before it goes into `kept in loop`",
        f"each model to the CPU before it goes into `results in sweep` ({at('every model')})",
    ],
)
def test_each_mistake_gets_its_advice_which_is_marked_as_not_measured(mistakes, advice):
    (found,) = [each for each in mistakes.cause.advice if advice in each.text]
    assert not found.measured


def test_one_run_names_the_holders_at_each_moment(mistakes):
    assert mistakes.counts.measurements == 1 and len(mistakes.points) == 1
    peak, freeing, end = mistakes.cause.held
    assert (peak.moment, peak.holders[0].name) == ("near the peak", "results in sweep")
    assert freeing.moment.startswith("after `torch.cuda.empty_cache()`")
    assert (freeing.holders[0].name, freeing.holders[0].bytes // MIB) == ("trainer", 256)
    assert end.moment == "at the script's last line"
    assert {"trainer", "second", "checkpoint", "out", "seen"} <= {holder.name for holder in end.holders}
    lines = shown(mistakes)
    assert any(line.startswith("Held after torch.cuda.empty_cache()") and "trainer (256" in line for line in lines)
    assert all(line.endswith("(not measured)") for line in lines if line.startswith("Try: "))


@pytest.fixture(scope="module")
def sound(torch_env):
    return bisect_vram.measure(SCRIPTS / "sound.py", env=torch_env, options=OPTIONS)


def test_the_ctx_that_keeps_activations_is_named(sound):
    assert "ctx.spare in Scale.forward sound.py:15 keeps 256.0 MiB for the backward pass." in shown(sound)


def test_a_sound_script_gets_holders_and_no_advice(sound):
    cause = sound.cause
    assert cause.healthy and not cause.advice and not cause.notes
    names = {holder.name for held in cause.held for holder in held.holders}
    assert "generator in main" in names and "model in report" not in names


def test_validation_that_runs_out_of_memory_is_told_from_training_and_placed_by_its_cell(torch_env, tmp_path):
    cells = [{"cell_type": "code", "source": source} for source in VALIDATION.split("backward()\n")]
    cells[0]["source"] += "backward()"
    (tmp_path / "book.ipynb").write_text(json.dumps({"cells": cells}))
    (advice,) = bisect_vram.measure(tmp_path / "book.ipynb", env=torch_env, options=OPTIONS).cause.advice
    assert advice.text.startswith("Run line 1 of cell 2 under `with torch.no_grad():`")


def test_a_retry_inside_except_is_held_by_the_exception(torch_env, tmp_path):
    cause = measure(RETRY, torch_env, tmp_path).cause
    assert "The exception being handled (script.py:6) holds" in cause.summary
    assert ["outside the `except` block" in each.text for each in cause.advice] == [True]


def test_the_recorder_frees_nothing_sooner_or_later_than_python_would(torch_env, tmp_path):
    result = measure(COLLECTED_LATE, torch_env, tmp_path)
    metrics = result.points[0].metrics
    assert (metrics["peak"], metrics["residual"]) == (6 * 64 * MIB, 0)
    assert result.cause.summary.startswith("The cycle Job.callback → the bound method Job.done → Job")
    assert any("add `del model` before it" in each.text for each in result.cause.advice)


def test_a_change_in_a_graph_that_nothing_uses_gets_no_grad_measured(torch_env, tmp_path):
    (tmp_path / "script.py").write_text(TILES)
    result = bisect_vram.blame(
        repro=tmp_path / "script.py", good_args=[], bad_args=["--tiling"], env=torch_env, options=OPTIONS
    )
    leave_out, no_grad = result.changes[0].cause.advice
    assert leave_out.text == "Leave out `--tiling`."
    assert no_grad.measured and "script.py:3" in no_grad.text and no_grad.saved_bytes > leave_out.saved_bytes


def test_a_change_names_the_ctx_that_keeps_more_unless_it_only_took_the_tensors_over():
    def side(ctx, own):
        kept = [Saved(RecordedLink("ctx.x in F.forward"), ctx * MIB, 1), Saved(RecordedLink("Mul.self"), own * MIB, 1)]
        return Side("", Record({}, [], [], saved=kept), [], [])

    (holder,) = saved.compare(side(90, 50), side(10, 50), 80 * MIB, Suspects.nobody())
    assert (holder.name, holder.bytes - holder.other_bytes) == ("ctx.x in F.forward", 80 * MIB)
    assert not saved.compare(side(60, 0), side(10, 50), 80 * MIB, Suspects.nobody())
