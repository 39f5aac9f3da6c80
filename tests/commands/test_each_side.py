"""Each side of ``compare``, and each commit of ``run``, is what that commit would really run.

Real git, uv and runs, with packages that state their figures: ``dep`` takes 0 MiB in 1.0 and 1.1, and 800 from 1.2.
"""

import hashlib
import json
import shutil
from datetime import timedelta

import pytest
from support.caches import use_private_cache
from support.checkouts import everything_in, project, write
from support.stated import SCRIPT, publish
from support.versions import START, GitRepo, pyproject, wheel

import bisect_vram
from bisect_vram import Options, exit_code
from bisect_vram.cli import main
from bisect_vram.report.content.verdict import sentence

CORE = "src/core/__init__.py"
USES_DEP = "import dep\nMIB = 100 + dep.MIB\n"


@pytest.fixture(autouse=True)
def index(stated):
    earlier = START - timedelta(days=9)
    for name, version in (("torch", "2.4.0"), ("numpy", "1.26.0"), ("setuptools", "70.0")):
        stated.add(name, version, date=earlier)
    for day, (version, size) in enumerate({"1.0": 0, "1.1": 0, "1.2": 800, "1.3": 800}.items()):
        stated.add("dep", version, {"dep.py": f"MIB = {size}"}, date=earlier + timedelta(days=day))
        stated.add("idle", version, date=earlier + timedelta(days=day))
    return stated


def options(**more):
    return Options(device="virtual", explain=False, **more)


def changed(folder, before, after, **keywords):
    """A project with the files ``before`` on main, and ``after`` on the branch ``change``, which is checked out."""
    repo = project(folder, files=before, **keywords)
    repo.branch("change")
    repo.commit("Change", after)
    return repo


def compare(repo, repro="repro/", **more):
    return bisect_vram.compare("main", "change", repro, repo=str(repo), options=options(**more))


def peaks(result):
    return [point.metrics.get("peak", 0) >> 20 or point.reason for point in result.points]


def blamed(result):
    [change] = result.changes
    return exit_code(result), change.attribution, change.also_moved


def uv_lock(local={"core": "."}, **versions):  # noqa: B006
    tables = [f'name = "{name}"\nversion = "1.0"\nsource = {{ editable = "{path}" }}' for name, path in local.items()]
    tables += [f'name = "{name}"\nversion = "{version}"' for name, version in versions.items()]
    return "version = 1\n" + "".join(f"\n[[package]]\n{table}\n" for table in tables)


def asking(*requires, more=""):
    return {"pyproject.toml": pyproject("core", requires=requires) + more}


