"""``blame`` between two lists of arguments. The searches are of pretended runs; the cause is found on torch."""

import argparse
import json
from pathlib import Path

import pytest
from support.pretend import pretend
from support.stated import publish

import bisect_vram
from bisect_vram import cli
from bisect_vram.report.content.verdict import sentence
from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Survived, Work
from bisect_vram.support.sizes import MIB

TRAINS = """
import sys, torch
weight = torch.zeros(8, device="cuda")
if "--ema" in sys.argv:
    average = torch.zeros(16 << 20, device="cuda")
"""


def script(words, packages):
    parser = argparse.ArgumentParser()
    for flag in ("--batch", "--lr", "--seed", "--frozen", "--steps"):
        parser.add_argument(flag, type=float, default=1)
    for flag in ("--ema", "--fp32", "--half", "--cast", "--crash"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--hub_token")
    args = parser.parse_args(words)
    assert args.half == args.cast, "--half needs --cast"
    if args.crash:
        work = Work(errors=[Survived(within="thread", error="ZeroDivisionError")])
        return Measurement(status="ok", metrics={"peak": MIB}, used_device=True, work=work)
    if args.steps != 1:
        work = Work(steps=int(args.steps))
        return Measurement(
            status="ok", metrics={"peak": 50 * MIB * min(work.steps + 1, 2)}, used_device=True, work=work
        )
    return 100 * args.batch + 50 * (args.ema and args.fp32) + 30 * args.frozen - 20 * args.half


@pytest.fixture
def blame(stated, monkeypatch):
    publish(stated, [0])
    pretend(monkeypatch, script)

    def blame(good, bad, **more):
        options = bisect_vram.Options(device="virtual", explain=False)
        return bisect_vram.blame(good_args=good, bad_args=bad, repro="repro/", options=options, **more)

    return blame


def test_from_the_command_line_with_secrets_and_shared_arguments(blame, capsys):
    good, bad = "--lr -1 --frozen=0 --hub_token first-secret", "--seed 2 --lr=3e-4 --hub_token='other secret'"
    words = [f"--good-args={good}", f"--bad-args={bad}", "--repro=repro/", "--device=virtual", "--no-explain"]
    assert cli.main(["blame", *words, "--out=out", "--", "--batch", "2"]) == 0
    saved = json.loads(Path("out/result.json").read_text())
    assert (saved["blame"]["arguments"], saved["blame"]["culprits"]) == (["--frozen"], {})
    assert sorted(saved["blame"]["cleared"]) == ["--hub_token", "--lr", "--seed"]
    [change] = saved["changes"]
    assert (change["before_bytes"], change["after_bytes"], change["confirmed"]) == (200 * MIB, 230 * MIB, True)
    assert sentence(bisect_vram.load("out")) == (
        "On a virtual a100, --frozen is to blame, not the 3 other differences: "
        "peak memory is 30.0 MiB higher without --frozen=0 than with it."
    )
    assert "Which argument" in Path("out/report.md").read_text()
    files = [f"{path} {path.read_text()}" for path in Path("out").rglob("*") if path.is_file()]
    assert not [text for text in (*files, *capsys.readouterr()) if "first-secret" in text or "other secret" in text]


@pytest.mark.parametrize(
    ("good", "bad", "flags", "words"),
    [
        ("", "--ema --lr 2 --fp32", ["--ema", "--fp32"], "It takes all of --ema, --fp32"),
        ("--half --cast --lr 2", "", ["--half", "--cast"], "cannot be separated"),
        (
            "--batch 1 --lr 2",
            ["--batch=2", "--frozen", "2"],
            ["--batch", "--frozen"],
            "higher with --batch=2 than with",
        ),
        ("--batch 2", "--batch 1", ["--batch"], "higher with --batch 2 than with --batch 1"),
        (
            "--lr 2",
            "--batch 900",
            ["--batch"],
            "memory runs out (at least 87.92 GiB is needed) with --batch 900 but not",
        ),
        ("--steps 0", "--steps 9", ["--steps"], "though that does less work (0 optimizer steps against 9)"),
        ("--steps 2", "--steps 9", [], "no change in peak"),
        ("--lr 1", "--lr 2", [], "no change in peak was found between the two lists of arguments"),
        ("--lr 1", "--half", [], "the bad argument list failed: --half needs --cast"),
        ("--crash", "", [], "the good argument list did less work than the bad one: ZeroDivisionError"),
    ],
)
def test_verdicts(blame, good, bad, flags, words):
    result = blame(good, bad)
    assert result.blame.arguments == flags
    assert words in f"{sentence(result)} {result.blame.reason}"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["--good-args=--a"], "both --good-args and --bad-args"),
        (["good.txt"], "either two environments"),
        (["a", "b", "--good-args=", "--bad-args=--a"], "either two environments"),
        (["--good-args=--a 1", "--bad-args=--a=1"], "say the same"),
        (["--good-args=", "--bad-args=--a 'b"], "--bad-args cannot be split into words"),
        (["good.txt", "--env=.", "bad.txt"], "--env goes with --good-args"),
    ],
)
def test_bad_input(stated, capsys, words, error):
    assert cli.main(["blame", *words, "--repro=repro/", "--device=virtual"]) == 2
    assert error in capsys.readouterr().err


@pytest.mark.slow
def test_a_flag_that_adds_work_is_blamed_with_its_cause(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(TRAINS)
    options = bisect_vram.Options(device="virtual")
    result = bisect_vram.blame(
        good_args="", bad_args="--ema", repro=tmp_path / "train.py", env=torch_env, metrics=["peak"], options=options
    )
    assert result.blame.arguments == ["--ema"]
    assert "with --ema than without it" in sentence(result)
    site = result.changes[0].cause.sites[0]
    assert (Path(site.file).name, site.after_bytes - site.before_bytes) == ("train.py", 64 * MIB)
    assert (result.counts.measurements, result.counts.recordings) == (2, 2)  # The recordings are the repeats too.
