"""Configs and command lines of sd-scripts, on a small repository that has its layout and states its own peak."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest
from support.versions import START, GitRepo

import bisect_vram
from bisect_vram import InputError, Options
from bisect_vram.experiment.repros import load_repro
from bisect_vram.support.sizes import MIB

TRAIN_UTIL = """
import types, toml

def read_config_from_file(args, parser):
    return parser.parse_args(namespace=types.SimpleNamespace(**toml.flat(args.config_file)))

class BaseDataset:
    def make_buckets(self):
        self.buckets_indices = [types.SimpleNamespace(batch_index=n) for size in (1, 50) for n in range(size)]
        self._length = 51
"""
TOML = """
import json
def flat(path):
    return {line.split(" = ")[0]: json.loads(line.split(" = ")[1]) for line in open(path) if " = " in line}
"""
#: It takes SCALE MiB for each 1,000 pixels of a batch.
PROGRAM = """
import argparse, glob, json, struct
from library import train_util
from _bisect_vram.probe import meter, process
parser = argparse.ArgumentParser()
parser.add_argument("--config_file")
parser.add_argument("--train_batch_size", type=int)
args = train_util.read_config_from_file(parser.parse_args(), parser)
(dataset := train_util.BaseDataset()).make_buckets()
print(json.dumps(vars(args) | {"batches": dataset._length}))
pictures = glob.glob(args.train_data_dir + "/*_*/*.png")[: args.train_batch_size]
sizes = [struct.unpack(">II", open(path, "rb").read()[16:24]) for path in pictures]
peak = sum(width * height for width, height in sizes) // 1000 * SCALE << 20
process.meter._peaks[0] = meter.Counters(peak, peak)
"""
LORA = """
[model]
pretrained_model_name_or_path = "mine.safetensors"
network_module = "networks.lora"
[training]
train_data_dir = "D:/cat/pictures"
output_dir = "output"
resolution = "100,200"
train_batch_size = 2
max_train_steps = 1500
sample_every_n_steps = 500
"""


@pytest.fixture
def repo(stated, tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_VRAM_COLD", "1")
    for name in ("torch 2.4.0", "torchvision 0.19.0", "numpy 1.26.4", "numpy 2.0.0", "setuptools 69.0.0"):
        stated.add(*name.split())
    stated.add("opencv-python-headless", "4.8.1.78", requires=["numpy"])
    stated.add("toml", "0.10.2", {"toml.py": TOML})
    made = GitRepo(tmp_path / "clone", START + timedelta(days=30))
    files = {"library/train_util.py": TRAIN_UTIL, "requirements.txt": "opencv-python==4.8.1.78\ntoml==0.10.2\n-e .\n"}
    files |= {"library/__init__.py": "", "setup.py": 'import setuptools\nsetuptools.setup(name="library")\n'}
    made.commit("first", files | {"sdxl_train_network.py": PROGRAM.replace("SCALE", "1")}, tag="v0.9.0")
    made.commit("second", {"sdxl_train_network.py": PROGRAM.replace("SCALE", "2")}, tag="v0.9.1")
    Path("lora.toml").write_text(LORA)
    Path("mine.safetensors").write_bytes(b'{"conditioner.embedders.1.model.logit_scale": {}}')
    return made


def options(repo, **more):
    repos = {"sd-scripts": str(repo)}
    return Options(device="virtual", explain=False, repos=repos, out=repo.path.parent / "out", **more)


def test_a_config_is_a_repro_by_itself(repo, tmp_path):
    Path("lora.toml").write_text(LORA, "utf-16")  # as PowerShell saves it
    result = bisect_vram.measure("lora.toml", options=options(repo))
    [point], report = result.points, (tmp_path / "out/report.md").read_text()
    assert point.metrics["peak"] == 80 * MIB  # two pictures of 100x200, on the newest tag
    assert point.packages["numpy"] == "1.26.4" and "opencv-python" not in point.packages
    seen = json.loads(re.search(r"\{.*\}", (tmp_path / "out" / point.log).read_text())[0])
    assert (seen["max_train_epochs"], seen["sample_every_n_epochs"], seen["batches"]) == (2, 2, 3)
    assert [(each.name, each.source) for each in result.stand_ins] == [("D:/cat/pictures", "pictures of 100x200")]
    for words in ("1,500 steps is cut", "sd-scripts v0.9.1 is used", "only for data of that shape"):
        assert words in report
    assert Path("lora.toml").read_text("utf-16") == LORA and not Path("D:").exists()


def test_tags_are_shown_as_tags_and_saved_as_hashes(repo, tmp_path):
    line = "python sdxl_train_network.py --config_file lora.toml 2>&1 | tee log.txt"
    result = bisect_vram.run("sd-scripts", "v0.9.0..v0.9.1", command=line, options=options(repo))
    first, report = repo.git("rev-parse", "v0.9.0^{commit}"), (tmp_path / "out/report.md").read_text()
    assert [(each.before, each.before_bytes, each.after_bytes) for each in result.changes] == [
        (first, 40 * MIB, 80 * MIB)
    ]
    assert "v0.9.0 → v0.9.1" in report and first[:10] not in re.sub(r"\(http.*?\)", "", report)


def test_a_clone_is_run_with_its_own_requirements_and_flags_win(repo):
    repo.git("switch", "-q", "--detach", "v0.9.0")
    line = "cd clone && python sdxl_train_network.py --config_file ../lora.toml --train_batch_size 5"
    (repo.path / "mine.safetensors").touch()
    result = bisect_vram.measure(command=line, options=options(repo))
    assert result.points[0].metrics["peak"] == 100 * MIB and result.points[0].packages["toml"] == "0.10.2"
    assert not [note for note in result.notes if note.kind == "not-installed"]


def test_fit_speaks_only_of_the_pictures_that_were_assumed(repo, tmp_path):
    args = ["--train_batch_size", "{batch}"]
    bisect_vram.fit("lora.toml", vary="batch=3..3", args=args, options=options(repo))
    report = (tmp_path / "out/report.md").read_text()
    assert "120.0 MiB" in report and "pictures of 100x200" in report and "only for data of that shape" in report


def test_another_package_that_was_built_for_numpy_1_gets_it(repo, stated):
    refuses = 'import numpy\nif numpy.__version__ > "2": raise ImportError("numpy.core.multiarray failed to import")'
    stated.add("core", "1.0", {"core.py": f"{refuses}\nMIB = 5"}, requires=["numpy"])
    [point] = bisect_vram.measure("repro", options=options(repo)).points
    assert (point.status, point.packages["numpy"]) == ("ok", "1.26.4")


def loaded(tmp_path, text, **more):
    (tmp_path / "a.toml").write_text(text.replace("MODEL", "pretrained_model_name_or_path").replace("; ", "\n"))
    return load_repro(str(tmp_path / "a.toml"), Options(**more), cwd=tmp_path)


@pytest.mark.parametrize(
    ("text", "program", "shapes"),
    [
        (r"MODEL = 'D:\m\juggernautXL_v9.safetensors'; network_dim = 8", "sdxl_train_network.py", "sdxl"),
        ("MODEL = '/m/a.safetensors'; learning_rate_te1 = 1e-6; vae = '/v.pt'", "sdxl_train.py", "sdxl sdxl/vae"),
        ("MODEL = '/m/v1-5-pruned.ckpt'; network_module = 'lycoris.kohya'", "train_network.py", "sd15"),
        ("MODEL = '/m/a.safetensors'; v2 = true; vae = ''", "train_db.py", "sd2.1"),
        ("MODEL = '/flux1-dev.safetensors'; ae = '/ae.safetensors'", "flux_train.py", "flux-dev flux-dev/vae"),
        ("MODEL = '/sd3.5_large.safetensors'; network_module = 'n.lora_sd3'", "sd3_train_network.py", "sd3.5-large"),
    ],
)
def test_the_settings_tell_the_program_and_the_shapes(tmp_path, text, program, shapes):
    workload = loaded(tmp_path, text)
    assert workload.script == program
    assert sorted(each.source for each in workload.stand_ins.values()) == shapes.split()


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("MODEL = '/m/dream_v1.5.safetensors'; resolution = 1024; no_half_vae = true", "Name the program"),
        ("MODEL = '/m/mine.safetensors'; ae = '/ae.safetensors'", "--model '/m/mine.safetensors=SHAPE'"),
        ("MODEL = 'sdxl'; train_data_dir = '/pictures'", "--resolution"),
        ("MODEL = 'sdxl'; dataset_config = '/elsewhere/data.toml'", "--dataset_config FILE"),
        ("MODEL = 'sdxl'; network_weights = '/w.safetensors'; dim_from_weights = true", "--network_weights FILE"),
        ("[[datasets]]; resolution = 512", "A dataset config goes with"),
    ],
)
def test_no_size_is_guessed(tmp_path, text, advice):
    with pytest.raises(InputError) as error:
        loaded(tmp_path, text)
    assert advice in error.value.hint


def test_a_dataset_config_beside_the_settings_gives_each_folder_its_size(tmp_path):
    subset = "[[datasets]]\n{}\n[[datasets.subsets]]\nimage_dir = '{}'\n"
    datasets = subset.format("batch_size = 3", "/a") + subset.format("resolution = [768, 512]", "/b")
    (tmp_path / "data.toml").write_text(f"[general]\nresolution = 512\n{datasets}{subset.format('', '.')}")
    text = r"MODEL = '/m.safetensors'; dataset_config = 'C:\x\data.toml'; optimizer_type = 'AdamW8bit'"
    workload = loaded(tmp_path, text, models={"/m.safetensors": "sdxl"})
    data = {name: (each.source, each.data.options["count"]) for name, each in workload.stand_ins.items() if each.data}
    assert data == {"/a": ("pictures of 512x512", 6), "/b": ("pictures of 768x512", 2)}
    assert workload.script == "sdxl_train.py" and "bitsandbytes" in workload.requirements
