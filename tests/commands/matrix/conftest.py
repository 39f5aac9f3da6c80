import pytest
from support.caches import use_private_uv_cache
from support.matrix import World
from support.versions import LocalIndex

from bisect_vram.runs.executor import LocalExecutor


@pytest.fixture
def world(monkeypatch, tmp_path):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    use_private_uv_cache(monkeypatch, tmp_path / "uv")
    monkeypatch.chdir(tmp_path)
    with LocalIndex() as index:
        world = World(index.use(monkeypatch), tmp_path)
        monkeypatch.setattr(LocalExecutor, "execute", lambda self, *call: world.execute(*call))
        yield world
