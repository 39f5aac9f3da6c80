"""The shapes that we ship, as the real libraries build them."""

import json
import os
import subprocess
from pathlib import Path

import msgspec
import pytest
from support.caches import sharing_bytecode

from bisect_vram.guest import protocol
from bisect_vram.workloads.fixtures.files import write_json
from bisect_vram.workloads.stand_ins import catalog, checkpoint, single_file

#: After building, diffusers turns the names of each single file back into its own.
CHECK = """
import json, runpy, sys
json.dump(runpy.run_path(sys.argv[1])["build"](sys.argv[2]), sys.stdout, default=str)
print(flush=True)

import torch
from diffusers.loaders import single_file_utils as utils
for convert, shapes, config, wanted in json.load(sys.stdin):
    tensors = {name: torch.empty(shape, device="meta") for name, shape in shapes.items()}
    converted = getattr(utils, convert)(checkpoint=tensors, config=config)
    found = {name: list(tensor.shape) for name, tensor in converted.items()}
    assert found == wanted, (convert, sorted(found.keys() ^ wanted.keys())[:9])
"""
CONVERTERS = {
    "unet": "convert_ldm_unet_checkpoint",
    "vae": "convert_ldm_vae_checkpoint",
    "FluxTransformer2DModel": "convert_flux_transformer_checkpoint_to_diffusers",
    "SD3Transformer2DModel": "convert_sd3_transformer_checkpoint_to_diffusers",
}
DEFAULTS = {"layers_per_block": 2, "addition_embed_type": None, "class_embed_type": None}


@pytest.mark.slow
def test_each_has_its_published_size_and_its_single_file_can_be_read(later_hf_env, tmp_path):
    python = later_hf_env / "bin/python"
    folders, published = {}, {}
    for shape in catalog.names():
        for part, entry in catalog.facts(shape).items():
            if part:
                folder = folders[shape, part] = str(entry["parameters"])  # Those of one size are built once.
                published[folder] = entry["parameters"]
                write_json(tmp_path / "models" / folder / "config.json", catalog.configs(shape)[f"{part}/config.json"])
    command = [python, "-c", CHECK, Path(protocol.FOLDER, "hub", "describe.py"), tmp_path / "models"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | sharing_bytecode(tmp_path)}
    with subprocess.Popen(command, **pipes) as process:
        built = msgspec.json.decode(process.stdout.readline(), type=dict[str, checkpoint.Built])
        cases = []
        for shape in ("sd15", "sdxl", "sd3.5-medium", "flux-dev"):
            facts = catalog.facts(shape)
            parts = {part: built[folders[shape, part]].shapes for part in facts if part}
            whole = single_file.of_pipeline(facts[""]["_class_name"], parts)
            for part in parts.keys() & {"unet", "transformer", "vae"}:
                kind = facts[part]["_class_name"]
                shapes = single_file.of_model(kind, parts[part]) if shape == "flux-dev" else whole
                cases.append((CONVERTERS.get(part) or CONVERTERS[kind], shapes, DEFAULTS | facts[part], parts[part]))
        process.communicate(json.dumps(cases).encode())
    assert {folder: model.parameters for folder, model in built.items()} == published
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("hub_id", "shape"),
    [
        ("meta-llama/Meta-Llama-3.1-8B-Instruct", "llama-3.1-8b"),
        ("meta-llama/llama-3.3-70b-instruct", "llama-3.1-70b"),
        ("black-forest-labs/FLUX.1-dev", "flux-dev"),
        ("meta-llama/Llama-3.2-11B-Vision", None),
        ("meta-llama/Llama-3.1-405B-FP8", None),
        ("someone/Llama-3.1-8B", None),
        ("black-forest-labs/FLUX.1-Fill-dev", None),
    ],
)
def test_only_a_makers_own_id_gives_a_shape(hub_id, shape):
    assert catalog.shape_of(hub_id) == shape
