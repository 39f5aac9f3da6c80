"""The guest on Python 3.8, the oldest that a measured environment may have."""

import os

import pytest
from support.devices import Recorded

from bisect_vram.support import uv
from bisect_vram.support.errors import Error

SCRIPT = """
import importlib, pathlib, unittest.mock, _bisect_vram
print(*sys.version_info[:2])
print(*(name for name in ("boot", "reads", "hub", "probe") if "_bisect_vram." + name in sys.modules))
print(open("size.txt").read())

# With torch mocked, every module still runs its top level, where newer syntax and names would fail.
sys.modules["torch"] = unittest.mock.MagicMock(__file__="/torch/__init__.py", __version__="2.4.0", Tensor=object)
sys.modules["torch"].autograd.Function = type("Function", (), {"apply": None})
sys.modules["torch"].nn.Module = sys.modules["torch"].optim.Optimizer = object
sys.modules["numpy"] = unittest.mock.MagicMock()
folder = pathlib.Path(_bisect_vram.__file__).parent
for path in folder.rglob("*.py"):
    importlib.import_module(".".join(("_bisect_vram", *path.relative_to(folder).with_suffix("").parts)))
"""


@pytest.fixture
def oldest_python():
    """CI names one, so the test cannot skip there."""
    try:
        return os.environ.get("BISECT_VRAM_TEST_OLDEST_PYTHON") or uv.run("python", "find", "3.8").strip()
    except Error:
        pytest.skip("needs Python 3.8")


def test_a_script_is_measured_and_every_guest_module_loads(oldest_python, bench):
    bench.write(SCRIPT)
    for size in ("1", "2"):
        (bench.project / "size.txt").write_text(size)
        progress = Recorded()
        point = bench.measure(python=oldest_python, progress=progress)
        assert point.status == "ok", point.log_tail or point.reason
        assert progress.printed.splitlines() == ["3 8", "boot reads hub probe", size]
