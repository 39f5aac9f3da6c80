import os
import subprocess
import sys

import pytest

from bisect_vram import report
from bisect_vram.support.sizes import MIB


@pytest.mark.slow
def test_smoke_gives_the_same_figures_here_in_shards_and_on_ray(tmp_path):
    def command(out, *words):
        variables = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        words = [sys.executable, "-m", "bisect_vram", *words, "--out", out]
        done = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return report.load(tmp_path / out)

    def figures(result):
        return [(point.label, point.status, point.metrics) for point in result.points]

    local = command("local", "matrix", "smoke", "--fresh")
    [fix] = local.changes
    assert (fix.metric, fix.direction, fix.after_bytes) == ("residual", "fix", 0) and fix.before_bytes > 16 * MIB

    for number in "12":
        command(number, "matrix", "smoke", "--fresh", "--shard", f"{number}/2")
    merged = command("merged", "report", "2", "1")
    assert (figures(merged), merged.changes) == (figures(local), local.changes)
    assert figures(command("ray", "matrix", "smoke", "--fresh", "--executor", "ray")) == figures(local)

    again = command("again", "matrix", "smoke", "--baseline", "merged")
    assert figures(again) == figures(local)
    assert again.counts.measurements == 0 and all(cell.reused for cell in again.matrix.cells)
