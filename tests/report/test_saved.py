"""Results that earlier releases saved still load, with nothing lost."""

import json
import tarfile
from pathlib import Path

import msgspec
import pytest

from bisect_vram import report

HERE = Path(__file__).parent
SAVED = {"format-1.json": (HERE / "format-1.json").read_bytes()}
# A frozen copy of reports/*/result.json, because today's code writes reports/ again from time to time.
with tarfile.open(HERE / "released-results.tar.xz") as archive:
    SAVED |= {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def lost(saved, again, place=""):
    """The places in ``saved`` whose key or value ``again`` lacks. ``again`` may have further keys."""
    if isinstance(saved, dict) and isinstance(again, dict):
        for key, value in saved.items():
            yield from lost(value, again[key], f"{place}.{key}") if key in again else [f"{place}.{key}"]
    elif isinstance(saved, list) and isinstance(again, list) and len(saved) == len(again):
        for index, pair in enumerate(zip(saved, again, strict=True)):
            yield from lost(*pair, f"{place}[{index}]")
    elif saved != again:
        yield place


def lost_by_loading(data, folder):
    (folder / "result.json").write_bytes(data)
    return list(lost(json.loads(data), json.loads(msgspec.json.encode(report.load(folder)))))


@pytest.mark.parametrize("name", SAVED)
def test_a_released_result_loads_whole(tmp_path, name):
    assert lost_by_loading(SAVED[name], tmp_path) == []


def test_a_dropped_field_would_be_noticed(tmp_path):
    saved = json.loads(SAVED["reports/kbit-lora/result.json"])
    saved["points"][1]["dropped"] = None
    assert lost_by_loading(json.dumps(saved).encode(), tmp_path) == [".points[1].dropped"]
