"""``compare`` with real git, real environments and real runs, of packages that state their figures."""

import shutil

import pytest
from support.checkouts import everything_in, project, write
from support.stated import SCRIPT
from support.versions import GitRepo, pyproject

import bisect_vram
from bisect_vram import InputError, Options, Threshold, exit_code
from bisect_vram.cli import main
from bisect_vram.commands.compare.settings import read_settings
from bisect_vram.commands.compare.sides import choose_sides
from bisect_vram.versions.git import Repository
from bisect_vram.versions.git.checkout import Checkout

CORE = "src/core/__init__.py"
QUICK = Options(device="virtual", explain=False)


@pytest.fixture
def index(stated):
    """Every script is given torch."""
    stated.add("torch", "2.4.0")
    stated.add("numpy", "1.26.0")
    stated.add("setuptools", "70.0")
    return stated


def compare(*arguments, **keywords):
    return bisect_vram.compare(*arguments, **{"options": QUICK} | keywords)


def peaks(result):
    return {point.label: point.metrics.get("peak", 0) >> 20 for point in result.points}


def sides(repo, base=None, head=None, default=None):
    return choose_sides(Checkout(str(repo)), base, head, default, None)


def named(found):
    return found.base.name, found.base.label, found.head.name


def test_every_kind_of_edit_counts_and_only_the_new_side_runs_again(stated, tmp_path, monkeypatch, capsys):
    total = "import pathlib\nMIB = sum(int(path.read_text()) for path in pathlib.Path(__file__).parent.glob('*.mib'))\n"
    sizes = {f"src/core/{name}.mib": size for name, size in [("staged", "100"), ("unstaged", "100"), ("deleted", "1")]}
    repo = project(tmp_path / "work", files={CORE: total, ".gitignore": "ignored.*\n", **sizes})
    fork = repo.git("rev-parse", "HEAD")
    repo.commit("Main moves on", {"src/core/later.mib": "5000"})
    repo.branch("feat/$(x)", fork)
    repo.commit("Commit", {"src/core/committed.mib": "2"})
    write(repo, {"src/core/staged.mib": "104"})
    repo.git("add", "-A")
    write(repo, {"src/core/unstaged.mib": "108", "src/core/new.mib": "16", "src/core/ignored.mib": "3000"})
    (repo.path / "src/core/deleted.mib").unlink()
    monkeypatch.chdir(repo.path / "src")
    before = everything_in(repo)

    words = ["compare", "--repro", str(tmp_path / "repro"), "--device=virtual", "--no-explain"]
    assert main([*words, f"--out={tmp_path}/out"]) == 1
    assert everything_in(repo) == before
    result = bisect_vram.load(tmp_path / "out")
    assert peaks(result) == {"main": 201, "feat/$(x) (working tree)": 230}
    assert result.command[:3] == ["bisect-vram", "compare", fork]
    assert "29.0 MiB higher on core feat/$(x) (working tree) than on main" in " ".join(capsys.readouterr().out.split())
    assert f"main stands for its merge base with feat/$(x) (working tree), commit {fork[:10]}." in str(result.notes)

    repo.commit("A new commit keeps the base's figures", {"src/core/new.mib": "0", "src/core/unstaged.mib": "50"})
    assert main(words) == 0  # into bisect-vram-report, within the package's folder
    result = bisect_vram.load("bisect-vram-report")
    assert [change.direction for change in result.changes] == ["fix"]
    assert (result.counts.measurements, result.counts.cached) == (4, 2)
    again = compare(repro=tmp_path / "repro")
    assert peaks(again) == {"main": 201, "feat/$(x)": 156} and again.counts.cached == 4


def test_each_way_that_the_new_side_can_end_has_its_exit_code(stated, tmp_path):
    repo = project(tmp_path / "work")
    same = compare(repro="repro/", repo=repo.path)
    assert (exit_code(same), peaks(same), same.counts.measurements) == (0, {"main": 100, "main (working tree)": 100}, 1)
    assert "main (working tree) has the same files as main." in str(same.notes)
    half_done = "import threading\nMIB = 50\nthreading.Thread(target=lambda: 1 / 0).start()"
    too_big = "class OutOfMemoryError(RuntimeError): pass\nraise OutOfMemoryError('CUDA out of memory.')"
    for name, text, code, status, reason in [
        (CORE, "1 / 0", 125, "failed", "ZeroDivisionError"),
        (CORE, half_done, 125, "failed", "did less work than main"),
        (CORE, too_big, 1, "oom", "out of memory"),
        ("setup.py", "def (", 125, "unresolved", "setup.py is broken"),
    ]:
        write(repo, {name: text})
        result = compare(repro="repro/", repo=repo.path)
        assert (exit_code(result), [point.status for point in result.points]) == (code, ["ok", status])
        assert reason in result.points[1].reason


