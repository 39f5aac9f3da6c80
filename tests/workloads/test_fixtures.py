import json
import math
import os
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.caches import sharing_bytecode

from bisect_vram.support import cache
from bisect_vram.support.errors import TransientError
from bisect_vram.support.progress import Progress
from bisect_vram.workloads.fixtures import files, fingerprint, materialize
from bisect_vram.workloads.workload import Fixture


def make(destination, kind, **options):
    return Path(materialize(Fixture(kind=kind, options=options), destination, Progress()))


def parameters(folder):
    total = 0
    for path in folder.glob("*.safetensors"):
        with path.open("rb") as file:
            header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
        if ".fp16." not in path.name:
            buffers = ("__metadata__", "pos_embed.pos_embed")
            total += sum(math.prod(entry["shape"]) for name, entry in header.items() if name not in buffers)
    return total


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in ("llama", "sdxl", "sd3-medium"):
        make(folder / kind, kind)
    return folder


@pytest.mark.parametrize(
    ("part", "published"),
    [
        ("llama", 8_030_261_248),
        ("sdxl/unet", 2_567_463_684),
        ("sdxl/vae", 83_653_863),
        ("sdxl/text_encoder", 123_060_480),
        ("sdxl/text_encoder_2", 694_659_840),
        ("sd3-medium/transformer", 2_028_328_000),
        ("sd3-medium/vae", 83_819_683),
        ("sd3-medium/text_encoder_3", 4_762_310_656),
    ],
)
def test_models_are_full_size(models, part, published):
    assert parameters(models / part) == published


def test_weights_take_no_disk(models):
    stats = [path.stat() for path in models.rglob("*.safetensors")]
    assert sum(stat.st_size for stat in stats) > 50e9
    assert sum(stat.st_blocks * 512 for stat in stats) < 5e6


def test_a_file_system_without_holes_is_refused_before_it_fills(tmp_path, monkeypatch):
    def filled(descriptor):
        size = os.stat(descriptor).st_size
        return SimpleNamespace(st_size=size, st_blocks=size // 512)

    monkeypatch.setattr(files.os, "fstat", filled)
    with pytest.raises(TransientError, match="without sparse files"):
        files.write_zeros(tmp_path / "model.safetensors", {"weight": (2**16, 2**16)}, "float16")
    assert (tmp_path / "model.safetensors").stat().st_size < 1e8


def test_a_script_cannot_spoil_the_next_run(tmp_path):
    first = make(tmp_path / "first", "images", count=2, width=8, height=8, caption="a dog")
    expected = {path.name: path.read_bytes() for path in first.iterdir()}
    assert sorted(expected) == ["0000.png", "0000.txt", "0001.png", "0001.txt"]
    (first / "0000.png").write_text("overwritten")
    (first / "0000.npz").write_text("latents")
    second = make(tmp_path / "second", "images", count=2, width=8, height=8, caption="a dog")
    assert {path.name: path.read_bytes() for path in second.iterdir()} == expected


def test_a_damaged_cache_entry_is_made_again(tmp_path):
    options = {"count": 1, "width": 3, "height": 5}
    expected = (make(tmp_path / "first", "images", **options) / "0000.png").read_bytes()
    (cached,) = cache.area("fixtures").glob(f"*{fingerprint(Fixture(kind='images', options=options))}/*/0000.png")
    cached.write_bytes(expected[:20])
    assert (make(tmp_path / "second", "images", **options) / "0000.png").read_bytes() == expected


def test_real_weights_are_used_in_place_and_known_by_their_files(tmp_path):
    (tmp_path / "weights").write_text("1")
    real = Fixture(kind="llama", real=str(tmp_path))
    assert materialize(real, tmp_path / "copy", Progress()) == str(tmp_path)
    before = fingerprint(real)
    assert before == fingerprint(real) != fingerprint(Fixture(kind="llama"))
    (tmp_path / "weights").write_text("22")
    assert fingerprint(real) != before


CHECK = """
import json, sys
from pathlib import Path

import diffusers, torch, transformers
from PIL import Image
from safetensors import safe_open

root = Path(sys.argv[1])
compared = 0
for file in root.rglob("config.json"):
    config = json.loads(file.read_text())
    with torch.device("meta"):
        if "architectures" in config:
            kind = getattr(transformers, config["architectures"][0])
            model = kind(kind.config_class.from_pretrained(file.parent))
        else:
            model = getattr(diffusers, config["_class_name"]).from_config(config)
    wanted = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    wanted.pop("encoder.embed_tokens.weight", None)  # T5 ties it to shared.weight.
    saved = {}
    for shard in file.parent.glob("*.safetensors"):
        with safe_open(shard, "np") as tensors:
            saved.update({name: tensors.get_slice(name).get_shape() for name in tensors.keys()})
    assert saved == wanted, (file, set(saved) ^ set(wanted))
    compared += 1
assert compared == 10

assert len(transformers.AutoTokenizer.from_pretrained(root / "llama")("Hello, how are you?").input_ids) == 7
clip = transformers.CLIPTokenizer.from_pretrained(root / "sdxl/tokenizer")("é dog", padding="max_length").input_ids
assert (len(clip), clip[0], clip[-1]) == (77, 49406, 49407) and max(clip[1:6]) < 512
t5 = transformers.T5TokenizerFast.from_pretrained(root / "sd3-medium/tokenizer_3")
assert t5("dog", padding="max_length", max_length=7).input_ids[-3:] == [1, 0, 0]
assert Image.open(sys.argv[2]).convert("RGB").getpixel((5, 3)) == (191, 0, 128)
"""


@pytest.mark.slow
def test_the_real_libraries_read_every_file(models, hf_env, tmp_path):
    image = make(tmp_path / "images", "images", width=6, height=4) / "0000.png"
    command, variables = [Path(hf_env) / "bin/python", "-c", CHECK, models, image], sharing_bytecode(tmp_path)
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
