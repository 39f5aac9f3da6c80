import re
import subprocess
import sys
from datetime import timedelta

import pytest
from support.versions import START, GitRepo, LocalIndex, pyproject, wheel

from bisect_vram import versions
from bisect_vram.support import cache
from bisect_vram.support.errors import InputError, TransientError
from bisect_vram.support.progress import Progress
from bisect_vram.versions import lookup, simple
from bisect_vram.versions.git import Repository
from bisect_vram.versions.index import releases


class Warnings(Progress):
    def __init__(self):
        self.seen = []

    def warn(self, message):
        self.seen.append(message)


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(simple, "_RETRY", simple._RETRY.new(backoff_factor=0))


def publish(index):
    for version in ["0.9", "1.0", "1.2", "1.10", "2.0rc1", "2.0", "2.0.post1", "3.0a1", "1.1"]:
        index.add("Tiny_Lib", version, yanked=version == "1.2", requires_python=">=3.8")


@pytest.fixture
def index(monkeypatch):
    with LocalIndex() as index:
        publish(index)
        yield index.use(monkeypatch)


def labels(text, **options):
    return " ".join(found.label for found in versions.candidates("tiny.lib", text, **options))


def test_ranges(index):
    assert labels("1.0..2.0") == "1.0 1.1 1.2 1.10 2.0"
    assert labels(" v1.0.0 ... V1.2 ") == "1.0 1.1 1.2"
    assert labels("1.10..") == labels("1.10..latest") == "1.10 2.0 2.0.post1"
    assert labels("1.10..", pre=True) == "1.10 2.0rc1 2.0 2.0.post1 3.0a1"
    assert labels("2.0rc1..3.0a1") == "2.0rc1 2.0 2.0.post1 3.0a1"
    assert labels("..1.1") == "0.9 1.0 1.1"
    assert labels("2.0, 0.9,2.0rc1,v2,") == "0.9 2.0rc1 2.0"
    assert versions.candidate("tiny-lib", "latest").label == "2.0.post1"


@pytest.mark.parametrize("with_repo", [False, True])
def test_ranges_as_people_type_them(index, tmp_path, with_repo):
    for version in ("4.45.2", "4.46.0", "4.46.1", "4.46.2", "4.46.3", "4.47.0rc1", "4.47.0", "4.47.1", "4.48.0"):
        index.add("tiny-lib", version)
    repo = GitRepo(tmp_path / "repo")
    repo.commit("first")
    options = {"repo": str(repo)} if with_repo else {}
    meant = {
        "4.46.0 4.46.1 4.46.2 4.46.3": ">=4.46,<4.47|>=4.46 <4.47|4.46.*|v4.46.x|==4.46.*|~=4.46.0"
        "|tiny-lib>=4.46, <4.47",
        "4.46.0 4.46.1 4.46.2 4.46.3 4.47.0 4.47.1": "4.46.x..4.47.x|4.46.*-4.47.*|4.46.0..4.47.X|4.46.x,4.47.x",
        "4.47.0 4.47.1 4.48.0": "4.47.x..|>4.46.3|4.47.x..latest",
        "4.46.1 4.46.2 4.46.3": "Tiny_Lib==4.46.1..4.46.3|tiny-lib==4.46.1..tiny-lib==4.46.3|v4.46.1..v4.46.3"
        "|4.46.1...4.46.3|4.46.1-4.46.3|4.46.1 -> 4.46.3|4.46.1 to 4.46.3|4.46.1–4.46.3|tiny-lib 4.46.1..4.46.3",
    }
    for releases_meant, texts in meant.items():
        for text in texts.split("|"):
            assert labels(text, **options) == releases_meant, text
    wrong = "4.46.1..4.46.e|4.46.1..4.46.3.|4.4o.1..4.46.3|4.46.1..lastest|4.46.1-4.46.e|4.99.x|>=4.46,<|>=4.48|>=1..<2"
    for text in [*wrong.split("|"), "other==4.46.1..4.46.3", "4.47.x..4.46.x", "4.46.1..4,46.3", "4.46.x..4.47.e"]:
        with pytest.raises(InputError, match="range"):
            labels(text, **options)


