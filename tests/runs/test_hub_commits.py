"""A model's ``main`` moves on a Hub on loopback, during commands and between them. The runs need no torch."""

import json
import threading

import pytest
from support.bench import PATIENCE
from support.caches import use_private_cache
from support.hub import LocalHub, client, safetensors
from support.stated import SCRIPT
from support.versions import LocalIndex

import bisect_vram
from bisect_vram import Options, cli
from bisect_vram.support.sizes import MIB

#: The peak is the length of the model's one tensor, in MiB.
LOAD = """
import core, huggingface_hub as hub, json, sys
folder = {"local_dir": "model"} if "local" in sys.argv else {}
with open(hub.hf_hub_download("org/model", "model.safetensors", **folder), "rb") as file:
    core.MIB = json.loads(file.read(int.from_bytes(file.read(8), "little")))["weight"]["shape"][0]
"""


def model(size):
    return {"model.safetensors": safetensors({"weight": ("F32", [size], bytes(4 * size))})}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    use_private_cache(monkeypatch, tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "repro").mkdir()
    (tmp_path / "repro/repro.toml").write_text(
        'script = "run.py"\nrequirements = ["core", "huggingface-hub==0.26.2"]\nmetrics = ["peak"]\n'
    )
    (tmp_path / "repro/run.py").write_text(LOAD + SCRIPT)
    hub = LocalHub()
    hub.repos["org/model"], hub.tokens["org/model"] = model(100), "hf_private"
    for name, value in {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hf", "HF_TOKEN": "hf_private"}.items():
        monkeypatch.setenv(name, str(value))
    with LocalIndex() as index:
        for version in ("1.0", "1.1"):
            index.add("core", version, {"core.py": "MIB = 0"})
        index.use(monkeypatch, extra=True)
        yield hub
    hub.close()


def search(args=(), **options):
    options = Options(device="virtual", explain=False, as_of="2024-11-20", **options)
    return bisect_vram.run("core", "1.0..1.1", "repro", args=args, options=options)


def peaks(result):
    return [point.metrics["peak"] // MIB for point in result.points]


@pytest.mark.parametrize("real_weights", [{}, {"hub": "hub"}], ids=["hollow", "real"])
def test_the_cache_and_the_command_know_the_commit(hub, real_weights, capfd):
    first = search(real_weights=real_weights)
    assert peaks(first) == [100, 100] and f"org/model={hub.commit}" in first.command

    hub.requests.clear()
    assert search(real_weights=real_weights).counts.cached == 2 and len(hub.requests) == 1

    hub.push("org/model", model(300))
    assert peaks(search(real_weights=real_weights)) == [300, 300]

    words = first.command[first.command.index("bisect-vram") + 1 :]
    capfd.readouterr()
    assert cli.main([*words, "--json", "--no-explain"]) == 0
    assert [point["metrics"]["peak"] for point in json.loads(capfd.readouterr().out)["points"]] == [100 * MIB] * 2

    hub.close()
    assert search(real_weights=real_weights).counts.cached == 2


@pytest.mark.parametrize(("jobs", "args"), [(1, ["local"]), (2, [])], ids=["one after the other", "side by side"])
def test_both_sides_see_one_commit_though_main_moves_between_them(hub, jobs, args):
    together, downloading, once = threading.Barrier(jobs), threading.Event(), threading.Lock()

    def move_main_after_the_first_has_its_commit(method, path):
        if path.startswith("/storage") and once.acquire(blocking=False):
            hub.push("org/model", model(300))
            downloading.set()
        elif "/main" in path and not downloading.is_set() and together.wait(PATIENCE):
            downloading.wait(PATIENCE)

    hub.before_answering = move_main_after_the_first_has_its_commit
    result = search(args, jobs=jobs)
    assert len(set(peaks(result))) == 1 and not result.changes and downloading.is_set()


def test_a_commit_must_be_a_full_hash():
    with pytest.raises(bisect_vram.InputError, match="--hub-commit org/model=abc"):
        Options(hub_commits={"org/model": "abc"})


def test_a_real_download_lasts_and_is_not_copied_to_the_librarys_shared_blobs(tmp_path, monkeypatch):
    """Its own Xet client is replaced, since the Hub here has no Xet storage."""
    hub = LocalHub()
    hub.repos["org/model"], hub.xet = model(100), True
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.delenv("HF_HUB_DISABLE_XET", raising=False)
    (tmp_path / "load.py").write_text(f"""
import huggingface_hub as hub, huggingface_hub.file_download
data = {model(100)["model.safetensors"]!r}
hub.file_download.xet_get = lambda *, incomplete_path, **_: incomplete_path.write_bytes(data)
hub.hf_hub_download("org/model", "model.safetensors")
""")
    options = Options(device="virtual", real_weights={"hub": "hub"}, explain=False)
    [point] = bisect_vram.measure(tmp_path / "load.py", env=client("huggingface_hub>=1"), options=options).points
    hub.close()
    assert point.status == "ok", point.log_tail
    [kept] = (tmp_path / "hf/hub").glob("*/snapshots/*/*")
    assert kept.read_bytes() == model(100)["model.safetensors"]
    assert not [path for path in point.discarded if "blobs" in path]
