"""The real huggingface_hub, old and new, against a Hub on loopback."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.hub import LocalHub, safetensors

from bisect_vram.runs import launch, records
from bisect_vram.support import cache, index_settings, uv

WEIGHT, IDS = b"\1" * (4 << 20), bytes(range(64))
TENSORS = {"weight": ("F32", [1024, 1024], WEIGHT), "position_ids": ("I64", [8], IDS)}
REAL = safetensors(TENSORS)
HOLLOW = REAL.replace(WEIGHT, bytes(len(WEIGHT)))
GET = "print(hf_hub_download('org/model', 'model.safetensors'))"


def client(requirement):
    def build(folder):
        uv.run("venv", "--no-project", "--python=3.11", folder / "venv")
        uv.run("pip", "install", f"--python={folder / 'venv'}", *index_settings.settings().uv_args(), requirement)

    folder = cache.root() / "test-environments" / cache.digest(requirement)
    folder.parent.mkdir(parents=True, exist_ok=True)
    return cache.build_once(folder, build) / "venv"


class Runner:
    def __init__(self, folder, environment):
        self.folder, self.environment, self.hub = folder, environment, LocalHub()
        self.hub.repos["org/model"] = {"model.safetensors": REAL, "config.json": b"{}", "old.bin": b"pickle"}

    def __call__(self, code, hollow=True, **more):
        """The lines that the code printed, or its error."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BISECT_VRAM_CACHE", str(self.folder / "ours"))
            guest = launch.hub_guest(hollow)
            self.scratch = cache.area("scratch")
        out = Path(tempfile.mkdtemp(dir=self.folder))
        variables = {
            **launch.guest_variables([guest], out),
            "HF_ENDPOINT": self.hub.url,
            "HOME": str(self.folder / "home"),
            **more,
        }
        code = f"from huggingface_hub import hf_hub_download, snapshot_download\n{code}"
        command = [self.environment / "bin/python", "-c", code]
        done = subprocess.run(command, env=variables, cwd=self.scratch, capture_output=True, text=True)
        self.notes = {note.kind: note.message for note in records.read_notes(out)}
        self.cacheable = all(note.cacheable for note in records.read_notes(out))
        return done.stderr if done.returncode else [Path(self.scratch, line) for line in done.stdout.splitlines()]


@pytest.fixture
def run(tmp_path, request):
    runner = Runner(tmp_path, client(getattr(request, "param", "huggingface_hub==0.26.2")))
    yield runner
    runner.hub.close()


@pytest.mark.parametrize("run", [f"huggingface_hub{v}" for v in ("==0.13.4", "==0.26.2", ">=1")], indirect=True)
def test_a_gated_model_is_hollow_in_our_cache_and_then_loads_offline(run):
    run.hub.tokens["org/model"] = "secret"
    assert "401" in run(GET)
    assert "HF_TOKEN" in run.notes["transient"] and not run.cacheable

    (run.folder / "home/.cache/huggingface").mkdir(parents=True, exist_ok=True)
    (run.folder / "home/.cache/huggingface/token").write_text("secret")
    file, folder = run(f"{GET}\nprint(snapshot_download('org/model', cache_dir={str(run.folder / 'theirs')!r}))")
    assert file.read_bytes() == (folder / "model.safetensors").read_bytes() == HOLLOW
    assert (folder / "old.bin").read_bytes() == b"pickle"
    assert file.stat().st_blocks * 512 < 100_000 and run.hub.sent < 100_000
    assert set(run.notes) == {"hollow-weights", "hub-real"}
    assert all(run.folder / "ours" in path.parents for path in run.folder.rglob("*.safetensors"))
    assert not any(token for _, path, token in run.hub.requests if path.startswith("/storage"))

    run.hub.down = True
    assert run(GET) == [file]
    assert set(run.notes) == {"hollow-weights"}


