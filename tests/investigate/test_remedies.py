"""Which lever is tried for a failure, and how a setting is put in the user's own terms."""

import pytest

from bisect_vram.investigate.remedies import levers
from bisect_vram.investigate.remedies.placing import Placer
from bisect_vram.results.result import OutOfMemory
from bisect_vram.runs.whole_run import Option, Seen, Split
from bisect_vram.support.sizes import GIB
from bisect_vram.workloads.workload import Workload

FIELDS = ["per_device_train_batch_size", "gradient_checkpointing", "optim", "output_dir", "max_steps"]
BATCH = "per_device_train_batch_size"
VALUES = {BATCH: 6, "gradient_accumulation_steps": 1, "gradient_checkpointing": False, "optim": "adamw_torch"}
VALUES |= {"eval_accumulation_steps": None}


@pytest.mark.parametrize(
    ("failure", "split", "chosen"),
    [
        ({"in_use": 9, "asked": 4, "in_pieces": 6, "phase": "evaluate"}, {"weights": 1}, "allocator"),
        ({"in_use": 12, "asked": 8, "in_pieces": 1, "phase": "evaluate"}, {"weights": 1}, "evaluation-accumulation"),
        ({"in_use": 15, "asked": 2, "in_pieces": 0, "phase": "train"}, {"weights": 4}, "batch"),
        # No batch is small enough, once Adam has its state.
        (
            {"in_use": 15, "asked": 2, "in_pieces": 0, "phase": "train"},
            {"weights": 5, "trained": 5, "full_optimizer": 10},
            "8-bit-optimizer",
        ),
        ({"in_use": 15, "asked": 2, "in_pieces": 0, "phase": "load"}, {"weights": 15}, None),
    ],
)
def test_the_mildest_lever_that_can_free_enough_is_tried(failure, split, chosen):
    failure = OutOfMemory(**{name: value if name == "phase" else value * GIB for name, value in failure.items()})
    usable = [lever for lever in levers.shipped() if lever.changes(VALUES)]
    lever = levers.choose(usable, failure, Split(**{name: size * GIB for name, size in split.items()}), 16 * GIB)
    assert (lever and lever.name) == chosen


def test_a_smaller_batch_keeps_the_rows_of_a_step_and_a_kept_setting_bars_its_levers():
    [batch] = [lever for lever in levers.shipped() if lever.name == "batch"]
    assert batch.changes(VALUES | {BATCH: 9}) == {BATCH: 3, "gradient_accumulation_steps": 3}
    assert batch.changes(VALUES | {BATCH: 1}) == {}
    for name in ("batch", "--gradient-accumulation-steps", f"training.{BATCH}"):
        assert levers.is_kept(batch, [name])
    assert not levers.is_kept(batch, ["optim"])


def place(folder, files, args, settings, imports=(), **seen):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    seen["calls"] = {what: (str(folder / "t.py"), line) for what, line in seen.get("calls", {}).items()}
    workload = Workload(name="t", folder=str(folder), user_args=args, data_folders=[str(folder)])
    values = VALUES | {"pipeline.denoiser": "unet"}
    change = Placer(workload, args, Seen(values=values, fields=FIELDS, **seen), []).change(settings, imports)
    return change, {file.path.name: text for file, text in change.files.items()}


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "c.yaml",
            f"\ufeff# é\r\nt:\r\n  {BATCH}: &b 6  # rows\r\n  max_steps: 9\r\n",
            f"\ufeff# é\r\nt:\r\n  gradient_checkpointing: true\r\n  {BATCH}: &b 3  # rows\r\n  max_steps: 9\r\n",
        ),
        (
            "c.yml",
            f"b: &b 6\nt: {{{BATCH}: *b, max_steps: !env N}}\n",
            f"b: &b 6\nt: {{gradient_checkpointing: true, {BATCH}: 3, max_steps: !env N}}\n",
        ),
        (
            "c.json",
            f'{{\n\t"{BATCH}": 6,\n\t"max_steps": 9\n}}',
            f'{{\n\t"gradient_checkpointing": true,\n\t"{BATCH}": 3,\n\t"max_steps": 9\n}}',
        ),
        (
            "c.toml",
            f"[t]\n{BATCH} = 6  # rows\nmax_steps = 9\n",
            f"[t]\n{BATCH} = 3  # rows\nmax_steps = 9\ngradient_checkpointing = true\n",
        ),
    ],
)
def test_a_config_keeps_its_comments_and_layout(tmp_path, name, before, after):
    _, files = place(tmp_path, {name: before}, [f"--config={name}"], {BATCH: 3, "gradient_checkpointing": True})
    assert files == {name: after} and (tmp_path / name).read_bytes() == before.encode()


def test_a_flag_that_was_given_is_replaced_even_under_another_name(tmp_path):
    options = {"rows": Option(["-b", "--rows"], False), "gradient_checkpointing": Option(["--checkpoint"], True)}
    script = f"TrainingArguments({BATCH}=args.rows)\n"
    settings = {BATCH: 3, "gradient_checkpointing": True}
    change, files = place(
        tmp_path, {"t.py": script}, ["-b", "6", "data"], settings, options=options, calls={"trainer": 1}
    )
    assert (change.args, change.flags, files) == (["-b", "3", "data", "--checkpoint"], ["-b", "3", "--checkpoint"], {})


def test_the_calls_that_take_the_settings_are_patched(tmp_path):
    script = f'import os\nm = A.from_pretrained("é")\nT(LoraConfig(), SFTConfig(\n    {BATCH}=6,  # rows\n))\n'
    settings = {BATCH: 3, "optim": "adamw_bnb_8bit", "model.torch_dtype": "torch.bfloat16"}
    _, files = place(tmp_path, {"t.py": script}, [], settings, ["import torch"], calls={"model": 2, "trainer": 3})
    assert files["t.py"] == (
        'import os\nimport torch\nm = A.from_pretrained("é", torch_dtype=torch.bfloat16)\n'
        f'T(LoraConfig(), SFTConfig(\n    {BATCH}=3,\n    optim="adamw_bnb_8bit",  # rows\n))\n'
    )


@pytest.mark.parametrize(
    ("before", "settings", "after"),
    [
        ('p = P.load(x).to("cuda")', {"placement": "offload()"}, "p = P.load(x)\n    p.offload()"),
        ('p = p.to("cuda")', {"casting": "{denoiser}.cast()"}, 'p.unet.cast()\n    p.to("cuda")'),
        (
            "s.p.enable_model_cpu_offload()",
            {"placement": "offload()", "tiling": "tile()"},
            "s.p.tile()\n    s.p.offload()",
        ),
    ],
)
def test_a_pipeline_is_placed_in_another_way(tmp_path, before, settings, after):
    settings = {f"pipeline.{name}": code for name, code in settings.items()}
    _, files = place(tmp_path, {"t.py": f"if x:\n    {before}\n"}, [], settings, calls={"pipeline": 2})
    assert files["t.py"] == f"if x:\n    {after}\n"


def test_the_users_allocator_settings_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:64")
    change, _ = place(tmp_path, {}, [], {"env.PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
    assert change.variables == {"PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:64,expandable_segments:True"}
