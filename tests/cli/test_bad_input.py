import subprocess
import sys

import pytest
from support.caches import use_private_uv_cache
from support.versions import LocalIndex

from bisect_vram.cli import main
from bisect_vram.cli.common import parse_threshold
from bisect_vram.results.result import Threshold
from bisect_vram.support.sizes import GIB, MIB, parse_size


@pytest.fixture
def index(monkeypatch, tmp_path):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    use_private_uv_cache(monkeypatch, tmp_path / "uv")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("import torch")
    with LocalIndex() as index:
        index.add("tiny", "1.0")
        index.add("tiny", "2.0")
        yield index.use(monkeypatch)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("run --package nosuch 1.0..2.0 --repro train.py", "nosuch"),
        ("run --package nosuch 1.0..2.0", "nosuch"),
        ("run --package tiny 2.0..1.0 --repro train.py", "1.0..2.0"),
        ("run --package tiny 2.0..2.0 --repro train.py", "2.0"),
        ("run --package tiny 1.0..2.0", "--repro"),
        ("run --package tiny 1.0..2.0 --repro missing.py", "missing.py"),
        ("run --package tiny 1.0..2.0 --repro train.py --metric speed", "speed"),
        ("measure train.py --capacity lots", "lots"),
        ("measure train.py --max 5GiB", "names no metric"),
        ("measure train.py --as-of yesterday", "yesterday"),
        ("measure train.py --python 2.7", "2.7"),
        ("measure train.py --jobs 0", "--jobs"),
        ("measure train.py --threshold 0.05", "unit"),
        ("measure train.py --threshold 2,5%", "2.5%"),
        ("measure train.py --threshold 1,5GiB", "1.5GiB"),
        ("measure train.py --threshold 2%,5%", "more than one"),
        ("measure train.py --threshold 1MiB,2MiB", "more than one"),
        ("measure train.py --env nowhere", "nowhere"),
        ("measure train.py --env . --with numpy", "--env"),
        ("measure train.py --out train.py/report", "--out"),
        ("measure", "nothing to measure"),
    ],
)
def test_one_clear_message(index, capsys, words, named):
    assert main([*words.split(), "--device", "virtual"]) == 2
    err = capsys.readouterr().err
    assert err.count("error: ") == 1 and named in err and "Traceback" not in err


def test_an_unreachable_index(index, capsys):
    index.close()
    assert main(["run", "--package", "tiny", "1.0..2.0", "--repro", "train.py", "--device", "virtual"]) == 125
    err = capsys.readouterr().err
    assert err.count("error: ") == 1 and "127.0.0.1" in err and "Traceback" not in err


@pytest.mark.parametrize("command", ["", "run", "measure", "blame", "matrix", "report", "repros", "doctor", "cache"])
def test_help_imports_nothing_heavy(command):
    words = [sys.executable, "-X", "importtime", "-m", "bisect_vram", *command.split(), "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"matplotlib", "jinja2", "rich", "requests", "ray", "torch"}
    assert f"bisect-vram {command}".strip() in done.stdout


def test_repros_lists_variants(capsys):
    assert main(["repros"]) == 0
    assert {"kbit-lora", "sdxl-finetune:single"} <= set(capsys.readouterr().out.splitlines())


def test_sizes_and_thresholds():
    assert [parse_size(text) for text in ("14.75GiB", "2 gb", "512")] == [14.75 * GIB, 2 * 10**9, 512]
    assert parse_threshold("5%") == Threshold(0.05, 4 * MIB)
    assert parse_threshold("100MiB") == Threshold(0, 100 * MIB)
    assert parse_threshold("1MiB, 10%") == Threshold(0.1, MIB)
