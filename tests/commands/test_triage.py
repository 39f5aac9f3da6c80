"""Real environments and runs, from an index on loopback whose peft states its own peak."""

import os
import pty
import sys
from datetime import timedelta

import pytest
from support.stated import SCRIPT
from support.versions import START

import bisect_vram
from bisect_vram import InputError, Options, cli, report
from bisect_vram.commands.triage.card import on_card, read_card
from bisect_vram.commands.triage.plan import make_plan
from bisect_vram.results.cause import Advice, Cause
from bisect_vram.support.sizes import GIB, MIB

CODE = "```python\nimport peft\nprint(peft.__name__)\n```\n"
RANGE = "Works on peft 0.1.0, fails on 0.3.0.\n"
MORE = "It takes more memory.\n\n"


@pytest.fixture
def world(stated, monkeypatch):
    """Publishes a peft 0.N.0 for each size. accelerate 1.1.0 adds 50 MiB, and None is a release that crashes."""
    monkeypatch.setenv("BISECT_VRAM_COLD", "1")
    for name, version in [("torch", "2.4.0"), ("numpy", "1.26.4"), ("setuptools", "69.0.0")]:
        stated.add(name, version)
    for minor in range(2):
        stated.add("accelerate", f"1.{minor}.0", {"accelerate.py": f"MIB = {50 * minor}"})

    def publish(*sizes):
        for minor, size in enumerate(sizes, start=1):
            files = {"core.py": f"import accelerate\nMIB = {size} + accelerate.MIB", "peft.py": SCRIPT}
            stated.add("peft", f"0.{minor}.0", files, requires=["accelerate"])

    return publish


def triage(tmp_path, text, **options):
    (tmp_path / "issue.md").write_text(text)
    options = Options(device="virtual", explain=False, out=tmp_path / "out", **options)
    return bisect_vram.triage("issue.md", yes=True, options=options), (tmp_path / "out/report.md").read_text()


def steps(result):
    return [(change.package, change.before, change.after, change.direction) for change in result.changes]


def test_a_range_is_searched_on_the_reporters_card_with_the_rest_held(world, tmp_path):
    world(100, 200, 200, 100, 100)
    result, reply = triage(tmp_path, f"{MORE}{RANGE}{CODE}- Accelerate version: 1.0.0\n- GPU: RTX 3060\n\ncc @someone")
    assert steps(result) == [("peft", "0.1.0", "0.2.0", "regression"), ("peft", "0.3.0", "0.4.0", "fix")]
    assert {point.packages["accelerate"] for point in result.points} == {"1.0.0"}
    assert (result.device.name, round(result.device.capacity / GIB)) == ("rtx3060", 12)
    for words in ("**Reproduced.**", "virtual rtx3060", "RTX 3060", "peft 0.5.0 fixes it", "The fix came in 0.4.0"):
        assert words in reply
    assert "someone" not in reply and "--yes" not in result.command
    assert bisect_vram.load(tmp_path / "out") == result and bisect_vram.exit_code(result) == 0


@pytest.mark.parametrize(("latest", "outcome"), [(200, "not-fixed"), (150, "partly"), (None, "unknown")])
def test_a_first_bad_version_is_searched_backwards(world, tmp_path, latest, outcome):
    world(100, 200, 200, latest)
    result, reply = triage(tmp_path, f"{CODE}More memory since peft 0.2.0. I have accelerate 1.0.0")
    assert steps(result) == [("peft", "0.1.0", "0.2.0", "regression")]
    assert (result.triage.latest.version, result.triage.latest.outcome) == ("0.4.0", outcome)
    assert "go back with `pip install peft==0.1.0`" in reply


@pytest.mark.parametrize(("text", "peft"), [("peft 0.2, accelerate 1.0.0", "0.2.0"), ("", "0.3.0")])
def test_a_report_with_no_good_version_is_run_once(world, tmp_path, text, peft):
    world(100, 200, 300)
    result, reply = triage(tmp_path, f"Memory is not freed.\n{CODE}{text}")
    assert [point.packages["peft"] for point in result.points] == [peft]
    assert (result.triage.outcome, bisect_vram.exit_code(result)) == ("measured", 0) and "**Measured.**" in reply