def test_a_repro_folder_in_the_checkout_is_each_sides_own(stated, tmp_path):
    files = {f"bench/{path.name}": path.read_text() for path in (tmp_path / "repro").iterdir()}
    files["bench/run.py"] = SCRIPT.replace("import core", "import core, sys\ncore.MIB += sum(map(int, sys.argv[1:]))")
    repo = project(tmp_path / "work", files=files)
    write(repo, {"bench/run.py": files["bench/run.py"].replace("+=", "*= 1 +")})
    write(repo, {"bench/repro.toml": files["bench/repro.toml"] + 'args = ["1"]\n'})
    result = compare(repro=repo.path / "bench", repo=repo.path)
    assert (exit_code(result), list(peaks(result).values())) == (1, [100, 200])
    assert "The repro itself, bench/repro.toml, bench/run.py, differs" in str(result.notes).replace(" and ", ", ")


def test_the_checkout_does_not_shadow_the_base(index, tmp_path, monkeypatch):
    script = SCRIPT.replace(
        "import core", "import core, sys\ncore.MIB += sum(int(open(n).read()) for n in sys.argv[1:])"
    )
    repo = project(tmp_path / "work", layout="", files={".gitignore": "data/\n"})
    write(tmp_path, {"beside": "1", "work/data/size": "2", "work/core/__init__.py": "MIB = 200\n"})
    write(repo, {"bench/run.py": script})  # The base has neither the script nor its folder.
    monkeypatch.chdir(repo.path)
    before = everything_in(repo)
    line = f"PYTHONPATH={repo.path} python bench/run.py data/size ../beside && rm -r data core"
    result = compare(command=line)
    assert peaks(result) == {"main": 103, "main (working tree)": 203}
    assert "main lacks bench/run.py, so it was lent the newest." in str(result.notes)
    assert everything_in(repo) == before
    write(repo, {"data/size": "4", "core/__init__.py": "MIB = 100\n"})
    assert set(peaks(compare(command=line)).values()) == {105}

    # Nothing can move a path that is written into the script, so the pass is withdrawn.
    write(tmp_path, {"fixed.py": f"import sys\nsys.path.insert(0, {str(repo.path)!r})\n{SCRIPT}"})
    write(repo, {"core/__init__.py": "MIB = 200\n"})
    result = compare(repro=tmp_path / "fixed.py")
    assert exit_code(result) == 125 and "main read the working tree's core/__init__.py" in result.scans[0].reason


def test_a_project_of_scripts_takes_its_repro_from_pyproject(index, tmp_path, monkeypatch):
    repo = GitRepo(tmp_path / "my scripts")
    settings = '[tool.bisect-vram]\nrepro = "train.py"\nargs = ["size.txt"]\nthreshold = { percent = 20 }\n'
    script = SCRIPT.replace("import core", "import core, sys\ncore.MIB += int(open(sys.argv[1]).read())")
    files = {"pyproject.toml": settings, "train.py": script, "core.py": "MIB = 90", "size.txt": "10", "docs/a": ""}
    repo.commit("Start", files)
    monkeypatch.chdir(repo.path / "docs")
    write(repo, {"size.txt": "20"})
    result = compare()
    assert (exit_code(result), list(peaks(result).values())) == (0, [100, 110])
    write(repo, {"train.py": script.replace("core.MIB +=", "core.MIB += 40 +")})
    result = compare()
    assert (exit_code(result), list(peaks(result).values()), result.counts.cached) == (1, [100, 150], 1)
    assert "The repro itself, train.py, differs between the two commits" in str(result.notes)


