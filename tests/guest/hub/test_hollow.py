"""The real huggingface_hub, old and new, against a Hub on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.hub import LocalHub, client, safetensors

from bisect_vram.runs import launch, records, uploads
from bisect_vram.runs.inputs import hub_commits
from bisect_vram.support import cache

WEIGHT, IDS = b"\1" * (4 << 20), bytes(range(64))
TENSORS = {"weight": ("F32", [1024, 1024], WEIGHT), "position_ids": ("I64", [8], IDS)}
REAL = safetensors(TENSORS)
HOLLOW = REAL.replace(WEIGHT, bytes(len(WEIGHT)))
GET = "print(hf_hub_download('org/model', 'model.safetensors'))"


class RunTable:
    def __init__(self, folder, environment):
        self.folder, self.environment, self.hub = folder, environment, LocalHub()
        self.hub.repos["org/model"] = {"model.safetensors": REAL, "config.json": b"{}", "old.bin": b"pickle"}

    def __call__(self, code, hollow=True, commits=(), **more):
        """The lines that the code printed, or its error."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BISECT_VRAM_CACHE", str(self.folder / "ours"))
            guest = launch.hub_guest(hollow, dict(commits), lasting=[str(self.folder / "kept")])
            self.scratch = cache.area("scratch")
        out = Path(tempfile.mkdtemp(dir=self.folder))
        variables = {
            **launch.guest_variables([launch.bytecode_guest(), guest], out),
            "HF_ENDPOINT": self.hub.url,
            "HOME": str(self.folder / "home"),
            **more,
        }
        code = f"from huggingface_hub import hf_hub_download, snapshot_download\n{code}"
        command = [self.environment / "bin/python", "-c", code]
        done = subprocess.run(command, env=variables, cwd=self.scratch, capture_output=True, text=True)
        self.notes = {note.kind: note.message for note in records.read_notes(out)}
        self.commits = {each.name: each.commit for each in hub_commits.read(out)}
        self.cacheable = all(note.cacheable for note in records.read_notes(out))
        return done.stderr if done.returncode else [Path(self.scratch, line) for line in done.stdout.splitlines()]


@pytest.fixture
def run(tmp_path, request):
    runner = RunTable(tmp_path, client(getattr(request, "param", "huggingface_hub==0.26.2")))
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


def test_offline_a_branch_follows_what_the_user_has_downloaded_since(run):
    read = "print(open(hf_hub_download('org/model', 'config.json')).read())"
    for text in ("first", "second"):
        run.hub.push("org/model", {"config.json": text.encode()})
        run(read, hollow=False)
        assert run(read, HF_HUB_OFFLINE="1")[0].name == text


@pytest.mark.parametrize("run", ["huggingface_hub==0.13.4", "huggingface_hub>=1"], indirect=True)
@pytest.mark.parametrize("hollow", [True, False])
def test_every_way_of_asking_gets_the_commit_that_is_held_and_then_loads_offline(run, hollow):
    held = {"org/model": run.hub.commit, "datasets/org/data": run.hub.commit}
    run.hub.repos["org/data"] = {"rows.csv": b"old"}
    run.hub.push("org/model", {"config.json": b"new", "added.txt": b""})
    run.hub.repos["org/data"] = {"rows.csv": b"new"}
    code = """
import huggingface_hub as h
assert "added.txt" not in h.list_repo_files("org/model")
revision = h.resolve_revision("org/model") if hasattr(h, "resolve_revision") else h.model_info("org/model").sha
print(hf_hub_download("org/model", "config.json", revision=revision))
print(snapshot_download("org/model") + "/config.json")
print(hf_hub_download("org/data", "rows.csv", repo_type="dataset", revision=h.dataset_info("org/data").sha))
"""
    assert [file.read_bytes() for file in run(code, hollow, held)] == [b"{}", b"{}", b"old"]
    assert run.commits == held
    [file] = run("print(hf_hub_download('org/model', 'config.json'))", hollow, HF_HUB_OFFLINE="1")
    assert file.read_bytes() == b"{}" and run.commits == {"org/model": held["org/model"]}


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


