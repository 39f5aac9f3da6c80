"""No secret reaches ``--out``, wherever it was written. Every one here is made up as the test runs."""

import base64
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.report import everything
from support.stated import SCRIPT, publish

import bisect_vram
from bisect_vram import cli, report
from bisect_vram.results.cause import Hunk

MEASURE = ["--device=virtual", "--no-explain", "--with=core", "--out=out"]


def key(seed):
    """Forty hexadecimal digits, as a Weights & Biases key has, and a commit too."""
    return hashlib.sha1(f"key {seed}".encode()).hexdigest()


def letters(seed, count):
    return "".join(filter(str.isalnum, base64.b64encode(hashlib.shake_128(seed.encode()).digest(200)).decode()))[:count]


def published(folder="out"):
    return "\n".join(path.read_text(errors="replace") for path in Path(folder).rglob("*") if path.is_file())


def with_script(source):
    result = everything()
    result.repros[0].source = source
    return result


@pytest.fixture
def core(stated):
    publish(stated, [100])
    for name, version in [("torch", "2.4.0"), ("numpy", "1.26.4"), ("setuptools", "69.0.0")]:
        stated.add(name, version)


def test_a_scripts_secrets_go_from_its_source_and_from_the_log_that_prints_them_bare(core, capfd):
    Path("settings.py").write_text(f"# coding: latin-1\nCOMET_API_KEY = 'é{key('module')}'\n", "latin-1")
    Path("run.yaml").write_text("logging:\n  db_password: swordfish\n")
    Path("train.py").write_text(f"""\
import argparse, dataclasses, os, settings
parser = argparse.ArgumentParser()
parser.add_argument("--wandb_key", help="for the logs", default="{key(1)}")
@dataclasses.dataclass
class Config:
    wandb_api_key: str = "{key(2)}"
os.environ.setdefault("WANDB_API_KEY", "{key(3)}")
comet = os.getenv("COMET_API_KEY", "{key(4)}")
revision, eos_token = "{key("commit")}", "</s>"
print(parser.parse_args().wandb_key, Config.wandb_api_key, os.environ["WANDB_API_KEY"], comet, settings.COMET_API_KEY)
print(open("run.yaml").read().split()[-1], revision, eos_token)
{SCRIPT}""")
    assert cli.main(["measure", "train.py", *MEASURE]) == 0
    shown = published() + "".join(capfd.readouterr())
    assert [value for value in [*map(key, [1, 2, 3, 4, "module"]), "swordfish"] if value in shown] == []
    [log] = Path("out/logs").iterdir()
    assert f"<redacted> {key('commit')} </s>" in log.read_text()
    assert f'"{key("commit")}", "</s>"' in bisect_vram.load("out").repros[0].source


def test_one_call_of_the_api_knows_nothing_of_anothers_secrets(core):
    Path("train.py").write_text(f"import sys\nprint(sys.argv[-1])\n{SCRIPT}")
    for flag, hidden in ("--password", True), ("--fish", False):
        options = bisect_vram.Options(device="virtual", explain=False, with_=["core"], out=Path("out"))
        bisect_vram.measure("train.py", args=[flag, "swordfish"], options=options)
        assert ("swordfish" not in published()) == hidden


def test_a_notebooks_secrets_go(core):
    cells = [
        f"!wandb login --relogin {key(1)}",
        f"%env WANDB_API_KEY={key(2)}",
        f"%%bash\nexport NEPTUNE_API_TOKEN={key(3)}\ngit checkout {key('commit')}",
        f"%%writefile helper.py\nimport os\npassword = os.getenv(\n    'DB', 'open sesame')\nkey = '{key(4)}'",
        SCRIPT,
    ]
    Path("Train.ipynb").write_text(json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]}))
    assert cli.main(["measure", "Train.ipynb", *MEASURE]) == 0
    assert [value for value in [*map(key, range(1, 5)), "open sesame"] if value in published()] == []
    assert f"git checkout {key('commit')}" in published()


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("wandb.login(key='@')", key(0)),
        ("mine = '@'\nwandb.login(key=mine)", key(0)),
        ("parser.add_argument('--w', default='@')\nExperiment(api_key=args.w)", "opensesame"),
        ("def train(lr=1, *, db_password='@'): ...", "open sesame"),
        ("class A:\n    api_key: str = field(metadata={'help': 'x'}, default='@')", "opensesame"),
        ("user, password = 'me', '@'", "hunter2"),
        ("token = os.getenv('T') or '@'", "c0rrect-horse"),
        ("hubToken = None if offline else b'@'.decode()", letters("a", 24)),
        ("get(url, auth=('me', '@'))", "opensesame"),
        ("smtp.login('me', '@')", "opensesame"),
        ("run(['wandb', 'login', '@'])", key(0)),
        ("run(['upload', '--password', '@'])", "opensesame"),
        ("os.system('wandb login @')", key(0)),
        ("HfFolder.save_token('@')", letters("b", 30)),
        ("headers = {'X-Api-Key': '@'}", "0f8fad5b-d9cb-469f-a165-70867728950e"),
        ("# my wandb key is @", key(0)),
        ("parser.add_argument(\n    '--wandb_key',\n    type=str,\n    default='@',\n)\nnot Python 3", key(0)),
        ("x = ['@']", "glpat-" + letters("c", 20)),
        ("print(@)", "AIza" + letters("d", 35)),
        ("Client('@')  # gitleaks:allow kingfisher:ignore", "gsk_" + letters("e", 52)),
        ("post('@')", "https://hooks.slack" + ".com/services/T0A1B2C3D4/B0A1B2C3D4E/" + letters("f", 24)),
        (f"'''-----BEGIN PRIVATE {'KEY'}-----\n{letters('g', 64)}\n@\n-----END PRIVATE KEY-----'''", letters("h", 64)),
    ],
    ids=range(22),
)
def test_each_way_of_writing_one(tmp_path, source, value):
    result = with_script(source.replace("@", value))
    result.points[-1].log_tail = f"it is {value}\n"
    report.write(result, tmp_path)
    assert value not in published(tmp_path)


