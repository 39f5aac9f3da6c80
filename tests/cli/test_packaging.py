import subprocess
import sys
from pathlib import Path

import pytest
from support.versions import GitRepo

from bisect_vram.support import index_settings, uv

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.slow
def test_installed_from_a_git_url_or_a_wheel_it_runs_outside_the_checkout(torch_env, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # uv compiles nothing, so the first command does.
    repo = GitRepo(tmp_path / "clone")
    shipped = ["bisect_vram", "repros", "matrices", "pyproject.toml", "README.md", ".gitignore"]
    subprocess.run(["cp", "-r", *shipped, repo.path], cwd=CHECKOUT, check=True)
    repo.commit("Everything")
    tools = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    settings = [f"--python={sys.executable}", *index_settings.settings().uv_args()]
    uv.run("tool", "install", *settings, f"git+{repo.path.as_uri()}", env=tools)
    uv.run("build", *settings, "--wheel", f"--out-dir={tmp_path}", repo.path)
    subprocess.run(["rm", "-rf", repo.path], check=True)

    def output(*words):
        done = subprocess.run([tmp_path / "bin/bisect-vram", *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    [wheel] = tmp_path.glob("*.whl")
    assert "sdxl-finetune:single" in uv.run("tool", "run", *settings, f"--from={wheel}", "bisect-vram", "repros")
    assert "tiny-lora" in output("matrix", "smoke", "--dry-run", "--device=virtual")
    (tmp_path / "script.py").write_text("import torch\ntorch.empty(3 << 20, dtype=torch.uint8, device='cuda')")
    assert "peaks at 3.0 MiB" in output("measure", "script.py", f"--env={torch_env}", "--device=virtual")
    assert "3.0 MiB" in (tmp_path / "bisect-vram-report/report.html").read_text()
    assert list((tmp_path / "tools").glob("*/lib/*/site-packages/bisect_vram/devices/virtual/csrc/*.c"))