def test_what_the_user_has_downloaded_is_used_offline_and_left_alone(run):
    [theirs] = run("print(snapshot_download('org/model'))", hollow=False)
    assert run.folder / "home" in theirs.parents and not run.notes
    run.hub.requests.clear()
    file, config = run(f"{GET}\nprint(hf_hub_download('org/model', 'config.json'))", HF_HUB_OFFLINE="1")
    assert (file.read_bytes(), config.read_bytes(), run.hub.requests) == (HOLLOW, b"{}", [])
    assert (theirs / "model.safetensors").read_bytes() == REAL


def test_a_folder_that_outlives_the_run_gets_real_weights(run):
    kept = run.folder / "kept"
    run(f"snapshot_download('org/model', local_dir='here'); snapshot_download('org/model', local_dir={str(kept)!r})")
    assert (run.scratch / "here/model.safetensors").read_bytes() == HOLLOW
    assert (kept / "model.safetensors").read_bytes() == REAL


@pytest.mark.parametrize("fault", ["no ranges", "no header"])
def test_what_cannot_be_hollowed_is_real(run, fault):
    run.hub.ranges = fault != "no ranges"
    content = run.hub.repos["org/model"]["model.safetensors"] = REAL if fault == "no ranges" else b"\xff" * 100
    [file] = run(GET)
    assert file.read_bytes() == content
    assert set(run.notes) == {"hub-real"}


@pytest.mark.parametrize("hollow", [True, False])
def test_an_outage_is_transient_and_a_missing_file_is_not(run, hollow):
    for run.hub.mirror in (True, False):
        assert "EntryNotFound" in run("hf_hub_download('org/model', 'other.safetensors')", hollow)
        assert not run.notes
    run.hub.down = True
    assert "Error" in run(GET, hollow)
    assert set(run.notes) == {"transient"} and not run.cacheable


def test_nothing_is_uploaded(run):
    upload = "api.upload_folder(repo_id='org/model', folder_path='.')"
    assert run(f"import huggingface_hub as h\nfor api in (h, h.HfApi()): {upload}") == []
    assert (run.hub.requests, set(run.notes)) == ([], {"hub-upload"})


@pytest.mark.slow
def test_sharded_models_adapters_and_pipelines_load(tmp_path, hf_env):
    run = Runner(tmp_path, hf_env)
    make = """
import diffusers, peft, transformers
def make():
    config = transformers.GPT2Config(n_layer=2, n_embd=128, n_head=2, vocab_size=4000)
    model = transformers.GPT2LMHeadModel(config)
    model.save_pretrained("made/lm", max_shard_size="1MB")
    peft.get_peft_model(model, peft.LoraConfig()).save_pretrained("made/lora")
    blocks = dict(down_block_types=["DownBlock2D"], up_block_types=["UpBlock2D"], block_out_channels=[32])
    diffusers.DDPMPipeline(diffusers.UNet2DModel(**blocks), diffusers.DDPMScheduler()).save_pretrained("made/pipe")
make()
"""
    load = """
model = peft.PeftModel.from_pretrained(transformers.AutoModelForCausalLM.from_pretrained("org/lm"), "org/lora")
unet = diffusers.DiffusionPipeline.from_pretrained("org/pipe").unet
print(__import__("json").dumps([int(sum(p.count_nonzero() for p in m.parameters())) for m in (model, unet)]))
"""

    class Made(dict):
        """Repositories that are read from disk once the script has written them."""

        def __contains__(self, repo):
            folder = run.scratch / "made" / repo.partition("/")[2]
            self[repo] = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
            return True

    run.hub.repos = Made()
    printed = run(make + load)
    run.hub.close()
    assert isinstance(printed, list), printed
    assert json.loads(printed[0].name) == [0, 0]
    assert sum(name.endswith(".safetensors") for name in run.hub.repos["org/lm"]) > 1
    assert set(run.notes) == {"hollow-weights"}