@pytest.mark.slow
def test_the_line_that_leaks_is_named(tmp_path, monkeypatch):
    code = "import torch\nkept = []\n\ndef work():\n    block = torch.empty(64 << 20, device='cuda')\n"
    repo = project(
        tmp_path / "work", layout="", files={"core/__init__.py": code, "train.py": "import core\ncore.work()"}
    )
    monkeypatch.chdir(repo.path)
    write(repo, {"core/__init__.py": f"{code}    kept.append(block)\n"})
    options = Options(device="virtual:t4", with_=["torch==2.4.0"], as_of="2024-11-20", python="3.11")
    result = compare(repro="train.py", metrics=["residual"], options=options)
    [change] = result.changes
    assert (exit_code(result), change.after_bytes - change.before_bytes) == (1, 256 << 20)
    assert "+    kept.append(block)" in change.cause.hunks[0].lines and not change.cause.advice


def test_the_base_is_the_latest_fork_from_any_copy_of_the_default_branch(tmp_path):
    origin = project(tmp_path / "origin")
    origin.git("branch", "-m", "next")
    first = origin.git("rev-parse", "HEAD")
    origin.git("branch", "main")
    origin.git("clone", "-q", ".", "../clone")
    clone = GitRepo(tmp_path / "clone")
    unpushed = clone.commit("Unpushed")
    assert named(sides(clone)) == ("origin/next", first, "next")
    clone.branch("topic")
    tip = clone.commit("Topic")
    assert named(sides(clone)) == ("next", unpushed, "topic") and sides(clone).only_commit.hash == tip
    assert named(sides(clone, default="main")) == ("main", first, "topic")
    later = origin.commit("Later", {"a": ""})
    clone.git("fetch", "-q")
    assert named(sides(clone, "origin/next")) == ("origin/next", later, "topic")
    assert named(sides(clone, "origin/next...")) == ("origin/next", first, "topic")
    assert named(sides(clone, "HEAD~2..next")) == ("HEAD~2", first, "next")

    clone.git("worktree", "add", "-q", "--detach", "../linked", "origin/next")
    write(tmp_path, {"linked/src/core/new.py": ""})
    before = everything_in(clone)
    found = sides(tmp_path / "linked/src")
    assert (*named(found), found.package) == ("origin/next", later, "working tree", "core")
    assert everything_in(clone) == before


@pytest.mark.parametrize("name", ["master", "mine"])
def test_a_repository_with_no_remote(tmp_path, name):
    repo = project(tmp_path / "work")
    repo.git("branch", "-m", name)
    assert named(sides(repo)) == (name, repo.git("rev-parse", "HEAD"), f"{name} (working tree)")


def test_links_go_only_to_a_remote_that_has_the_commit(tmp_path):
    repo = project(tmp_path / "work", files={"pyproject.toml": pyproject("peft")})
    commits = [repo.commit(subject) for subject in ("Released (#7)", "On the fork", "Unpushed (#8)")]
    for remote, owner, commit in zip(("origin", "mine"), ("huggingface", "me"), commits, strict=False):
        repo.git("remote", "add", remote, f"git@github.com:{owner}/peft.git")
        repo.git("update-ref", f"refs/remotes/{remote}/main", commit)
    write(repo, {"new": ""})
    released, forked, unpushed = (sides(repo, commit).base.commit for commit in commits)
    assert released.url == f"https://github.com/huggingface/peft/commit/{commits[0]}"
    assert released.pull_request == "https://github.com/huggingface/peft/pull/7"
    assert forked.url == f"https://github.com/me/peft/commit/{commits[1]}"
    assert (unpushed.url, unpushed.pull_request, sides(repo).head.commit.url) == (None, None, None)
    in_a_range = Repository.open("peft", str(repo)).line(commits[0], commits[2])
    assert (in_a_range[0].commit.url, in_a_range[2].commit.url) == (released.url, None)


def test_sd_scripts_is_known_in_a_folder_of_any_name(tmp_path):
    repo = GitRepo(tmp_path / "kohya")
    setup = "from setuptools import setup, find_packages\nsetup(name='library', packages=find_packages())"
    repo.commit("Start", {"setup.py": setup, "library/__init__.py": "", "sdxl_train.py": ""})
    assert sides(repo).package == "sd-scripts"