def test_a_branch_may_look_like_a_mistyped_version(index, tmp_path):
    repo = GitRepo(tmp_path / "repo")
    first, second = repo.commit("first"), repo.commit("second")
    repo.branch("r2.1")
    assert labels(f"{first}..r2.1", repo=str(repo)) == f"{first} {second}"


@pytest.mark.parametrize(
    ("package", "text", "words"),
    [
        ("tiny-lib", "2.0..1.0", "reversed.*1.0..2.0"),
        ("tiny-lib", "1.0..1.0.0", "empty"),
        ("tiny-lib", "2.0.post1..", "empty"),
        ("tiny-lib", "3.0a1..", "no release after"),
        ("tiny-lib", "..0.9", "empty"),
        ("tiny-lib", "1.0..1.5", "no release 1.5.*1.1, 1.2, 1.10, 2.0rc1"),
        ("tiny-lib", "1.0", "needs two"),
        ("tiny-lib", "..", "not a range"),
        ("tiny-lib", "", "not a range"),
        ("tiny-lib", "1..2..3", "not a range"),
        ("tiny-lib", "1,2..3", "not a range"),
        ("tiny-lib", "--output=x..1.0", "not a version"),
        ("tiny-lib", "1.0..a\x1b[2J", "not a version"),
        ("tiny-lib", "1," * 60_000, "longer than"),
        ("tiny-lib", "1.0..main", "names no repository.*--repo"),
        ("transfromers", "1..2", "no package named.*Did you mean transformers"),
        ("--index-url=x", "1..2", "not a package name"),
        ("../tiny-lib", "1..2", "not a package name"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_input_gets_one_message(index, package, text, words):
    with pytest.raises(InputError) as caught:
        versions.candidates(package, text)
    assert re.search(words, f"{caught.value} {caught.value.hint}")


@pytest.mark.parametrize("form", ["json", "html"])
@pytest.mark.parametrize("dates", [True, False])
def test_dates_yanks_and_pythons(monkeypatch, form, dates):
    with LocalIndex(form, dates) as index:
        publish(index.use(monkeypatch))
        found = versions.candidates("tiny-lib", "1.1..1.10")
    assert [release.yanked for release in found] == [False, True, False]
    assert [release.date for release in found] == [START + timedelta(days) if dates else None for days in (8, 2, 3)]
    assert {release.requires_python for release in found} == {">=3.8"}


def test_local_builds_are_one_release_unless_named(index):
    for version in ["4.0+cpu", "4.0+cu121", "4.1+cpu", "4.1+cu121", "4.2+cpu", "4.2+cu121"]:
        index.add("tiny-lib", version)
    assert labels("4.0..4.2") == "4.0 4.1 4.2"
    assert labels("4.0+cu121..4.2+cu121") == "4.0+cu121 4.1+cu121 4.2+cu121"


def test_a_range_seen_before_needs_no_network_and_no_slow_import(index, monkeypatch):
    expected = labels("1.0..2.0")
    index.requests.clear()
    monkeypatch.setattr(lookup, "_FRESH_SECONDS", -1)
    assert labels("1.0..2.0") == expected
    code = (
        "import sys; from bisect_vram import versions; versions.candidates('tiny-lib', '1.0..2.0'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"requests", "pypi_simple"} & set(loaded)
    assert index.requests == []
    index.add("tiny-lib", "1.0.1")
    assert labels("1.0..1.1") == "1.0 1.0.1 1.1"


def test_open_ranges_refresh_and_fall_back_to_the_cache(index):
    assert labels("2.0..") == "2.0 2.0.post1"
    index.add("tiny-lib", "2.1")
    assert labels("2.0..") == "2.0 2.0.post1 2.1"
    index.add("tiny-lib", "2.2")
    assert labels("2.1..2.2") == "2.1 2.2"
    index.close()
    warnings = Warnings()
    assert labels("2.1..", progress=warnings) == "2.1 2.2"
    assert "as listed on" in warnings.seen[0]
    with pytest.raises(TransientError, match="connection failed"):
        labels("2.1..2.3")


@pytest.mark.parametrize(
    ("fault", "words"),
    [(429, "429"), (500, "500"), ("hang", "timed out"), ("drop", "connection failed"), ("garbage", "list of files")],
)
def test_a_failing_index_is_never_an_answer(index, monkeypatch, fault, words):
    index.fault = lambda path: fault
    with monkeypatch.context() as patch, pytest.raises(TransientError, match=words):
        patch.setattr(simple, "_TIMEOUT", (30, 0.05 if fault == "hang" else 30))
        labels("1.0..1.1")
    index.fault = lambda path: None
    assert labels("1.0..1.1") == "1.0 1.1"


def test_a_brief_failure_is_retried(index):
    faults = iter([429, 503])
    index.fault = lambda path: next(faults, None)
    assert labels("1.0..1.1") == "1.0 1.1"


def test_a_damaged_list_is_fetched_again(index):
    labels("1.0..1.1")
    for entry in cache.area("index").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b'"1.2"', b'"1.3"'))
    assert labels("1.1..1.10") == "1.1 1.2 1.10"


def test_credentials_are_used_but_never_shown_or_saved(monkeypatch):
    with LocalIndex(password="s3cret") as index:
        publish(index.use(monkeypatch))
        assert len(releases("tiny-lib")) == 9
        for fault in (None, 401, 403, 500, "drop"):
            index.fault = lambda path, fault=fault: fault
            with pytest.raises((InputError, TransientError), match="127.0.0.1") as caught:
                releases("absent")
            assert "s3cret" not in f"{caught.value} {caught.value.hint}"
    assert not any(b"s3cret" in path.read_bytes() for path in cache.root().rglob("*") if path.is_file())


def test_extra_indexes_follow_the_tool_that_set_them(index, monkeypatch, tmp_path):
    folder = tmp_path / "my index" / "tiny-lib"
    folder.mkdir(parents=True)
    (folder / wheel("tiny-lib", "7.0")[0]).touch()
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{folder.parent.as_uri()} file:///no/such/folder")
    assert labels("2.0..") == "2.0 2.0.post1 7.0"
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL")
    monkeypatch.setenv("UV_INDEX", folder.parent.as_uri())
    assert [release.label for release in releases("tiny-lib")] == ["7.0"]
    (folder / wheel("other", "9.0")[0]).touch()
    monkeypatch.delenv("UV_INDEX")
    monkeypatch.setenv("UV_FIND_LINKS", str(folder))
    assert labels("2.0..") == "2.0 2.0.post1 7.0"


def test_choosing_between_the_index_and_git(index, tmp_path):
    repo = GitRepo(tmp_path / "repo")
    first = repo.commit("one", {"pyproject.toml": pyproject("tiny-lib")}, tag="v1.0")
    second, third = repo.commit("two", tag="v1.1"), repo.commit("three", tag="v1.7")
    assert labels("v1.0..v1.1", repo=str(repo)) == "1.0 1.1"
    assert labels("tags/v1.0..tags/v1.1", repo=str(repo)) == f"{first} {second}"
    assert labels("1.1..main", repo=str(repo)) == labels("1.1..1.7", repo=str(repo)) == f"{second} {third}"
    index.add("sd-scripts", "1.0")
    index.add("sd-scripts", "1.1")
    for package in ("sd-scripts", "not-published"):
        assert [found.label for found in versions.candidates(package, "1.0..1.1", repo=str(repo))] == [first, second]
    assert not any("sd-scripts" in path for path in index.requests)


def test_the_repository_comes_from_the_wheel(index):
    links = ["Funding, https://github.com/sponsors/x", "Docs, https://x.invalid", "Code, https://github.com/x/y.git"]
    index.add("linked", "1.0", headers=[f"Project-URL: {link}" for link in links])
    assert Repository.open("linked").store.place == "https://github.com/x/y"
    index.close()
    assert Repository.open("linked").store.place == "https://github.com/x/y"