def test_a_newer_torch_is_not_taken_for_the_latest_releases_doing(world, stated, tmp_path):
    """The latest peft needs a torch that saves 50 MiB. Both came after --as-of, as when a report is repeated."""
    later = START + timedelta(days=100)
    stated.add("torch", "2.8.0", {"newer_torch.py": ""}, date=later)
    core = "from importlib.util import find_spec\nMIB = {} - 50 * bool(find_spec('newer_torch'))"
    for version, size, torch, date in ("0.1", 100, "2", None), ("0.2", 200, "2", None), ("0.3", 120, "2.8", later):
        files = {"core.py": core.format(size), "peft.py": SCRIPT}
        stated.add("peft", f"{version}.0", files, requires=[f"torch>={torch}"], date=date)
    text = f"Works on peft 0.1.0, fails on 0.2.0.\n{CODE}- torch version: 2.4.0"
    result, reply = triage(tmp_path, text, as_of=f"{START + timedelta(days=50):%Y-%m-%d}")
    assert (result.triage.latest.outcome, result.triage.latest.moved) == ("partly", ["torch 2.8.0"])
    assert "On that torch, your version's peak is 150.0 MiB" in reply


def test_two_environments_are_blamed(world, tmp_path):
    world(100, 100)
    freezes = "Works:\n```\npeft==0.1.0\naccelerate==1.0.0\n```\nFails:\n```\npeft==0.2.0\naccelerate==1.1.0\n```\n"
    freezes = freezes.replace("peft==0.1.0", "ours==1.0\npeft==0.1.0").replace("peft==0.2.0", "ours==2.0\npeft==0.2.0")
    result, reply = triage(tmp_path, CODE + freezes)
    assert (steps(result), result.blame.cleared) == ([("accelerate", "1.0.0", "1.1.0", "regression")], ["peft"])
    assert "**What did it:** accelerate 1.1.0." in reply and "you have it already" in reply


@pytest.mark.parametrize(
    ("sizes", "title", "code"), [((100, 100, 100), "Not reproduced", 0), ((100, None, None), "Not measured", 125)]
)
def test_the_reply_claims_only_what_was_seen(world, tmp_path, sizes, title, code):
    world(*sizes)
    result, reply = triage(tmp_path, RANGE + CODE)
    assert f"**{title}.**" in reply and bisect_vram.exit_code(result) == code


@pytest.mark.parametrize(
    ("sizes", "text", "mismatch", "said"),
    [
        ((100, 100, 110), "Out of memory on peft 0.3.0, fine on 0.1.0.", "symptom", "running out of memory"),
        ((100, 100, 200), "peft 0.3.0 leaks memory, and 0.1.0 is fine.", "symptom", "a leak"),
        ((100, 100, 110), f"{RANGE}Memory went from 10 GB to 14 GB.", "size", "about 4.00 GiB more memory"),
        ((100, 200, 200), "More memory since peft 0.3.0.", "versions", "more memory"),
        ((100, 100, 190), f"{RANGE}It takes twice the memory.", None, None),
        ((100, 100, 200), "More memory since peft 0.3.0.", None, None),
    ],
)
def test_only_what_the_reporter_described_is_reproduced(world, tmp_path, sizes, text, mismatch, said):
    world(*sizes)
    result, reply = triage(tmp_path, f"{text}\n{CODE}")
    assert (result.triage.outcome == "reproduced", result.triage.mismatch) == (not mismatch, mismatch)
    assert ("**Reproduced.**" in reply) == (not mismatch) and "`peak` goes from 150.0 MiB" in reply
    assert not mismatch or (f"**Not reproduced.** You reported {said}." in reply and "What did it" not in reply)
    if mismatch == "size":  # The rise that was seen still gets its cause, and the setting that was tested to undo it.
        advice = Advice(text="Pass `cast=False` to `load`.", saved_bytes=MIB, measured=True, setting="cast=False")
        result.changes[result.triage.instead].cause = Cause(summary="It casts.", advice=[advice])
        report.write(result, tmp_path / "again")
        reply = (tmp_path / "again/report.md").read_text()
        assert "**What caused that rise:** peft 0." in reply and "**To undo that rise:** pass `cast=False`" in reply


def test_a_rise_that_the_issue_does_not_describe_is_told_but_not_called_reproduced(world, tmp_path):
    world(100, 200, 200, 100)
    result, reply = triage(tmp_path, f"The saved adapter is garbled, though memory is fine.\n\n{RANGE}{CODE}")
    assert (result.triage.outcome, bisect_vram.exit_code(result)) == ("rise-found", 0)
    assert "**A rise was found.**" in reply and "**What did it:** peft 0.2.0." in reply
    assert "Reproduced" not in reply and "peft 0.4.0 does better" in reply


def test_a_rise_that_only_undoes_a_fall_is_not_the_reporters(world, tmp_path):
    world(200, 100, 200)
    result, reply = triage(tmp_path, RANGE + CODE)
    assert result.triage.outcome == "not-reproduced" and "peft 0.1.0 does no better" in reply