def test_what_cannot_be_compared_is_refused_with_its_cause(tmp_path):
    repo = project(tmp_path / "work")
    repo.branch("topic")
    repo.commit("Topic")
    repo.switch("main")
    repo.git("clone", "-q", "--depth=1", "--branch=topic", repo.path.as_uri(), "../shallow")
    shutil.copytree(repo.path / "src", tmp_path / "plain")
    for place, arguments, said in [
        ("shallow", (), "no default branch.*compare HEAD.*--unshallow"),
        ("shallow", ("HEAD~1",), "no branch, tag or commit named HEAD~1.*shallow"),
        ("plain", (), "not in a git checkout"),
        ("absent", (), "not a folder"),
        (GitRepo(tmp_path / "empty").path, (), "no commit yet"),
        ("work", ("main", "main"), "main would be compared with itself"),
        ("work", ("main..topic", "main"), "one too many"),
        ("work", ("--all",), "not a version, a tag, a branch or a commit"),
        ("work", (), r"No built-in repro is meant for core.*\[tool.bisect-vram\]"),
    ]:
        with pytest.raises(InputError) as caught:
            compare(*arguments, repo=tmp_path / place)
        with pytest.raises(InputError, match=said):
            raise InputError(f"{caught.value} {caught.value.hint}")


def test_settings_give_way_to_flags_and_their_mistakes_have_a_line(tmp_path):
    text = (
        '[tool.bisect-vram]\ncommand = "python a.py"\nwith = ["a==1", "b==1"]\nthreshold.size = "1GiB"\nbase = "dev"\n'
    )
    (tmp_path / "pyproject.toml").write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    settings = read_settings(tmp_path)
    assert (settings.repros, settings.base) == (["--command python a.py"], "dev")
    assert settings.applied_to(Options()).threshold.bytes == 1 << 30
    flagged = settings.applied_to(Options(with_=["B==2"], explicit=("threshold",)))
    assert (flagged.with_, flagged.threshold) == (["a==1", "B==2"], Threshold())
    for text, said in [
        ("[tool.bisect-vram]\n\nmetric = 'peak'", "line 3: tool.bisect-vram.metric: unknown key"),
        ("[tool.bisect-vram]\nrepro = 3", "line 2: .*expected some text"),
        ("[tool.bisect-vram]\nargs = '-x 1'", "line 2: .*expected `array`"),
        ("[tool.bisect_vram]", "line 1: tool.bisect_vram: unknown table"),
    ]:
        (tmp_path / "pyproject.toml").write_text(text)
        with pytest.raises(InputError, match=said):
            read_settings(tmp_path)


def test_a_copy_has_what_the_build_generates_and_what_git_lfs_holds(index, tmp_path):
    backend = """
import pathlib, shutil
def build_wheel(folder, *rest, **more):
    info = pathlib.Path("tree/core-1.dist-info")
    shutil.copytree("core", "tree/core")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\\nName: core\\nVersion: 1\\n")
    (info / "WHEEL").write_text("Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    (info / "RECORD").touch()
    pathlib.Path("tree/core/_version.py").write_text("MIB = 100")
    shutil.move(shutil.make_archive("built", "zip", "tree"), f"{folder}/core-1-py3-none-any.whl")
    return "core-1-py3-none-any.whl"
"""
    building = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    files = {"pyproject.toml": pyproject("core") + building, "backend.py": backend, "run.py": SCRIPT}
    files["core/__init__.py"] = "from ._version import MIB\nMIB += int(open(__file__ + '.size').read())\n"
    files["core/__init__.py.size"] = "version https://git-lfs.github.com/spec/v1\n"
    repo = project(tmp_path / "work", layout="", files=files)
    write(repo, {"core/__init__.py.size": "7"})
    result = compare(repro=repo.path / "run.py", repo=repo.path)
    assert (exit_code(result), peaks(result)) == (0, {"main": 107, "main (working tree)": 107})


def test_a_proof_patches_the_checkout_that_the_repro_imports_from(index, tmp_path, monkeypatch):
    repo = project(tmp_path / "core", layout="", files={"run.py": SCRIPT})
    write(repo, {"core/__init__.py": "MIB = 200\n"})
    monkeypatch.chdir(repo.path)
    before = everything_in(repo)
    assert main(["compare", "--repro=run.py", "--device=virtual", "--prove", f"--out={tmp_path}/out"]) == 1
    assert everything_in(repo) == before
    repo.git("apply", *map(str, tmp_path.glob("out/*.patch")))
    assert repo.git("status", "--short") == ""
