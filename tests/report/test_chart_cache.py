import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bisect_vram

ASK = "import sys; from bisect_vram.report.render.chart_cache import remembered as r; print(r(1, lambda: sys.argv[1]))"


def test_a_chart_is_kept_until_code_that_draws_it_changes(tmp_path):
    package = tmp_path / "bisect_vram"
    shutil.copytree(Path(bisect_vram.__file__).parent, package)
    variables = {**os.environ, "BISECT_VRAM_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}

    def chart(drawn):
        return subprocess.check_output([sys.executable, "-c", ASK, drawn], cwd=tmp_path, env=variables, text=True)

    assert chart("first") == chart("second") == "first\n"
    for name in ("report/render/charts.py", "report/render/templates/page.css", "support/sizes.py"):
        with (package / name).open("a") as file:
            file.write("\n")
        assert chart(name) == f"{name}\n"


@pytest.mark.parametrize(("backend", "kept"), [("module://matplotlib_inline.backend_inline", False), ("pdf", True)])
def test_a_chart_is_drawn_whatever_backend_the_environment_names(tmp_path, backend, kept):
    code = f"""
import os, sys
from bisect_vram.report.render import document, html, plots
chart = document.Chart(plots.Bars("peak", "a100", ["one"], [plots.PlotValue(0, 1)]))
assert "<svg" in html.render(document.Page("", "", [chart], ""))
assert os.environ["MPLBACKEND"] == {backend!r}
assert not {kept} or sys.modules["matplotlib"].get_backend() == {backend!r}
"""
    variables = {**os.environ, "BISECT_VRAM_CACHE": str(tmp_path), "MPLBACKEND": backend}
    subprocess.run([sys.executable, "-c", code], env=variables, check=True)