RELEASES = [f"huggingface_hub{version}" for version in ("==0.13.4", "==0.26.2", "==0.36.0", ">=1")]
CHANGES = """
import huggingface_hub as h, os, subprocess, sys
api, repo = h.HfApi(), "org/model"
open("weights.bin", "wb").write(b"made up")
assert api.create_repo("org/new", exist_ok=True).repo_id == "org/new"
assert api.list_repo_files("org/new") == []
api.upload_folder(repo_id=repo, folder_path=".")
h.upload_file(repo_id=repo, path_or_fileobj="weights.bin", path_in_repo="a.bin")
h.ModelCard("---\\nlicense: mit\\n---\\n").push_to_hub(repo)
api.create_branch(repo, branch="b"), api.create_tag(repo, tag="t"), api.delete_file("old.bin", repo)
(getattr(api, "update_repo_settings", None) or api.update_repo_visibility)(repo, private=False)
api.move_repo(repo, "org/other"), api.delete_repo(repo)
h.HfApi(endpoint=STORAGE).delete_repo(repo)
if hasattr(h, "HfFileSystem"):
    h.HfFileSystem().pipe_file("org/model/a.bin", b"made up")
    command = [path for name in ("huggingface-cli", "hf") if os.path.exists(path := f"{sys.prefix}/bin/{name}")][-1]
    subprocess.run([command, "upload", repo, "weights.bin"], check=True, stdout=2)
if hasattr(api, "create_bucket"):
    api.create_bucket("org/bucket")
    api.batch_bucket_files("org/bucket", add=[("weights.bin", "a.bin")], delete=["b.bin"])
"""


@pytest.mark.parametrize("run", RELEASES, indirect=True)
def test_nothing_on_the_hub_is_changed_even_with_real_weights(run):
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    assert (
        run(f"STORAGE = {run.hub.storage!r}{CHANGES}", False, HF_TOKEN="x", HUGGING_FACE_HUB_TOKEN="x", **quiet) == []
    )
    changes = [path for method, path, _ in run.hub.requests if method not in ("GET", "HEAD") or "xet-write" in path]
    assert [path for path in changes if "/paths-info/" not in path] == []
    assert set(run.notes) == {"hub-upload"} and run.cacheable


@pytest.mark.slow
def test_libraries_that_push_run_to_their_end(tmp_path, hf_env):
    run = RunTable(tmp_path, hf_env)
    code = """
import datasets, transformers
datasets.Dataset.from_dict({"a": [1]}).push_to_hub("org/data")
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=8))
model.push_to_hub("new")
arguments = transformers.TrainingArguments("trained", push_to_hub=True, use_cpu=True, report_to=[])
transformers.Trainer(model, arguments).push_to_hub()
"""
    printed = run(code, HF_TOKEN="x", HF_HUB_DISABLE_TELEMETRY="1")
    run.hub.close()
    assert printed == [] and set(run.notes) == {"hub-upload"}
    assert {method for method, _, _ in run.hub.requests} <= {"GET", "HEAD"}


def test_git_works_but_for_push(run):
    code = f"""
import os, subprocess
def git(words, git="git"): return subprocess.run(f"{{git}} {{words}}", shell=True, stdout=2).returncode
assert not git("init --bare remote") and not git("clone remote clone")
assert not git("-C clone -c user.name=a -c user.email=a@example.com commit --allow-empty -m push")
assert not git("-C clone push origin HEAD")
assert git("-C clone push {run.hub.url}/org/model HEAD", {shutil.which("git")!r})
"""
    assert run(code, **uploads.kept_local({"PATH": os.environ["PATH"]})) == []
    assert not list((run.scratch / "remote/refs/heads").iterdir()) and not run.hub.requests
    assert "git push" in run.notes["hub-upload"]


@pytest.mark.parametrize("run", RELEASES[1::2], indirect=True)
def test_ranges_go_to_the_storage_and_wait_out_a_rate_limit(run):
    run.hub.xet = True
    run.hub.refusals = [(429, {"RateLimit": '"resolvers";r=0;t=200'})]
    [waited, file] = run(f"import time; time.sleep = print\n{GET}")
    assert (waited.name, file.read_bytes()) == ("201", HOLLOW)
    assert all(
        path.startswith("/storage") for method, path, _ in run.hub.requests if "safetensors" in path and method == "GET"
    )


@pytest.mark.parametrize(("refusals", "kind"), [(1, "hollow-weights"), (2, "hub-real")])
def test_a_refused_range_is_resolved_again_and_then_downloaded_with_a_note(run, refusals, kind):
    run.hub.refusals = [(403,)] * refusals
    [file] = run(GET)
    assert file.read_bytes() == (REAL if kind == "hub-real" else HOLLOW) and set(run.notes) == {kind}


def test_a_tokenizer_alone_has_no_hollow_weights(run):
    run(GET)
    assert run("snapshot_download('org/model', allow_patterns='*.json')") == [] and not run.notes


@pytest.mark.slow
def test_sharded_models_adapters_and_pipelines_load(tmp_path, hf_env):
    run = RunTable(tmp_path, hf_env)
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
