"""``fit``, from the command line. The searches are of pretended runs; what counts as fitting is tried on torch."""

import json
import shlex
from pathlib import Path

import pytest
from support.pretend import pretend
from support.stated import publish

import bisect_vram
from bisect_vram import cli
from bisect_vram.report.content.verdict import sentence
from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Work
from bisect_vram.support.sizes import MIB

SCRIPT = """\
import sys
from _bisect_vram.probe import meter, process
process.meter._peaks[0] = meter.Counters(int(sys.argv[1]) << 20, int(sys.argv[1]) << 20)
"""
HALVES = """
import sys, torch
batch = int(sys.argv[1])
while True:
    try:
        torch.empty(batch * 30 << 20, dtype=torch.uint8, device="cuda")
        break
    except torch.cuda.OutOfMemoryError:
        batch //= 2
"""


def trained(steps, **more):
    return Measurement(status="ok", metrics={"peak": MIB}, used_device=True, work=Work(steps=steps, **more))


def fit(line):
    code = cli.main(["fit", "--device=virtual:rtx4090", "--capacity=1000MiB", "--out=out", *shlex.split(line)])
    return code, bisect_vram.load("out")


def test_each_version_gets_its_answer_which_was_run_with_the_next_value(stated, monkeypatch, capsys):
    sizes = {"1.0": 37, "1.1": 37, "1.2": 56, "1.3": 1000, "1.4": 0}
    publish(stated, sizes.values())
    pretend(monkeypatch, lambda args, has: 100 + int(args[0][8:]) * sizes[has["core"]] + 0 / sizes[has["core"]])
    code, result = fit("repro/ --vary batch=1..512 --package core 1.0.. -- --batch={batch}")
    saved = json.loads(Path("out/result.json").read_text())["fits"]
    assert [(each["label"], each["largest"], each["peak"], each["outcome"]) for each in saved] == [
        ("1.0", 24, 988 * MIB, "limit"),
        ("1.1", 24, 988 * MIB, "limit"),
        ("1.2", 16, 996 * MIB, "limit"),
        ("1.3", None, None, "none"),
        ("1.4", None, None, "no-answer"),
    ]
    ran = {(point.cell["core"], int(point.cell["batch"])): point.status for point in result.points}
    assert [ran["1.0", 24], ran["1.0", 25], ran["1.2", 16], ran["1.2", 17]] == ["ok", "oom", "ok", "oom"]
    assert (code, result.fits[0].runs, result.fits[0].spare) == (0, 2, 12 * MIB)
    assert sentence(result) == (
        "On a virtual rtx4090, core 1.0 and 1.1 fit batch 24, 1.2 fits 16, and 1.3 does not fit batch 1 "
        "(the lowest asked for); there is no answer for 1.4."
    )
    assert "1.0,1.1,1.2,1.3,1.4" in result.command and result.command[-1] == "--batch={batch}"
    html, markdown = (Path(f"out/report.{kind}").read_text() for kind in ("html", "md"))
    assert "largest batch by core version" in html and "<svg" in html
    for text in (html, markdown, " ".join(capsys.readouterr().out.split())):
        assert "From 4.0 MiB to 12.0 MiB is left" in text and "context is an estimate" in text


@pytest.mark.parametrize(
    ("values", "peak", "largest", "words"),
    [
        ("1..8", lambda n: 100 + 10 * n, 8, "repro fits n 8 (the highest asked for) with 820.0 MiB to spare."),
        (
            "1..64",
            lambda n: 0.7 * n * n + 1 if n <= 48 else 6 * n,
            64,
            "not every smaller n fits: 48 runs out of memory",
        ),
        ("1..64", lambda n: 0.4 * n * n + 1 if n <= 48 else 6 * n, 64, "may not fit, since 48 takes more than 64"),
        ("1..512", lambda n: 100 + 30 * n if n <= 48 else 5 * n, 200, "201 runs out of memory; not every smaller n"),
        ("1..8", lambda n: 2000 if n == 1 else 200 * n, 5, "not every smaller n fits: 1 runs out of memory"),
        ("3..4", lambda n: trained(5, stopped=True), 4, "only the first 5 steps were run"),
        ("1..512", lambda n: 100 + 10 * min(n, 4), 512, "the script may ignore or cap n"),
        ("1..512", lambda n: 95 + 10 * n + 0 / (n > 1), 90, "fits n 90 with 5.0 MiB to spare, and 91 runs out"),
        ("3..6", lambda n: 100 * n / (n < 5), None, "n 4 fits, but n 5 could not be measured: division by zero"),
        ("3..6", lambda n: trained(4 // n), None, "n 4 fits, but n 5 could not be measured: it took no optimizer step"),
    ],
)
def test_one_environment(stated, monkeypatch, values, peak, largest, words):
    publish(stated, [0])
    pretend(monkeypatch, lambda args, has: peak(int(args[0])))
    code, result = fit(f"repro/ --vary n={values} -- {{n}}")
    assert (result.fits[0].largest, code) == (largest, 0 if largest else 125)
    assert words in sentence(result)


def test_a_command_line_has_the_value_filled_in_and_keeps_the_shells_variables(stated):
    Path("repro/run.py").write_text(SCRIPT)
    stated.add("torch", "2.4.0")
    for name, version in (("numpy", "1.26.4"), ("setuptools", "69.0.0")):
        stated.add(name, version)
    options = bisect_vram.Options(device="virtual")
    line = "n=$(( {n} * 2 )); python repro/run.py ${n}"
    assert bisect_vram.fit(command=line, vary="n=4..5", options=options).fits[0].peak == 10 * MIB


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--vary batch -- {batch}", "is not a name and a range"),
        ("--vary n=0.5..2 -- {n}", "whole numbers"),
        ("--vary n=1.. -- {n}", "is not a name and a range"),
        ("--vary n=9..2 -- {n}", "Write --vary n=2..9"),
        ("--vary n=1..2 --vary m=1..2 -- {n}", "may be given once"),
        ("--vary n=1..2 -- {m} ${n}", "{n} is not in the arguments"),
        ("--vary n=1..2 --env . --package core 1.0.. -- {n}", "--package does not go with it"),
        ("--vary n=1..2 --env . --with core -- {n}", "--env is measured as it is"),
    ],
)
def test_bad_input(stated, capsys, line, words):
    assert cli.main(["fit", "repro/", "--device=virtual", *line.split()]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.slow
def test_a_script_that_halves_its_own_batch_does_not_fit(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(HALVES)
    options = bisect_vram.Options(device="virtual", capacity=128 * MIB)
    result = bisect_vram.fit(tmp_path / "train.py", vary="n=4..5", env=torch_env, args=["{n}"], options=options)
    assert "train.py fits n 4 with 6.0 MiB to spare, and 5 runs out of memory" in sentence(result)
