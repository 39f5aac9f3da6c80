"""The command that repeats a result has the variables that bear on its figures."""

import os
import subprocess
import sys
from datetime import datetime, timezone

from support.caches import use_private_uv_cache

import bisect_vram


def test_the_command_gives_the_same_run_in_a_shell_without_them(bench, monkeypatch):
    bench.write("print(*map(os.getenv, ['PYTORCH_CUDA_ALLOC_CONF', 'BATCH']))\nos.getenv('DB_PW'), os.getenv('HOME')")
    bearing = {"BATCH": "8", "BISECT_VRAM_VALUES": "off", "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    others = {"DB_PW": "hunter2", "UNREAD": "1", "CUDA_HOME": "/opt/cuda", "CUDA_VERSION": "12.1"}
    with monkeypatch.context() as patch:
        for name, value in (bearing | others).items():
            patch.setenv(name, value)
        command = bisect_vram.measure("train.py", options=bench.options()).command
    assert command[:5] == ["env", *map("=".join, bearing.items()), "bisect-vram"]
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 0 and "expandable_segments:True 8" in again.stdout + again.stderr


def test_a_matrix_is_repeated_with_the_torch_that_it_chose(bench, monkeypatch):
    """Without the variable, a machine that has no torch at hand takes the one of the date."""
    monkeypatch.setenv("BISECT_VRAM_TORCHES", "2.4.0")
    (bench.project / "m.toml").write_text('repros = ["./train.py"]\n[versions]\ntiny = "1.2"\n')
    bench.script.write_text("import tiny\nif not tiny: import torch\n")
    bench.index.add("torch", "2.4.2", date=datetime(2024, 11, 2, 1, tzinfo=timezone.utc))

    def night():
        return bench.finish(bench.start("matrix", "m.toml", "--as-of=2024-12-01"))[1]

    first = night()
    assert first["points"][0]["packages"]["torch"] == "2.4.0"
    assert first["command"][:3] == ["env", "BISECT_VRAM_TORCHES=2.4.0", "bisect-vram"]
    monkeypatch.delenv("BISECT_VRAM_TORCHES")
    use_private_uv_cache(monkeypatch, bench.folder / "another")
    assert night()["points"][0]["packages"]["torch"] == "2.4.2"
