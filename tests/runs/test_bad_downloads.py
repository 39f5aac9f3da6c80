"""A resolution, a listing or an environment is used only if it arrived whole."""

import base64
import hashlib
import io
import zipfile

import pytest

import bisect_vram
from bisect_vram.cli import main
from bisect_vram.support import freshness
from bisect_vram.support.errors import TransientError
from bisect_vram.support.sizes import MIB

PAGE = b"<html><body>Down for maintenance</body></html>"


@pytest.mark.parametrize(
    ("part", "body"),
    [
        ("tiny-1.3", PAGE),
        ("needed-1.1", PAGE),
        ("needed", PAGE),
        ("tiny", b'<html><body><a href="../../files/tiny-1.0-py3-none-any.whl">tiny</a>'),
    ],
    ids=["the wheel asked for", "a dependency's newest wheel", "a dependency's listing", "half a listing"],
)
def test_a_page_in_place_of_a_download_is_no_answer_and_is_forgotten(bench, monkeypatch, part, body):
    index = bench.index
    for version in ("1.0", "1.1"):
        index.add("needed", version)
    index.add("tiny", "1.3", requires=["needed"])
    wanted = ["tiny==1.3" if part == "tiny-1.3" else "tiny"]
    with monkeypatch.context() as patch, pytest.raises(TransientError, match=part.partition("-")[0]):
        if "-" in part:
            patch.setitem(index.files, f"{part}-py3-none-any.whl", body)
        else:
            page = index.page
            patch.setattr(index, "page", lambda name: ("text/html", body) if name == part else page(name))
            if part == "tiny":  # With no length stated, only the page itself shows that it was cut.
                handler = index.server.RequestHandlerClass
                send = handler.send_header
                patch.setattr(handler, "send_header", lambda *it: it[1] == "Content-Length" or send(*it))
        bench.bisect() if part == "tiny" else bench.measure(with_=wanted)
    packages = bench.measure(with_=wanted).packages
    assert (packages["tiny"], packages["needed"]) == ("1.3", "1.1")


def test_a_release_with_faulty_metadata_of_its_own_is_passed_over(bench):
    bench.index.add("tiny", "1.3", requires=["needed>=>1"])
    assert bench.measure(with_=["tiny"]).packages["tiny"] == "1.2"
    assert bench.measure(with_=["tiny==1.3"]).reason.startswith("No solution found")


def test_a_package_that_the_index_lacked_is_asked_for_again(bench):
    bench.index.add("tiny", "1.3", requires=["needed"])
    assert bench.measure(with_=["tiny==1.3"], as_of="2025-01-01").status == "unresolved"
    bench.index.add("needed", "1.0")
    assert bench.measure(with_=["tiny==1.3"], as_of="2025-01-01").status == "ok"


def test_a_matrix_gives_no_answer_for_a_bad_download_and_finds_the_rise_the_next_night(stated, monkeypatch, tmp_path):
    def night(out, *more):
        return main(["matrix", "m.toml", "--device=virtual", "--no-explain", f"--out={out}", *more])

    (tmp_path / "m.toml").write_text('repros = ["./repro"]\nproofs = 0\n[versions]\ncore = "latest 2"\n')
    for version, size in (("1.0", 100), ("1.1", 100)):
        stated.add("core", version, {"core.py": f"MIB = {size}"})
    assert night("mon") == 0
    stated.add("core", "1.2", {"core.py": "MIB = 300"})
    with monkeypatch.context() as patch:
        patch.setattr(stated, "fault", lambda path: "garbage")
        assert night("down", "--baseline=mon") == 125, "Monday's list of releases lacks the newest"
        assert "Nothing was measured" in (tmp_path / "down/report.md").read_text()
    with monkeypatch.context() as patch:
        patch.setitem(stated.files, "core-1.2-py3-none-any.whl", PAGE)
        assert night("tue", "--baseline=mon") == 125
    assert night("wed", "--baseline=mon") == 1
    assert bisect_vram.load("wed").changes[0].after_bytes == 300 * MIB


def with_hashes(data):
    """As a real wheel's ``RECORD`` has."""
    made = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(made, "w") as new:
        *names, record = old.namelist()
        rows = []
        for name in names:
            new.writestr(name, content := old.read(name))
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            rows.append(f"{name},sha256={digest},{len(content)}\n")
        new.writestr(record, "".join(rows) + f"{record},,\n")
    return made.getvalue()


def test_a_damaged_data_file_is_fetched_again(bench):
    """The damage reaches uv's cache, through the hard link."""
    index, name = bench.index, "tiny-1.3-py3-none-any.whl"
    index.add("tiny", "1.3", {"tiny/__init__.py": "__version__ = '1.3'", "tiny/layers.txt": "a b c"})
    index.files[name] = with_hashes(index.files[name])
    index.projects["tiny"][-1] |= {"hashes": {}, "size": len(index.files[name])}
    bench.write("assert open(tiny.__path__[0] + '/layers.txt').read() == 'a b c'")
    damages = [lambda path: path.write_text("a"), lambda path: path.write_text("\0" * 5), lambda path: path.unlink()]
    assert bench.measure(with_=["tiny==1.3"]).status == "ok"
    for damage in damages:
        for path in [*bench.folder.glob("uv/**/tiny/layers.txt"), *bench.cache.glob("v1/envs/**/tiny/layers.txt")]:
            if path.exists():
                damage(path)
        freshness.begin(fresh=False)  # the next command
        assert bench.measure(with_=["tiny==1.3"], fresh=True).status == "ok"
