"""Packages for which the virtual GPU has a stand-in. The index here has none of them, so installing one would fail."""

from types import SimpleNamespace

import pytest
from support.caches import use_private_uv_cache
from support.devices import Recorded
from support.versions import LocalIndex

from bisect_vram import InputError, Options, versions
from bisect_vram.envs.resolve import Resolver
from bisect_vram.results.result import DeviceInfo
from bisect_vram.workloads.workload import Workload


@pytest.fixture(autouse=True)
def index(monkeypatch, tmp_path):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    use_private_uv_cache(monkeypatch, tmp_path / "uv")
    with LocalIndex() as index:
        index.add("core", "1.0")
        index.add("trainer", "1.0", requires=["flash-attn"])
        yield index.use(monkeypatch)


def resolve(kind="virtual", unmet=(), pins=(), progress=None, **options):
    info = DeviceInfo(kind=kind, name="card", capacity=1 << 30, capability="8.0")
    device = SimpleNamespace(info=info, torch_backend=lambda version: None)
    workload = Workload(name="w", folder=".", requirements=["core"], unmet=list(unmet))
    return Resolver(Options(**options), device, progress or Recorded()).resolve(workload, pins)


def test_a_stand_in_is_there_only_when_asked_for():
    assert resolve().stand_ins == []
    for lock in resolve(unmet=["flash-attn"]), resolve(with_=["flash_attn>=2"]):
        assert (lock.packages, lock.stand_ins, lock.notes) == ({"core": "1.0"}, ["flash-attn"], [])
    assert resolve(with_=["trainer", "flash-attn"]).packages == {"core": "1.0", "trainer": "1.0"}


def test_its_versions_are_not_told_apart(index):
    [note] = resolve(with_=["flash-attn==2.5.8"]).notes
    assert "flash-attn==2.5.8 was asked for, but the stand-in follows" in note.message
    index.add("flash-attn", "2.5.8")
    with pytest.raises(InputError, match="cannot tell them apart"):
        resolve(pins=[versions.candidate("flash-attn", "2.5.8")])


@pytest.mark.parametrize(
    ("line", "as_of", "earlier"),
    [
        ("flash-attn==2.5.8", None, True),
        ("flash-attn<2.7", None, True),
        ("flash-attn==2.5.*", None, True),
        ("flash-attn>=2", "2024-11-05", True),
        ("flash-attn==2.7.4", "2024-11-05", False),
    ],
)
def test_it_has_the_interface_of_the_release_that_would_be_installed(line, as_of, earlier):
    assert resolve(with_=[line], as_of=as_of).stand_ins == ["flash-attn==2.6.3" if earlier else "flash-attn"]


def test_a_card_gets_the_real_package_or_advice(index):
    progress = Recorded()
    assert resolve("physical", unmet=["flash-attn"], progress=progress).stand_ins == []
    assert "--no-build-isolation" in progress.warned[0]
    index.add("flash-attn", "2.5.8")
    assert resolve("physical", with_=["flash-attn"]).packages["flash-attn"] == "2.5.8"
