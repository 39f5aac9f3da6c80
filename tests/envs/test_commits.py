import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.versions import GitRepo, LocalIndex, pyproject, wheel

from bisect_vram.envs.commits.installing import install
from bisect_vram.envs.commits.metadata import read_metadata
from bisect_vram.envs.lock import Source
from bisect_vram.support.errors import InputError, Unresolvable
from bisect_vram.versions.git import Repository

CODE = "VALUE = 7\n__version__ = '2.5'\n"
DYNAMIC = """
import re
from setuptools import Command, find_packages, setup
deps = {re.match(r"\\w+", line)[0]: line for line in ["dep>=1", "more"]}
class Table(Command): pass
setup(name="tiny", version="2.5", long_description=open("README.md").read(), package_dir={"": "src"},
      packages=find_packages("src"), install_requires=[deps["dep"]], extras_require={"x": [deps["more"]]},
      cmdclass={"table": Table})
"""
LAYOUTS = {
    "flat": {"pyproject.toml": pyproject("tiny", "2.5", ["dep>=1"]), "tiny/__init__.py": CODE, "tests/__init__.py": ""},
    "one module": {"pyproject.toml": pyproject("tiny", "2.5", ["dep>=1"]), "tiny.py": CODE, "noxfile.py": ""},
    "src": {"pyproject.toml": pyproject("Tiny", "2.5", ["dep >= 1"]), "src/tiny/__init__.py": CODE},
    "dynamic setup.py": {"setup.py": DYNAMIC, "README.md": "é", "src/tiny/__init__.py": CODE},
    "setup.py reads deep": {
        "setup.py": DYNAMIC.replace("README.md", "a/b/c/d.md"),
        "a/b/c/d.md": "",
        "src/tiny/__init__.py": CODE,
    },
    "setup.cfg": {
        "setup.cfg": "[metadata]\nname = tiny\nversion = attr: tiny.__version__\n[options]\npackages = find:\n"
        "package_dir =\n  =lib\ninstall_requires =\n  dep>=1  # why\n[options.packages.find]\nwhere = lib\n",
        "setup.py": "import setuptools\nsetuptools.setup()",
        "lib/tiny/__init__.py": CODE,
    },
    "dynamic pyproject": {
        "pyproject.toml": "[project]\nname = 'tiny'\ndynamic = ['version', 'dependencies']\n[tool.setuptools.dynamic]\n"
        "version = {file = 'VERSION'}\ndependencies = {file = ['needs.in']}\n"
        "[tool.setuptools.packages.find]\nwhere = ['python']\n",
        "VERSION": "2.5\n",
        "needs.in": "dep>=1",
        "python/tiny/__init__.py": CODE,
    },
    "hatch": {
        "pyproject.toml": "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n"
        "[project]\nname = 'tiny'\ndynamic = ['version']\ndependencies = ['dep>=1']\n"
        "[tool.hatch.version]\npath = 'py/tiny/__init__.py'\n[tool.hatch.build.targets.wheel]\npackages = ['py/tiny']",
        "py/tiny/__init__.py": CODE,
    },
    "requirements.txt": {
        "setup.py": "from setuptools import setup, find_packages\nsetup(name='tiny', packages=find_packages())",
        "requirements.txt": "\ufeff# note\r\n--extra-index-url http://127.0.0.1\r\n-r more/base.txt\r\n-e .\r\n",
        "more/base.txt": "dep>=1 \\\n  --hash=sha256:00  # why\n-r ../requirements.txt\n",
        "tiny/__init__.py": CODE,
    },
    "no packaging": {"requirements.txt": "dep>=1", "tiny/__init__.py": CODE},
}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    return GitRepo(tmp_path / "repo")


def opened(repo, package="tiny"):
    return Repository.open(package, str(repo))


def installed(repo, commit, site):
    site.mkdir()
    install(Source(package="tiny", repo=str(repo), commit=commit), site, Path(sys.executable))
    code = "import importlib.metadata as m, tiny; print(tiny.VALUE, m.version('tiny'), m.requires('tiny')[0])"
    return subprocess.run([sys.executable, "-SBc", code], cwd=site, capture_output=True, text=True).stdout.strip()


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")


BUILT = ("setup.cfg", "dynamic pyproject", "hatch")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_commit_installs_and_is_built_only_where_its_back_end_must_speak(repo, tmp_path, layout):
    commit = repo.commit("one", LAYOUTS[layout], tag="v2.5" if "requirements.txt" in LAYOUTS[layout] else None)
    metadata = read_metadata(opened(repo), commit)
    assert (metadata.requires, metadata.needs_build) == (["dep>=1"], layout in BUILT)
    assert [name.removesuffix(".py") for name in metadata.import_roots] == ["tiny"] * (layout not in BUILT)
    assert installed(repo, commit, tmp_path / "site") == "7 2.5 dep>=1"


