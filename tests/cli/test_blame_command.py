from datetime import datetime

import pytest
from support.versions import LocalIndex

from bisect_vram import cli, report
from bisect_vram.support.sizes import MIB

LATE_2024 = datetime(2024, 11, 20)


@pytest.mark.slow
def test_from_the_command_line_on_the_virtual_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with LocalIndex() as index:
        index.use(monkeypatch, extra=True)
        for version, size in {"1.0.0": 8, "1.1.0": 64}.items():
            index.add("tiny-sizes", version, {"tiny_sizes.py": f"MIB = {size}"}, date=LATE_2024)
        (tmp_path / "good.txt").write_text("torch==2.4.0\ntiny-sizes==1.0.0\n")
        (tmp_path / "bad.txt").write_text("Package Version\ntorch 2.4.0+cu121\nTiny_Sizes 1.1.0\n", encoding="utf-16")
        (tmp_path / "train.py").write_text("import torch, tiny_sizes\ntorch.empty(tiny_sizes.MIB << 18, device='cuda')")
        assert cli.main(["blame", "good.txt", "bad.txt", "--repro=train.py", "--device=virtual", "--no-explain"]) == 0
    [change] = report.load(tmp_path / "bisect-vram-report" / "result.json").changes
    assert (change.package, change.before_bytes, change.after_bytes) == ("tiny-sizes", 8 * MIB, 64 * MIB)
