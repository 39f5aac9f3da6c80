"""Code that changes under one name and version is never answered from a cache."""

import os
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.stated import publish
from support.versions import START, GitRepo, pyproject, wheel

import bisect_vram
from bisect_vram import InputError, Options, versions
from bisect_vram.commands.start import begin
from bisect_vram.envs.folders import working_tree
from bisect_vram.envs.request import read_user_requirements
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.support.sizes import MIB
from bisect_vram.versions.git import Repository
from bisect_vram.workloads.workload import Workload


def measured(*with_, **options):
    """The peak in MiB, and whether it came from the cache."""
    result = bisect_vram.measure("repro/", options=Options(device="virtual", explain=False, with_=[*with_], **options))
    [point] = result.points
    assert point.status == "ok", point.reason
    return point.metrics["peak"] // MIB, bool(result.counts.cached)


def write_wheel(folder, version, code, **more):
    """With the same modification time each time, as reproducible builds have."""
    name, data = wheel("core", version, {"core.py": code}, **more)
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    os.utime(folder / name, (1e9, 1e9))
    (folder / "links.html").write_text("".join(f'<a href="{f.name}">{f.name}</a>' for f in folder.glob("*.whl")))


def state(folder):
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.fixture
def served(tmp_path):
    """The URL of the folder ``wheels``."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "wheels"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("way", ["folder", "page", "served page", "path", "file URL", "URL", "-r"])
def test_a_rebuilt_wheel_is_new_code(stated, tmp_path, monkeypatch, served, way):
    folder, name = tmp_path / "wheels", "core-1.0-py3-none-any.whl"
    links = {"folder": folder, "page": folder / "links.html", "served page": f"{served}/links.html"}.get(way)
    given = {"path": f"wheels/{name}", "file URL": f"core @ {folder.as_uri()}/{name}", "URL": f"core @ {served}/{name}"}
    (tmp_path / "requirements.txt").write_text(f"./wheels/{name}\n")
    files = [tmp_path / "requirements.txt"] if way == "-r" else []
    measure = partial(measured, *filter(None, [given.get(way)]), requirement_files=files)
    monkeypatch.setenv("UV_FIND_LINKS", str(links or ""))
    stated.add("dep", "1.0", {"dep.py": "MIB = 300"})
    write_wheel(folder, "1.0", "MIB = 100")
    assert [measure(), measure()] == [(100, False), (100, True)]
    write_wheel(folder, "1.0", "MIB = 200")
    assert measure() == (200, False)
    if way in ("folder", "served page", "URL"):
        write_wheel(folder, "1.0", "from dep import MIB", requires=["dep"])
        assert measure() == (300, False)
    if links:
        write_wheel(folder, "1.1", "MIB = 400")
        assert measure() == (400, False)


def test_another_wheel_among_the_links_costs_no_measurement(stated, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "wheels"))
    write_wheel(tmp_path / "wheels", "1.0", "MIB = 100")
    measured("core==1.0")
    write_wheel(tmp_path / "wheels", "1.1", "MIB = 200")
    assert measured("core==1.0") == (100, True)


def test_a_folder_is_measured_as_it_stands_and_left_alone(stated, tmp_path):
    publish(stated, [1])
    stated.add("dep", "1.0", {"dep.py": "MIB = 300"})
    repo = GitRepo(tmp_path / "my clone")
    project = pyproject("core") + '[project.optional-dependencies]\nmore = ["dep"]\n'
    repo.commit("first", {"pyproject.toml": project, "core/__init__.py": "MIB = 100", ".gitignore": "*.log\n"})
    assert measured(f"core @ {repo.path.as_uri()}") == (100, False)
    (repo.path / "core/__init__.py").write_text("from .new import MIB")
    (repo.path / "core/new.py").write_text("MIB = 200")
    before = state(repo.path)
    assert measured("./my clone") == (200, False)
    assert state(repo.path) == before
    (repo.path / "core/ignored.log").write_text("x")
    (tmp_path / "requirements.txt").write_text("-e './my clone'\n")
    for _ in ("before our report lies in the package", "after"):
        assert measured(requirement_files=[tmp_path / "requirements.txt"], out=repo.path / "core") == (200, True)
    (repo.path / "core/new.py").write_text("from dep import MIB")
    assert measured("my clone/[more]") == (300, False)


def test_a_folder_that_needs_a_build_is_built_elsewhere(stated, tmp_path):
    backend = (
        "import pathlib, shutil\n"
        "def build_wheel(out, *rest, **more):\n"
        "    pathlib.Path('litter').mkdir()\n"
        "    return pathlib.Path(shutil.copy('core-1.0-py3-none-any.whl', out)).name\n"
    )
    folder = tmp_path / "project"
    for size in (100, 200):
        write_wheel(folder, "1.0", f"MIB = {size}")
        (folder / "backend.py").write_text(backend)
        (folder / "pyproject.toml").write_text(
            '[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]'
        )
        before = state(folder)
        assert measured("project/") == (size, False)
        assert state(folder) == before


def test_a_snapshot_follows_the_content_and_has_the_history(stated, tmp_path):
    repo = GitRepo(tmp_path / "clone")
    base = repo.commit("first", {"pyproject.toml": pyproject("core"), "core.py": "1", "gone.py": ""}, tag="v1.0")
    head = repo.commit("second", {"core.py": "2"})
    assert working_tree(repo.path).label == head
    (repo.path / "gone.py").unlink()
    (repo.path / "gone.py").mkdir()
    for name in ("gone.py/é new.py", "env/pyvenv.cfg", "env/lib.py", "__pycache__/x.pyc"):
        (repo.path / name).parent.mkdir(exist_ok=True)
        (repo.path / name).write_text("1")
    GitRepo(repo.path / "inner").commit("first", {"vendored.py": ""})
    found = working_tree(repo.path)
    ours = Repository.open("core", found.repo)
    assert set(ours.files(found)) == {"pyproject.toml", "core.py", "gone.py/é new.py", "inner/vendored.py"}
    assert [commit.label for commit in ours.line("v1.0", found)] == [base, head, found.label]
    (repo.path / "core.py").write_text("3")
    assert working_tree(repo.path).label != found.label
    (repo.path / "core.py").write_text("2")
    assert working_tree(repo.path) == found


def test_paths_are_told_from_branches_and_bad_ones_are_named(stated, tmp_path):
    assert read_user_requirements(Options(with_=["core@fix/leak"])).revisions == {"core": "fix/leak"}
    for text, words in (("./absent", "does not exist"), ("repro/", "not a Python project"), ("repro/run.py", "-r")):
        with pytest.raises(InputError) as caught:
            read_user_requirements(Options(with_=[text]))
        assert words in f"{caught.value} {caught.value.hint}"


def test_fresh_asks_the_index_and_git_again(stated, tmp_path):
    publish(stated, [100])
    repo = GitRepo(tmp_path / "remote")
    stated.add("core", "2.0", date=START.replace(year=2025))
    backend = "import shutil\ndef build_wheel(out, *a, **k): return shutil.copy('{0}', out) and '{0}'"
    name, data = wheel("moving", "1.0")
    (repo.path / name).write_bytes(data)
    project = '[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]'
    first = repo.commit("first", {"pyproject.toml": project, "backend.py": backend.format(name)})
    workload = Workload(name="w", folder=".", requirements=["core", f"moving @ git+{repo.path.as_uri()}@main"])

    def seen(fresh):
        options = Options(device="virtual", as_of="2024-12-01", fresh=fresh)
        begin(options)
        lock = Experiment(options).resolve(workload)
        return lock.packages["core"], lock.packages["moving"][-40:], len(versions.candidates("core", "1.0..2.0"))

    assert seen(False) == ("1.0", first, 2)
    stated.add("core", "1.1")
    second = repo.commit("second")
    assert [seen(False), seen(True), seen(False)] == [("1.0", first, 2), ("1.1", second, 3), ("1.1", second, 3)]


@pytest.mark.parametrize("text", ["core@main", "core @ git+file:///repo@main", "core==1.0"])
def test_an_environment_of_the_users_takes_no_other_version(stated, text):
    with pytest.raises(InputError, match="--env is measured as it is"):
        bisect_vram.measure("repro/", env=sys.prefix, options=Options(device="virtual", with_=[text]))


def test_quick_edits_that_keep_a_files_size_and_date_are_seen(stated, tmp_path):
    """git reads times in whole seconds, and several of these edits fall in one."""
    (folder := tmp_path / "project").mkdir()
    commits = set()
    for number in range(6):
        (folder / "core.py").write_text(f"MIB = {number}")
        os.utime(folder / "core.py", (1e9, 1e9))
        commits.add(working_tree(folder, "core").label)
    assert len(commits) == 6