@pytest.mark.parametrize("name", ["venv", "a venv"])
def test_a_commit_gets_its_console_scripts(repo, tmp_path, name):
    project = "[project]\nname = 'tiny'\nversion = '1'\n[project.scripts]\ntiny-run = 'tiny:main'\n"
    commit = repo.commit("one", {"pyproject.toml": project, "tiny/__init__.py": "def main(): return 7"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / name], check=True)
    [site] = (tmp_path / name).glob("lib/*/site-packages")
    install(Source(package="tiny", repo=str(repo), commit=commit), site, tmp_path / name / "bin/python")
    assert subprocess.run([tmp_path / name / "bin/tiny-run"]).returncode == 7


def test_another_back_end_is_run_by_uv(repo, tmp_path, monkeypatch):
    backend = (
        "import io, zipfile\ncanonicalize_name = str\n"
        + inspect.getsource(wheel)
        + "def build_wheel(folder, *args, **kwargs):\n"
        "    name, data = wheel('tiny', '3.0', {'tiny.py': 'VALUE = 8'}, ['dep>=2', 'more; extra == \"x\"'])\n"
        "    with open(f'{folder}/{name}', 'wb') as file: file.write(data)\n"
        "    return name\n"
    )
    system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    commit = repo.commit("one", {"pyproject.toml": system, "backend.py": backend})
    broken = repo.commit("two", {"backend.py": "raise SystemExit('no compiler')"})
    with LocalIndex() as index:
        index.use(monkeypatch)
        metadata = read_metadata(opened(repo), commit)
        assert (metadata.requires, metadata.extras) == (["dep>=2"], {"x": ["more"]})
        assert installed(repo, commit, tmp_path / "site") == "8 3.0 dep>=2"
        with pytest.raises(Unresolvable, match="no compiler"):
            read_metadata(opened(repo), broken)


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"pyproject.toml": "[project"}, "cannot be read"),
        ({"pyproject.toml": pyproject("../../x")}, "cannot be read"),
        ({"pyproject.toml": pyproject("tiny", "1", ["--index-url=x"])}, "cannot be read"),
        ({"pyproject.toml": "[project]\nrequires-python = 3"}, "wrong type"),
        ({"setup.py": "setup("}, "SyntaxError"),
        ({"requirements.txt": "-r gone.txt"}, "gone.txt"),
        ({"setup.py": "import setuptools as s\ns.setup(ext_modules=[1])", "k.cu": ""}, "CUDA"),
    ],
)
def test_a_broken_commit_is_unresolvable(repo, changed, words):
    with pytest.raises(Unresolvable, match=words):
        read_metadata(opened(repo), repo.commit("broken", {"tiny/__init__.py": "", **changed}))


def test_the_wrong_repository_is_refused(repo):
    with pytest.raises(InputError, match="holds the package tiny, not peft"):
        read_metadata(opened(repo, "peft"), repo.commit("one", LAYOUTS["flat"]))


def test_only_the_paths_asked_for_are_extracted_and_content_is_shared(repo):
    odd = "a/-b $(c) \n é*.py"
    first = repo.commit("one", {odd: "1", "a/x.py": "1", "ab/y.py": "1", "tiny/__init__.py": ""})
    second, third = repo.commit("two", {"ab/y.py": "2"}), repo.commit("three", {"a/x.py": "2", "tiny/b.py": ""})
    folders = [opened(repo).extract(commit, ["a/", "absent"]) for commit in (first, second, third)]
    assert files(folders[0]) == [odd, "a/x.py"]
    assert folders[0] == folders[1] != folders[2]
    assert (folders[0] / odd).samefile(folders[2] / odd)
    with pytest.raises(InputError, match="inside a repository"):
        opened(repo).extract(first, ["a/../../b"])


def test_a_damaged_extraction_is_made_again(repo):
    commit = repo.commit("one", {"x.py": "good"})
    path = opened(repo).extract(commit) / "x.py"
    path.chmod(0o644)
    path.write_text("evil")
    assert (opened(repo).extract(commit) / "x.py").read_text() == "good"


def test_links_never_lead_outside(repo, tmp_path):
    (tmp_path / "outside.txt").write_text("private")
    repo.commit("one", {"shared/x.py": "1", "a/keep": ""})
    for name, target in {"in": "../shared", "out": tmp_path / "outside.txt", "up": "../..", "loop": "loop"}.items():
        os.symlink(target, repo.path / "a" / name)
    assert files(opened(repo).extract(repo.commit("two"), ["a"])) == ["a/in/x.py", "a/keep"]


def test_a_copy_that_lacks_large_files(repo):
    commit = repo.commit("one", {"x.py": "code", "video.bin": "large", "lost/y.py": "lost"})
    for name in ("video.bin", "lost/y.py"):
        blob = repo.git("rev-parse", f"HEAD:{name}")
        (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert files(opened(repo).extract(commit, ["x.py", "video.bin"])) == ["x.py"]
    with pytest.raises(Unresolvable, match="lacks lost/y.py"):
        opened(repo).extract(commit, ["lost"])
