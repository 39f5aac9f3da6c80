"""Packages that state their figures, so that runs are real and need no torch."""

import pytest

from .caches import use_private_cache, use_private_uv_cache
from .versions import LocalIndex

# Stands in for the allocator at the one place where the probe reads it.
SCRIPT = """\
from _bisect_vram.probe import meter, process
import core
if core.MIB:
    process.meter._peaks[0] = meter.Counters(core.MIB << 20, core.MIB << 20)
"""


@pytest.fixture
def stated(monkeypatch, tmp_path):
    """An index, and in the current folder ``repro/``, whose peak is ``core.MIB``."""
    use_private_cache(monkeypatch, tmp_path / "cache")
    use_private_uv_cache(monkeypatch, tmp_path / "uv")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "repro").mkdir()
    (tmp_path / "repro/repro.toml").write_text('script = "run.py"\nrequirements = ["core"]\nmetrics = ["peak"]\n')
    (tmp_path / "repro/run.py").write_text(SCRIPT)
    with LocalIndex() as index:
        yield index.use(monkeypatch)


def publish(index, sizes):
    for number, size in enumerate(sizes):
        index.add("core", f"1.{number}", {"core.py": f"MIB = {size}"})