def test_the_script_gets_no_token_and_nothing_that_it_only_names(world, stated, tmp_path, monkeypatch):
    world(100, 200)
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text("made-up-login")
    (tmp_path / ".env").write_text("A=1")
    secret = ["HF_TOKEN", "GITHUB_TOKEN", "WANDB_API_KEY", "UNSLOTH_PASSWORD", "HF_TOKEN_PATH"]
    for name in secret:
        monkeypatch.setenv(name, "made-up-value")
    monkeypatch.setenv("DATABASE", "postgres://me:made-up-word@db.invalid")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("ORDINARY", "kept")
    script = f"""\
# /// script
# dependencies = ["stranger"]
# ///
import os, peft
assert not os.environ.keys() & {{*{secret}, "DATABASE"}}
assert not os.path.exists(os.environ["HF_HOME"] + "/token") and not os.path.exists(".env")
assert os.environ["HOME"] != {os.environ["HOME"]!r} and os.environ["ORDINARY"] == "kept"
"""
    result, _ = triage(tmp_path, f"Fine on peft 0.1.0.\n```\npip install stranger==1.0\n```\n```python\n{script}```")
    assert [point.status for point in result.points] == ["ok", "ok"]
    assert not any("stranger" in path for path in stated.requests)


@pytest.mark.parametrize("typed", [None, "\n", "y\n"])
def test_it_shows_the_script_and_asks_first(world, stated, tmp_path, monkeypatch, capsys, typed):
    world(100, 200, 200)
    (tmp_path / "issue.md").write_text(
        f"{RANGE}```python\nimport peft  # \x1b[8m[bold]\u202e\npassword = 'exit(3)'\n```"
    )
    keyboard, terminal = pty.openpty()
    with open(keyboard, "w") as keys, open(terminal) as stdin:
        if typed:
            print(typed, end="", file=keys, flush=True)
            monkeypatch.setattr(sys, "stdin", stdin)
        code = cli.main(["triage", "issue.md", "--device=virtual", "--no-explain"])
    assert "import peft  # \\x1b[8m[bold]\\u202e\n   2 | password = 'exit(3)'" in capsys.readouterr().err
    assert code or "exit(3)" not in (tmp_path / "bisect-vram-report/report.md").read_text()
    assert (code, bool(stated.requests)) == ((0, True) if typed == "y\n" else (2, False))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RANGE, "it has no script"),
        (f"{RANGE}```python\nimport peft, my_utils\nrun(open('/no/such.json'))\n```", "run\n.*such.json.*\n.*my_utils"),
        (RANGE * 20_000, "larger than the limit"),
    ],
    ids=["script", "names", "size"],
)
def test_it_says_what_is_missing(stated, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        triage(tmp_path, text)


def test_an_unfamiliar_package_needs_an_import_and_a_version_and_is_pointed_out(stated, tmp_path):
    (tmp_path / "issue.md").write_text("Works on my-lib 1.0, fails on my-lib 1.2\n```py\nimport my_lib\n```")
    plan = make_plan("issue.md", Options(), [], [])
    assert plan.claims.bad == {"my-lib": "1.2"} and "my-lib (NOT well known)" in plan.shown()


@pytest.mark.parametrize(
    ("text", "virtual", "gib"),
    [
        ("- GPU type: NVIDIA GeForce RTX 4090", "rtx4090", None),
        ("Linear(4090, 3090), on a 3090", "rtx3090", None),
        ("my device is a rtx3080ti", "rtx3090", 12),
        ("Accelerator: NVIDIA A100-SXM4-40GB, 40960 MiB", "a100-40gb", None),
        ("GPU: RTX 5090", "rtx5090", None),
        ("RTX 5080", "rtx5090", 16),
        ("on an A10G", "a10", None),
        ("4x H200", "h200", None),
        ("NVIDIA B200", "b200", None),
        ("8xH100", "h100", None),
        ("Colab's T4", "t4", None),
        ("NVIDIA L4. GPU 0 has a total capacity of 21.96 GiB", "l4", 22),
        ("RTX 4060 Ti 16GB", "rtx4090", 16),
    ],
)
def test_the_nearest_virtual_card(text, virtual, gib):
    card = read_card(text)
    assert (card.virtual, card.capacity and round(card.capacity / GIB)) == (virtual, gib)


def test_no_card_is_made_up_and_flags_win():
    assert read_card("t4 = Linear(4090, 3090)  # commit a100f3e, line 2080") is None
    card = read_card("RTX 3060")
    assert on_card(Options(device="virtual:t4"), card) == Options(device="virtual:t4")
    assert on_card(Options(device="virtual", capacity=8 * MIB), card).capacity == 8 * MIB
