"""``check``, over findings that real matrices made from made-up packages, and over the shipped ones."""

import json
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import bisect_vram
from bisect_vram import Options, cli
from bisect_vram.support import shipped

MIB = 1 << 20
SIZES = {"1.0": 100, "1.1": 300, "1.2": 300, "1.3": 100, "1.4": 50, "1.5": 150}


def site(world, *matrices, **keywords):
    outs = []
    for text in matrices:
        (world.folder / "matrix.toml").write_text(text if "repros" in text else f'repros = ["./repro"]\n{text}')
        outs.append(world.night(options={"jobs": 1}, **keywords)[1])
    return bisect_vram.history(outs, out="site")


@pytest.fixture
def check(capsys):
    """Returns the exit code, what was printed and what ``--json`` printed."""

    def ask(text, *words, findings=("--findings", "site/findings.json")):
        Path("env.txt").write_text(text)
        capsys.readouterr()
        code, printed = cli.main(["check", "env.txt", *findings, *words]), capsys.readouterr().out
        assert cli.main(["check", "env.txt", *findings, *words, "--json"]) == code
        return code, printed, json.loads(capsys.readouterr().out)

    return ask


def brief(found):
    return [(each["introduced"], each["fixed"], each["bytes"] // MIB) for each in found]


def test_rises_savings_and_reach(world, check):
    world.publish("core", *SIZES)
    world.peak = lambda versions: SIZES[versions["core"]]
    site(world, 'versions.core = "1.0..1.5"', bisect=True)
    runs = len(world.runs)

    code, printed, answer = check("core==1.2\ntorch==2.4.0")
    assert (code, brief(answer["findings"])) == (1, [("1.1", "1.3", 200)])
    assert answer["findings"][0].items() >= {"package": "core", "scenario": "repro", "device": "virtual a100"}.items()
    assert brief(answer["savings"]) == [("1.3", None, -200), ("1.4", None, -50)]
    for words in ("+200.0 MiB in peak of repro", "virtual a100 (confirmed)", "Upgrade to core==1.3. Or: Pin core==1.0"):
        assert words in printed
    assert "(seen once)" in printed and "at 1.0, 1.1, 1.2, 1.3, 1.4, 1.5." in printed
    assert "not cleared: torch 2.4.0" in printed

    code, printed, answer = check("core==1.3")
    assert (code, answer["findings"]) == (0, []) and "No known rise applies to core 1.3" in printed
    # The fall at 1.3 only undoes a rise that 1.0 never had.
    assert brief(check("core==1.0")[2]["savings"]) == [("1.4", None, -50)]

    for stated, status, rises, possible in [
        ("core==0.9", "older", [], []),
        ("core==1.0.5", "gap", [], ["1.1"]),
        ("core==1.1.5", "gap", ["1.1"], []),
        ("core==1.2.5", "gap", [], ["1.1"]),
        ("core==1.3.5", "gap", [], []),
        ("core==2.0", "newer", ["1.5"], []),
        ("core>=1", "unclear", [], []),
        ("core==1.6.dev0", "unclear", [], []),
    ]:
        code, printed, answer = check(stated)
        assert [each["status"] for each in answer["reach"]] == [status], stated
        assert [[each["introduced"] for each in answer[key]] for key in ("findings", "possible")] == [rises, possible]
        assert code == len(rises) and "not cleared: core" in printed and "No known rise" not in printed
    assert "It stood in 1.5; this scenario was not measured on 2.0." in check("core==2.0")[1]
    assert len(world.runs) == runs


def test_a_rise_seen_once_says_so_and_its_cause_stays_text(world, check):
    world.publish("core", *SIZES)
    world.peak = lambda versions: SIZES[versions["core"]]
    history = site(world, 'versions.core = "1.0"', 'versions.core = "1.2"')
    history.findings[0].cause = "[red]<b>it</b>[/red]\x1b[2J"
    Path("site/findings.json").write_bytes(msgspec.json.encode(history))
    code, printed, _ = check("core==1.2")
    assert code == 1 and "(seen once; somewhere in this range)" in printed and "1 known rise applies (seen" in printed
    assert "Cause: [red]<b>it</b>[/red]\n" in printed
    assert "1.1 may have it" in check("core==1.1")[1]


@pytest.fixture
def survey(world):
    """Gemma 2 rises at 1.1, and only its training is fixed at 1.2. Gemma rises by less at 1.2."""
    for name in ("torch", "accelerate", "bitsandbytes", "setuptools", "numpy"):
        world.publish(name, "2.4.0")
    world.publish("transformers", "1.0.0", "1.1.0", "1.2.0")
    sizes = {"train-gemma2": [100, 900, 100], "generate-gemma2": [100, 500, 500], "train-gemma": [100, 100, 200]}

    def peak(versions):
        own = sizes.get(world.jobs[-1].workload.name.removeprefix("survey:"), [100, 300, 300])
        return own[int(versions["transformers"][2])]

    world.peak = peak
    repros = json.dumps([f"survey:{name}" for name in sizes])
    site(world, f'repros = {repros}\nmetrics = ["peak"]\nversions.transformers = "1.0.0..1.2.0"', bisect=True)
    return world


def test_each_scenario_is_fixed_apart_and_the_script_puts_its_own_first(survey, check):
    def listed(*words):
        found = check("transformers==1.2.0", *words)[2]["findings"]
        return [(each["scenario"], each["bytes"] // MIB, each["fixed"], each["matches"]) for each in found]

    gemma2, gemma = ("survey:generate-gemma2", 400, None), ("survey:train-gemma", 100, None)
    assert listed() == [(*gemma2, []), (*gemma, [])]
    for script, expected in [
        ('load("google/gemma-2b")  # not Gemma2\nloss.backward()', [(*gemma, ["gemma", "train"]), (*gemma2, [])]),
        ('load("google/gemma-2-9b").generate()', [(*gemma2, ["gemma2", "generate"]), (*gemma, [])]),
        ("Gemma2ForCausalLM(config)", [(*gemma2, ["gemma2"]), (*gemma, [])]),
        ("LlamaForCausalLM(config).train()", [(*gemma2, []), (*gemma, [])]),
    ]:
        Path("train.py").write_text(script)
        assert listed("--repro", "train.py") == expected
        told = f"Of these, {'1' if expected[0][-1] else 'none'} matches train.py."
        assert told in " ".join(check("transformers==1.2.0", "--repro", "train.py")[1].split())
    Path("mine").mkdir()
    for name, text in {
        "repro.toml": 'script = "train.py"\nargs = ["{repro}/settings.yaml"]',
        "train.py": "",
        "settings.yaml": "model: google/gemma-2b",
    }.items():
        Path("mine", name).write_text(text)
    assert listed("--repro", "./mine") == [(*gemma, ["gemma"]), (*gemma2, [])]
    assert "Also in generate-gemma2 (+400.0 MiB)" in check("transformers==1.1.0")[1]


def test_run_and_triage_mention_a_finding_that_matches(survey, monkeypatch, capsys):
    monkeypatch.setattr(shipped, "FINDINGS", Path("site/findings.json"))
    options = Options(device="virtual", explain=False, jobs=1)

    def mentioned(result):
        return [note.message for note in result.notes if note.kind == "known-finding"]

    script = "import transformers\ntransformers.Gemma2ForCausalLM\n"
    Path("mine.py").write_text(script)
    Path("other.py").write_text(script.replace("Gemma2", "Llama"))
    words = ["run", "--package", "transformers", "1.0.0..1.1.0", "--device", "virtual", "--no-explain", "--jobs", "1"]
    for repro, expected in [("mine.py", True), ("survey:*-gemma2", True), ("other.py", False)]:
        assert cli.main([*words, "--repro", repro, "--metric", "peak"]) == 0
        printed = capsys.readouterr().out
        assert bool(re.search(r"matches a known finding: .* train-gemma2 .* 1\.1\.0", printed)) == expected, printed

    for text, opening in [
        ("More memory. Works on transformers 1.0.0, fails on 1.1.0.", "This matches a known finding"),
        ("Memory is not freed. transformers 1.1", "A known rise may affect this script"),
    ]:
        Path("issue.md").write_text(f"{text}\n```python\n{script}```\n")
        [note] = mentioned(bisect_vram.triage("issue.md", yes=True, options=options))
        assert note.startswith(opening) and "train-gemma2" in note


def test_what_cannot_be_read_is_named(world, capsys):
    world.publish("core", "1.0")
    site(world, 'versions.core = "1.0"')
    Path("empty.txt").write_text("")
    Path("env.txt").write_text("core==1.0")
    Path("binary.lock").write_bytes(bytes(range(256)))
    for words in (
        ["missing.txt"],
        ["empty.txt"],
        ["binary.lock"],
        ["repro"],
        ["env.txt", "--findings", "empty.txt"],
        ["env.txt", "--findings", "night1"],
        ["env.txt", "--repro", "missing.py"],
    ):
        capsys.readouterr()
        assert cli.main(["check", *words]) == 2
        error = capsys.readouterr().err
        assert words[-1] in error and "Traceback" not in error


@pytest.mark.parametrize("activated", [True, False])
def test_the_current_environment_is_the_default(tmp_path, monkeypatch, activated):
    packages = tmp_path / "lib/python3.11/site-packages"
    (packages / "peft-0.12.0.dist-info").mkdir(parents=True)
    (packages / "peft-0.12.0.dist-info/METADATA").write_text("Name: peft\nVersion: 0.12.0\n")
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path) if activated else "")
    if not activated:
        monkeypatch.syspath_prepend(packages)
    assert [each.installed for each in bisect_vram.check().reach if each.package == "peft"] == ["0.12.0"]


def test_the_shipped_data_names_the_gemma_2_rise_with_no_network_and_no_torch(tmp_path):
    (tmp_path / "env.txt").write_text("transformers==5.21.0")
    program = (
        "import sys; from bisect_vram import cli; "
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'subprocess.Popen') and sys.exit(3)); "
        "code = cli.main(['check', 'env.txt']); sys.exit(4 if {'torch', 'matplotlib'} & {*sys.modules} else code)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 1, done.stderr
    assert re.search(r"GiB in peak of train-gemma2.* 5\.21\.0, on virtual a100", done.stdout)
    assert re.search("Cause: .*Gemma2PreTrainedModel.*eager_attention_forward", done.stdout)
    assert "Pin transformers==5.20.2" in done.stdout


def test_the_shipped_data_names_the_float32_adapters(tmp_path):
    (tmp_path / "env.txt").write_text("peft==0.12.0")
    found = bisect_vram.check(tmp_path / "env.txt").findings
    [rise] = [each for each in found if "survey:tune-lora" in (each.scenario, *each.also_in)]
    assert (rise.before, rise.introduced) == ("0.11.1", "0.12.0")
    assert re.search("_cast_adapter_dtype.*casts to float32 in 0.12.0", rise.cause)
    assert "autocast_adapter_dtype=False" in rise.way_out[0]
    assert rise.certainty != "seen once" and "Pin `peft==0.11.1`." in rise.way_out


def test_the_shipped_data_is_small_and_holds_no_source_path_or_address():
    text = shipped.FINDINGS.read_text()
    assert len(text.encode()) < 2_000_000
    assert not re.search(r'://|<path>|<cache>|["\s(]~?/\w+/|"lines":\["', text)