FORMS = {
    "uv.lock": lambda version: {"uv.lock": uv_lock(dep=version)},
    "poetry.lock": lambda version: {"poetry.lock": uv_lock({}, dep=version) + "markers = \"extra == 'gpu'\"\n"},
    "pylock.toml": lambda version: {
        "pylock.toml": f'lock-version = "1.0"\n[[packages]]\nname = "dep"\nversion = "{version}"\n'
    },
    "Pipfile.lock": lambda version: {
        "Pipfile.lock": json.dumps({"_meta": {}, "default": {"dep": {"version": f"=={version}"}}})
    },
    "an include": lambda version: {"requirements.txt": "-rdeps/base.pip\n", "deps/base.pip": f"dep=={version}\n"},
    "a constraint": lambda version: {"requirements.txt": "-c pins.txt\nidle\n", "pins.txt": f"dep=={version}\n"},
    "another file": lambda version: {"uv.lock": uv_lock(dep="1.1"), "requirements/gpu.txt": f"dep=={version}\n"},
    "a file elsewhere": lambda version: {"docker/requirements.txt": f"dep=={version}\n"},
    "a lower bound": lambda version: asking(f"dep>={version}"),
    "an upper bound": lambda version: asking(f"dep<={version}"),
    "our settings": lambda version: asking("dep", more=f'[tool.bisect-vram]\nwith = ["dep=={version}"]\n'),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_moved_dependency_is_named(tmp_path, form):
    repo = changed(tmp_path / "work", {CORE: USES_DEP, **asking("dep"), **FORMS[form]("1.1")}, FORMS[form]("1.2"))
    result = compare(repo)
    assert peaks(result) == [100, 900]
    assert blamed(result) == (1, "others", {"dep": ("1.1", "1.2")})
    assert "dep (1.1 → 1.2)" in sentence(result)


def test_of_several_moves_the_one_that_matters_is_named_with_its_release(tmp_path):
    before = {CORE: USES_DEP, **asking("dep", "idle"), "uv.lock": uv_lock(dep="1.0", idle="1.0")}
    repo = changed(tmp_path / "work", before, {"uv.lock": uv_lock(dep="1.3", idle="1.3"), CORE: USES_DEP + "# edited"})
    result = compare(repo)
    assert blamed(result) == (1, "others", {"dep": ("1.0", "1.3")})
    assert "between 1.1 and 1.2" in result.changes[0].control

    repo.commit("The code does its share", {CORE: USES_DEP.replace("100", "300")})
    result = compare(repo)
    assert blamed(result) == (1, "together", {"dep": ("1.0", "1.3")})
    assert "200.0 MiB" in result.changes[0].control and "800.0 MiB" in result.changes[0].control

    repo.commit("The code does it alone", {"uv.lock": uv_lock(dep="1.1", idle="1.3")})
    assert blamed(compare(repo))[:2] == (1, "package")

    held = compare(repo, with_=["dep==1.3"])
    assert peaks(held) == [900, 1100] and "--with or -r holds them: dep" in str(held.notes)


def test_what_the_change_does_not_touch_stays_equal(tmp_path, index):
    repo = changed(tmp_path / "work", {CORE: USES_DEP, **asking("dep", "idle==1.0")}, asking("dep", "idle==1.1"))
    index.add("dep", "2.0", {"dep.py": "MIB = 5000"}, date=repo.now + timedelta(days=1))
    repo.now += timedelta(days=2)
    repo.commit("Later")
    result = compare(repo)
    base, head = (point.packages for point in result.points)
    assert (exit_code(result), {name for name in base if base[name] != head[name]}) == (0, {"core", "idle"})

    # A release that came out after the branch began counts if the change lets it in.
    repo.switch("main")
    repo.now -= timedelta(days=2)
    repo.commit("Cap", asking("dep<2"))
    repo.git("switch", "-q", "-C", "change")
    repo.commit("Lift the cap", asking("dep<3"))
    assert blamed(compare(repo)) == (1, "others", {"dep": ("1.3", "2.0")})


def test_a_search_gives_each_commit_its_own_lower_bound(tmp_path):
    repo = project(tmp_path / "work", files={CORE: USES_DEP})
    extra = '[project.optional-dependencies]\ngpu = ["dep>={0}", "unpublished>={0}"]\n'
    commits = [
        repo.commit(version, asking("dep", more=extra.format(version))) for version in ("1.0", "1.1", "1.2", "1.3")
    ]
    result = bisect_vram.run("core", f"{commits[0]}..{commits[-1]}", "repro/", options=options(repo=str(repo)))
    assert (result.changes[0].after, blamed(result)[2]) == (commits[2], {"dep": ("1.1", "1.2")})


def test_a_dependency_that_the_change_adds_is_absent_from_the_base(tmp_path):
    optional = "import importlib.util\nMIB = 900 if importlib.util.find_spec('dep') else 100\n"
    repo = changed(tmp_path / "work", {CORE: optional}, {"requirements.txt": "dep==1.0\nidle==1.0\n"})
    assert blamed(compare(repo)) == (1, "others", {"dep": (None, "1.0")})


def test_files_given_with_r_and_with_are_each_sides_own(tmp_path, monkeypatch):
    sub = {"sub/pyproject.toml": pyproject("sub"), "sub/sub.py": "MIB = 100\n"}
    files = {CORE: "import dep, sub\nMIB = dep.MIB + sub.MIB\n", "env/gpu.txt": "dep==1.1\n", **sub}
    repo = changed(tmp_path / "work", files, {"env/gpu.txt": "dep==1.2\n", "sub/sub.py": "MIB = 150\n"})
    monkeypatch.chdir(repo.path)
    words = ["compare", f"--repro={tmp_path}/repro", "-r", "env/gpu.txt", "--with=./sub", "--device=virtual"]
    assert main([*words, "--no-explain", f"--out={tmp_path}/out"]) == 1
    assert peaks(bisect_vram.load(tmp_path / "out")) == [100, 950]


@pytest.mark.parametrize(
    "files",
    [
        asking("sub", more="[tool.uv.sources]\nsub = { workspace = true }\n"),
        asking("sub", more='[tool.uv.sources]\nsub = { path = "libs/sub" }\n'),
        asking("sub") | {"uv.lock": uv_lock({"core": ".", "sub": "libs/sub"})},
        {"requirements.txt": "-e ./libs/sub\n"},
        asking("sub"),
    ],
    ids=["workspace", "path", "lock", "requirements", "by name"],
)
def test_a_package_in_a_subfolder_is_each_sides_own(tmp_path, files):
    sub = {"libs/sub/pyproject.toml": pyproject("sub", requires=["dep==1.0"]), "libs/sub/sub.py": USES_DEP}
    repo = changed(tmp_path / "work", {CORE: "from sub import MIB", **files, **sub}, {"libs/sub/sub.py": "MIB = 900"})
    result = compare(repo)
    assert (peaks(result), blamed(result)) == ([100, 900], (1, "alone", {}))


def test_a_project_below_the_top_with_its_lock(tmp_path, monkeypatch):
    repo = GitRepo(tmp_path / "monorepo")
    files = {"pyproject.toml": pyproject("core", requires=["dep"]), CORE: USES_DEP, "uv.lock": uv_lock(dep="1.1")}
    repo.commit("Start", {f"ml/{name}": text for name, text in files.items()} | {"ml/train.py": SCRIPT}, tag="one")
    repo.branch("change")
    repo.commit("Unrelated", {"web/index.html": ""})
    bump = repo.commit("Upgrade", {"ml/uv.lock": uv_lock(dep="1.2")})
    repo.commit("Unrelated again", {"web/index.html": "."}, tag="two")
    monkeypatch.chdir(repo.path / "ml")
    assert peaks(bisect_vram.compare(repro="train.py", options=options())) == [100, 900]
    result = bisect_vram.run("core", "one..two", "train.py", options=options(repo=".."))
    assert (result.changes[0].after, blamed(result)[1:]) == (bump, ("others", {"dep": ("1.1", "1.2")}))
    monkeypatch.chdir(tmp_path)
    assert peaks(bisect_vram.measure("repro/", options=options(requirement_files=[repo.path / "ml/uv.lock"]))) == [900]


def test_each_commit_runs_its_own_script_with_its_own_requirements(tmp_path, monkeypatch):
    def script(version, size):
        block = f'# /// script\n# dependencies = ["dep=={version}"]\n# ///\n'
        return {"tool.py": block + SCRIPT.replace("import core", f"import core, dep\ncore.MIB = {size} + dep.MIB")}

    repo = project(tmp_path / "work")
    for tag, files in {"one": script("1.2", 224), "two": script("1.1", 1)}.items():
        repo.commit(tag, files, tag=tag)
    write(repo, script("1.0", 5000))
    monkeypatch.chdir(repo.path)
    result = bisect_vram.run("core", "one,two", "tool.py", options=options(repo="."))
    assert (peaks(result), result.changes[0].direction) == ([1024, 1], "fix")


def test_only_ignored_data_and_the_repro_are_lent(tmp_path, monkeypatch):
    count = "import core, glob\ncore.MIB += sum(int(open(name).read()) for name in glob.glob('../*/*/*.mib'))"
    after = {"run.py": SCRIPT.replace("import core", count), "sizes/added.mib": "20", "sizes/deleted.mib": None}
    repo = changed(tmp_path / "work", {".gitignore": "data/\n", "sizes/deleted.mib": "1"}, after)
    write(repo, {"data/ignored.mib": "300", "sizes/untracked.mib": "4000", "../data/beside/a.mib": "2"})
    monkeypatch.chdir(repo.path)
    assert peaks(compare(repo, "run.py")) == [403, 422]
    assert peaks(bisect_vram.compare(repro="run.py", options=options())) == [403, 4422]

    write(repo, {"run.py": SCRIPT.replace("import core", "import core\nopen('sizes/untracked.mib')")})
    failed = bisect_vram.compare(repro="run.py", options=options())
    assert exit_code(failed) == 125 and "main has no sizes/untracked.mib" in str(failed.notes)
    write(repo, {".git/info/exclude": "untracked.mib\n"})
    assert exit_code(bisect_vram.compare(repro="run.py", options=options())) == 0


def test_a_conftest_that_the_change_adds_is_not_lent(tmp_path, monkeypatch, index):
    """The stand-in for pytest loads a conftest.py if there is one, as pytest does."""
    runner = "import os, runpy, sys\nlist(map(runpy.run_path, filter(os.path.exists, ['conftest.py', sys.argv[1]])))"
    index.add("pytest", "8.0", {"pytest.py": runner}, date=START - timedelta(days=9))
    repo = changed(tmp_path / "work", {"test_a.py": SCRIPT}, {"conftest.py": "import core\ncore.MIB = 900"})
    monkeypatch.chdir(repo.path)
    assert peaks(bisect_vram.compare(command="python -m pytest test_a.py", options=options())) == [100, 900]


def test_a_submodule_is_each_sides_own_or_there_is_no_answer(tmp_path, monkeypatch):
    library = GitRepo(tmp_path / "library")
    library.commit("Small", {"__init__.py": "MIB = 100\n"})
    repo = project(tmp_path / "work", files={CORE: "from .vendored import MIB\n"})
    local = ("-c", "protocol.file.allow=always")
    repo.git(*local, "submodule", "add", "-q", str(library), "src/core/vendored")
    repo.commit("Vendor")
    repo.branch("change")
    library.commit("Large", {"__init__.py": "MIB = 900\n"})
    repo.git("-C", "src/core/vendored", "pull", "-q")
    repo.commit("Update the submodule")
    before = everything_in(repo)
    result = compare(repo)
    assert (exit_code(result), peaks(result)) == (1, [100, 900]) and "same files" not in str(result.notes)
    assert everything_in(repo) == before

    repo.git("clone", "-q", ".", "../plain")
    plain = GitRepo(tmp_path / "plain")
    write(plain, {CORE: "MIB = 100\n"})
    result = bisect_vram.compare("origin/main", repro="repro/", repo=plain.path, options=options())
    assert exit_code(result) == 125 and "git submodule update" in result.points[0].reason
    plain.git("config", "submodule.src/core/vendored.url", library.path.as_uri())
    plain.git(*local, "submodule", "update", "--init", "--depth=1", "-q")  # as CI does: it lacks the base's commit
    assert peaks(bisect_vram.run("core", "origin/main..HEAD", "repro/", options=options(repo=str(plain)))) == [100, 900]


@pytest.mark.parametrize("without", ["blob:none", "tree:0"])
def test_a_partial_clone_is_completed_in_our_cache(tmp_path, monkeypatch, without):
    code = "import pathlib\nMIB = 100 if pathlib.Path(__file__ + '.small').exists() else 900\n"
    origin = changed(tmp_path / "origin", {CORE: code, f"{CORE}.small": "yes"}, {f"{CORE}.small": None})
    origin.git("config", "uploadpack.allowFilter", "true")
    for name in ("searched", "compared", "cut off"):
        origin.git("clone", "-q", f"--filter={without}", origin.path.as_uri(), f"../{name}")
    clones = [everything_in(tmp_path / name) for name in ("searched", "compared")]
    searched = bisect_vram.run("core", "origin/main..HEAD", "repro/", options=options(repo="searched"))
    assert peaks(searched) == peaks(compare("compared")) == [100, 900]
    assert [everything_in(tmp_path / name) for name in ("searched", "compared")] == clones
    shutil.rmtree(origin.path)
    use_private_cache(monkeypatch, tmp_path / "another cache")
    assert main(["compare", "main", "--repo=cut off", "--repro=repro/", "--device=virtual"]) == 125


def test_a_changed_file_that_a_partial_clone_cannot_fetch_is_no_pass(tmp_path):
    origin = changed(tmp_path / "origin", {"src/core/table.txt": "a" * 9000}, {"src/core/table.txt": "b" * 9000})
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "-q", "--filter=blob:limit=5k", origin.path.as_uri(), "../clone")
    shutil.rmtree(origin.path)
    result = compare("clone")
    assert exit_code(result) == 125 and "src/core/table.txt of main could not be fetched" in result.scans[0].reason
    searched = bisect_vram.run("core", "origin/main..HEAD", "repro/", options=options(repo="clone"))
    assert (exit_code(searched), peaks(searched)) == (125, [100, 100])


