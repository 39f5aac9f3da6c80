"""A virtual run, from the command down: what it makes stays on this machine."""

import pytest
from support.hub import LocalHub

import bisect_vram

SCRIPT = """
import os, subprocess, sys, torch
assert "MLFLOW_TRACKING_URI" not in os.environ and os.environ["SWANLAB_MODE"] == "local"
assert (os.environ["WANDB_MODE"], os.environ["NEPTUNE_MODE"]) == ("disabled", "debug")
subprocess.run(["git", "--version"], check=True)
subprocess.run(["git", "push", os.environ["HF_ENDPOINT"] + "/org/model"], check=True)
subprocess.run([sys.executable, "-c", "import huggingface_hub as h; h.delete_repo('org/model', token='x')"], check=True)
torch.ones(1, device="cuda")
"""


@pytest.mark.slow
def test_nothing_is_sent_with_real_weights_either(tmp_path, hf_env, monkeypatch):
    hub = LocalHub()
    for name, value in {"HF_ENDPOINT": hub.url, "MLFLOW_TRACKING_URI": hub.url, "SWANLAB_MODE": "local"}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "train.py").write_text(SCRIPT)
    options = bisect_vram.Options(device="virtual", real_weights={"hub": "hub"}, explain=False)
    [point] = bisect_vram.measure(tmp_path / "train.py", env=hf_env, options=options).points
    hub.close()
    assert point.status == "ok", point.log_tail
    assert not hub.requests and sum(note.kind == "hub-upload" for note in point.notes) == 2
