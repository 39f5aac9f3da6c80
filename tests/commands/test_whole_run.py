"""``fit`` without ``--vary``, on real trainers: leaving steps out changes no figure, and remedies hold."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import bisect_vram
from bisect_vram import cli
from bisect_vram.report.content.verdict import sentence
from bisect_vram.results.fit import Moment
from bisect_vram.support.sizes import GIB, MIB

CONFIG = """\
training:  # as TrainingArguments takes them
  output_dir: out
  max_steps: 160
  per_device_train_batch_size: 4
  gradient_accumulation_steps: 1
  report_to: none
  disable_tqdm: true
  remove_unused_columns: false
"""
EVALUATES = "  eval_strategy: steps\n  eval_steps: 30\n  save_steps: 30\n  per_device_eval_batch_size: 2\n"
LOOP = """
import torch
model = torch.nn.Linear(64, 64).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(1, 9):
    model.train()
    model(torch.ones(8, 64, device="cuda")).sum().backward()
    optimizer.step()
    if step % 4 == 0:
        model.eval()
        outputs = torch.empty(step * 1600 << 20, dtype=torch.uint8, device="cuda")
        del outputs
        torch.cuda.empty_cache()
"""
CACHES_AND_EVALUATES = """
import torch, transformers
config = transformers.LlamaConfig(1024, 128, 128, num_hidden_layers=1, num_attention_heads=2, use_cache=False)
model, tokens = transformers.LlamaForCausalLM(config).cuda(), torch.ones(32, 127, dtype=torch.long, device="cuda")
cache = transformers.DynamicCache()
model.generate(tokens, past_key_values=cache, use_cache=True, min_new_tokens=2, max_new_tokens=2)
rows = [{"input_ids": [1] * 64, "labels": [1] * 64}] * 128
settings = transformers.TrainingArguments("out", report_to="none")
transformers.Trainer(model, settings, compute_metrics=lambda outputs: {}).evaluate(rows)
"""


@pytest.fixture
def fit(hf_env, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("scripts") / "trainer.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bisect_vram.commands.fit.whole._find_card", lambda *_: None)

    def fit(more="", habit="", capacity=GIB, keep=(), **options):
        if more is not None:
            Path("run.yaml").write_text(CONFIG + more)
        options = bisect_vram.Options(device="virtual:t4", capacity=capacity, explain=False, **options)
        args = ["--config", "run.yaml", f"--habit={habit}"]
        return bisect_vram.fit("trainer.py", env=hf_env, keep=keep, args=args, options=options)

    return fit


@pytest.mark.slow
def test_a_remedy_is_a_patch_with_which_every_step_fits_as_it_said(fit):
    result = fit(EVALUATES, capacity=280 * MIB, keep=["batch", "allocator", "evaluation-batch"], out=Path("report"))
    fitting, [remedy] = result.fitting, result.fitting.remedies
    assert (fitting.fits, fitting.fails_at, bisect_vram.exit_code(result)) == (
        False,
        Moment(phase="evaluate", step=30),
        1,
    )
    assert "runs out of the card's 280.0 MiB in the evaluation after step 30" in sentence(result)
    assert (remedy.settings, remedy.effect) == ({"eval_accumulation_steps": 1}, "none")
    [quick] = [point for point in result.points if point.label == remedy.label]
    assert quick.work.steps_left_out > 110 and (quick.work.evaluations_left_out, quick.work.saves_left_out) == (3, 3)
    assert remedy.host_ram > quick.host_ram
    html = Path("report/report.html").read_text()
    assert "Peak memory by step" in html and "out of memory" in html and "eval_accumulation_steps: 1" in html

    assert Path("run.yaml").read_text() == CONFIG + EVALUATES
    subprocess.run(["git", "apply", f"report/{remedy.patch}"], check=True)
    confirmed = fit(None, capacity=280 * MIB, every_step=True)
    [full] = confirmed.points
    assert (confirmed.fitting.fits, confirmed.fitting.spare, full.work.steps_left_out) == (True, remedy.spare, 0)
    assert full.metrics["peak"] == pytest.approx(remedy.peak, rel=0.001) and "--every-step" in confirmed.command
    steps = [{row[0]: row[2] for row in point.by_step if row[1] == "train"} for point in (quick, full)]
    assert len(steps[1]) == 160 and steps[0] == pytest.approx(steps[1], rel=0.03)


@pytest.mark.slow
def test_a_leak_is_carried_forward_over_steps_of_two_batches(fit):
    more, keep = "  gradient_accumulation_steps: 2\n", ["batch", "allocator", "checkpointing"]
    keep += ["gradient_checkpointing", "bf16", "optim", "use_liger_kernel"]
    quick, full = (fit(more, "leak", 200 * MIB, keep, every_step=every).points[0] for every in (False, True))
    assert quick.status == full.status == "oom" and quick.work.steps_left_out > 30
    assert quick.out_of_memory.step == full.out_of_memory.step
    assert quick.needed == pytest.approx(full.needed, rel=0.001)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("habit", "why", "least"),
    [("spike", "compute_loss in trainer.py uses global_step", 300), ("wider", "step 64 took other memory", 100)],
)
def test_steps_that_may_differ_are_all_run(fit, habit, why, least):
    [point] = fit("  max_steps: 70\n", habit).points
    assert why in point.work.every_step_because and point.work.steps_left_out == 0
    assert point.metrics["peak"] > least * MIB


@pytest.mark.slow
def test_evaluation_outputs_and_the_kv_cache_are_kinds_of_their_own(hf_env, tmp_path):
    (tmp_path / "both.py").write_text(CACHES_AND_EVALUATES)
    result = bisect_vram.measure(tmp_path / "both.py", env=hf_env, options=bisect_vram.Options(device="virtual"))
    assert result.cause.split["KV cache"] == 4 * MIB and result.cause.split["evaluation outputs"] >= 16 * MIB
    assert [row[1] for row in result.points[0].by_step if row[1] != "load"] == ["generate", "evaluate"]


@pytest.mark.slow
def test_a_plain_loop_has_phases_and_gets_its_holder_and_the_smallest_card(torch_env, tmp_path, capsys):
    (tmp_path / "loop.py").write_text(LOOP)
    words = ["fit", str(tmp_path / "loop.py"), f"--env={torch_env}", "--device=virtual:rtx3060", "--json"]
    assert cli.main([*words, f"--out={tmp_path / 'out'}"]) == 1
    saved = json.loads(capsys.readouterr().out)
    assert (saved["fitting"]["remedies"], saved["fitting"]["smallest_card"]["name"]) == ([], "t4")
    phases = [row[:2] for row in saved["points"][0]["by_step"]]
    assert phases[:7] == [[0, "load"], *([step, "train"] for step in (1, 2, 3, 4)), [4, "evaluate"], [5, "train"]]
    assert "loop.py, line 11" in saved["cause"]["summary"]
    assert "the smallest of our cards that it fits is the t4" in sentence(bisect_vram.load(tmp_path / "out"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--keep gradient_checkpointin", "Did you mean gradient_checkpointing?"),
        ("--keep batch --vary n=1..2 -- {n}", "--vary looks for none"),
        ("--package core 1.0..", "--package goes with --vary"),
        ("--vary size=1..2 -- --config bad.yaml", "bad.yaml cannot be read"),
        ("--vary rank=1..2 -- --config two.yaml", "two.yaml has no such key"),
        ("--vary size=1..2 -- --config two.yaml", "could mean train.size in two.yaml, eval.size in two.yaml"),
    ],
)
def test_bad_input(stated, capsys, line, words):
    Path("bad.yaml").write_text("size: [1\n")
    Path("two.yaml").write_text("train: {size: 1}\neval: {size: 1}\n")
    Path("run.py").write_text("import torch")
    assert cli.main(["fit", "run.py", "--device=virtual", *line.split()]) == 2
    assert words in " ".join(capsys.readouterr().err.split())


def test_a_key_of_a_config_is_varied_for_the_run_alone(stated):
    Path("run.toml").write_text(text := "[train]\nsize = 1  # MiB\n")
    Path("run.py").write_text(
        "import re, sys\nfrom _bisect_vram.probe import meter, process\n"
        "size = int(re.search(r'size = (\\d+)', open(sys.argv[1]).read())[1]) << 20\n"
        "process.meter._peaks[0] = meter.Counters(size, size)\n"
    )
    for name, version in (("torch", "2.4.0"), ("numpy", "1.26.4"), ("setuptools", "69.0.0")):
        stated.add(name, version)
    options = bisect_vram.Options(device="virtual")
    result = bisect_vram.fit("run.py", vary="train.size=7..8", args=["run.toml"], options=options)
    assert (result.fits[0].peak, Path("run.toml").read_text()) == (8 * MIB, text)