def test_a_side_that_cannot_have_its_versions_is_no_pass(tmp_path, index):
    before = {CORE: USES_DEP, **asking("dep<=1.1"), "uv.lock": uv_lock(dep="1.1")}
    repo = changed(tmp_path / "work", before, {"uv.lock": uv_lock(dep="1.2")})
    result = compare(repo)
    assert exit_code(result) == 125 and "moves dep from 1.1 to 1.2, but 1.1 and 1.1" in result.scans[0].reason
    repo.commit("Include a file that is not there", {"requirements.txt": "-r absent.txt\n"})
    result = compare(repo)
    assert exit_code(result) == 125 and ":absent.txt does not exist" in result.points[1].reason


def test_a_wheel_in_the_repository_is_each_sides_own(tmp_path):
    repo = project(tmp_path / "work", files={CORE: USES_DEP})
    for branch, size in (("first", 0), ("change", 800)):
        name, data = wheel("dep", "9.0", {"dep.py": f"MIB = {size}"})
        repo.branch(branch)
        (repo.path / name).write_bytes(data)
        repo.commit(branch, {"requirements.txt": f"./{name}\n"})
    repo.git("branch", "-f", "main", "first")
    assert peaks(compare(repo)) == [100, 900]


def test_a_report_in_the_package_hides_none_of_its_new_files(tmp_path, monkeypatch):
    total = "import os\nMIB = 100 + 800 * os.path.exists(os.path.dirname(__file__) + '/plugin.py')\n"
    repo = project(tmp_path / "work", files={CORE: total})
    write(repo, {"src/core/plugin.py": ""})
    monkeypatch.chdir(repo.path / "src/core")
    words = ["compare", "HEAD", f"--repro={tmp_path}/repro", "--device=virtual", "--no-explain"]
    assert [main([*words, f"--out={out}"]) for out in (".", tmp_path / "out")] == [1, 1]
    counts = bisect_vram.load(tmp_path / "out").counts
    assert counts.cached == counts.measurements


def test_a_notebook_and_its_git_lfs_files_are_each_sides_own(tmp_path, monkeypatch):
    def files(size, stored):
        code = SCRIPT.replace("import core", f"import core\ncore.MIB = {size} + int(open('size').read())")
        oid = hashlib.sha256(stored.encode()).hexdigest()
        return {
            "a.ipynb": json.dumps({"nbformat": 4, "cells": [{"cell_type": "code", "source": code}]}),
            "size": f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(stored)}\n",
            f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": stored,
        }

    repo = changed(tmp_path / "work", files(100, "10"), files(200, "20"))
    write(repo, {"size": "20"})
    monkeypatch.chdir(repo.path)
    assert peaks(compare(repo, "a.ipynb")) == [110, 220]


def test_a_copy_beside_the_repro_that_hides_every_release_is_no_answer(tmp_path, index):
    publish(index, [100, 900])
    write(tmp_path, {"repro/core.py": "MIB = 5"})
    for repro in ("repro/", "--command python repro/run.py"):
        result = bisect_vram.run("core", "1.0..1.1", repro, options=options())
        assert exit_code(result) == 125 and "hides the installed versions" in result.scans[0].reason