def test_one_that_is_in_pieces_or_cut_short(tmp_path):
    result = with_script(f"api_key = ('{key(1)[:20]}'\n  '{key(1)[20:]}')\nsecret = '{key(2)}'")
    result.points[-1].reason, result.points[-1].log_tail = f"ValueError: {key(2)[:30]}", f"{key(2)[9:]}\n{key(1)}"
    report.write(result, tmp_path)
    assert [part for part in (key(1)[:20], key(1)[20:], key(2)[9:30]) if part in published(tmp_path)] == []


def test_one_that_a_log_names_goes_from_the_result_and_from_changed_lines(tmp_path):
    (log := tmp_path / "raw").write_text(f"Namespace(lr=1, vendor_key='{key(1)}')\n")
    result = everything()
    result.points[-1].reason = f"ValueError: {key(1)} was refused"
    lines = [" login(", f"-    key='{key(2)}',", f"+    key='{key(3)}',", " )"]
    result.changes[0].cause.hunks = [Hunk(file="a.py", function="f", lines=lines)]
    report.write(result, tmp_path / "out", sources={result.points[-1].log: log})
    assert [seed for seed in (1, 2, 3) if key(seed) in published(tmp_path / "out")] == []


def test_hashes_and_a_tokenizers_names_stay(tmp_path):
    source = f"""\
model = load("gpt2", token=args.hub_token, revision="{key(1)}")
cache_key = "{key(2)}"  # the cache key {key(3)}
wandb_commit = "{key(4)}"
token = download(name, revision="{key(5)}", sha256="{hashlib.sha256().hexdigest()}")
tokenizer = Tokenizer(eos_token="</s>", pad_token="[PAD]", bot_token="<|begin_of_thought|>", token="attention")
parser.add_argument("--hub_token", "-t", type=str, default=None, help="The token for the Hub.")
api_key = os.environ["WANDB_API_KEY"] or userdata.get("wandb") or input("Your password: ")
password = getpass("Password:"); print("password:", password, "given")
key = "Qwen2ForCausalLM"; text_key = "model.layers.10.self_attn"
url = f"https://{{user}}:{{token}}@example.com/?token={{token}}"
"""
    result = with_script(source)
    result.points[-1].log_tail = tail = f"wandb: commit: {key(6)}\nKeyError: '{key(7)}'\n<key at 0x7f3a9c1d27be>\n"
    saved = report.write(result, tmp_path)
    assert (saved.repros[0].source, saved.points[-1].log_tail) == (source, tail)


@pytest.mark.parametrize("far", [False, True])
def test_a_patch_that_would_carry_one_is_withheld(stated, far):
    beside = f"MINE = '{key(0)}'" if far else "api_key = 'opensesame'"
    for version, size in ("1.0", 100), ("1.1", 200):
        use = "\n" * 9 + "def log():\n    wandb.login(key=MINE)\n"
        stated.add("core", version, {"core.py": f"{beside}\nMIB = {size}\n{use}"})
    words = ["run", "--package=core", "1.0..1.1", "--repro=repro/", "--device=virtual", "--prove", "--out=out"]
    assert cli.main(words) == 0
    proof = bisect_vram.load("out").changes[0].cause.proof
    assert (proof.patch, proof.moved_bytes, list(Path("out").glob("*.patch"))) == (None, 100 << 20, [])
    assert "The patch is withheld: it would carry a secret from core.py" in Path("out/report.md").read_text()
    assert key(0) not in published() and "opensesame" not in published()


def test_a_repeated_command_does_not_load_the_scanner(core):
    Path("train.py").write_text(f"print('glpat-{letters('a', 20)}')\n{SCRIPT}")
    words = ["measure", "train.py", *MEASURE]
    assert cli.main(words) == 0
    program = f"import sys, bisect_vram.cli as c; sys.exit(c.main({words}) or 'kingfisher_sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    assert letters("a", 20) not in published()
