import pytest
from support.matrix import World
from support.versions import LocalIndex

from bisect_vram.runs.executor import LocalExecutor


@pytest.fixture
def world(monkeypatch, tmp_path):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.chdir(tmp_path)
    with LocalIndex() as index:
        world = World(index.use(monkeypatch), tmp_path)
        monkeypatch.setattr(LocalExecutor, "execute", lambda self, *call: world.execute(*call))
        yield world
