import random
import shutil
import threading
from datetime import timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.versions import START, GitRepo

from bisect_vram import versions
from bisect_vram.envs.commits.metadata import read_metadata
from bisect_vram.support import cache
from bisect_vram.support.errors import InputError, TransientError
from bisect_vram.versions.git import Repository


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """``dev`` forks early and merges main into itself, and the first release is tagged on a side branch."""
    repo = GitRepo(tmp_path_factory.mktemp("git") / "-a repo; $(x)")
    repo.commit("root", {"train.py": "0"}, tag="v0.9")
    repo.commit("fork")
    repo.branch("release")
    repo.commit("release", {"version": "1"}, tag="v1.0")
    repo.branch("dev", "main")
    repo.commit("dev 1", {"dev": "1"})
    repo.commit("culprit <b>\x1b[31m%s", {"train.py": "1"})
    repo.commit("squashed (#7)", {"dev": "2"})
    repo.switch("main")
    repo.commit("main 1", {"main": "1"}, tag="v1.1rc1")
    repo.switch("dev")
    repo.merge("main", subject="sync")
    repo.switch("main")
    repo.commit("main 2", {"main": "2"})
    repo.merge("dev", subject="Merge pull request #12 from x/dev")
    repo.commit("last", tag="v1.1")
    return repo


def subjects(found):
    return [candidate.commit.subject.split(" <")[0] for candidate in found]


def select(repo, text, **options):
    return versions.candidates("sd-scripts", text, repo=str(repo), **options)


def test_the_line_from_a_side_branch_goes_through_the_fork(repo):
    line = select(repo, "1.0..v1.1", paths=["./train.py"])
    assert subjects(line) == ["release", "fork", "main 1", "main 2", "Merge pull request #12 from x/dev", "last"]
    assert [commit.likely for commit in line] == [False, False, False, False, True, False]
    assert [a.label in b.parents for a, b in zip(line, line[1:], strict=False)] == [False, True, True, True, True]
    assert (line[0].tag, line[0].date) == ("v1.0", START + timedelta(hours=3))


def test_descending_through_a_branch_that_merged_main(repo):
    opened = Repository.open("sd-scripts", str(repo))
    [outer] = opened.sides("main~2", "main~1")
    assert subjects(outer) == ["main 1", "sync", "Merge pull request #12 from x/dev"]
    [inner] = opened.sides(outer[0], outer[1], ["*.py"])
    assert subjects(inner) == ["fork", "dev 1", "culprit", "squashed (#7)", "sync"]
    assert [commit.likely for commit in inner] == [False, False, True, False, False]
    front = "https://github.com/kohya-ss/sd-scripts"
    links = [None, f"{front}/pull/12", f"{front}/pull/12", f"{front}/pull/7", f"{front}/pull/12"]
    assert [commit.commit.pull_request for commit in inner] == links
    assert inner[2].commit.url == f"{front}/commit/{inner[2].label}"
    assert opened.sides(inner[1], inner[2]) == opened.sides("main~3", "main~1") == []


def test_other_forms(repo):
    assert subjects(select(repo, "main~1..")) == ["Merge pull request #12 from x/dev", "last"]
    assert subjects(select(repo, "..v1.1")) == ["root", "release", "last"]
    assert subjects(select(repo, "..dev", pre=True)) == ["root", "release", "main 1", "sync"]
    assert subjects(select(repo, f"latest,{repo.git('rev-parse', '--short', 'dev')},v0.9")) == ["root", "sync", "last"]
    assert subjects(select(repo, "v1.1rc1..release")) == ["main 1", "fork", "release"]
    opened = Repository.open("sd-scripts", repo.path.as_uri())
    assert [tag.tag for tag in opened.releases()] == ["v0.9", "v1.0", "v1.1rc1", "v1.1"]
    assert opened.newest_tag(START + timedelta(hours=9)).tag == "v1.0"
    assert opened.tag_of("1.1.0").label == repo.git("rev-parse", "main")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("main..dev", "reversed"),
        ("v1.1..v1.0", "reversed"),
        ("v1.1..main", "empty"),
        ("v1.0..v1.2", "no tag, branch or commit named v1.2"),
        ("v1.0..main:train.py", "no tag, branch or commit"),
        ("v1.0.." + "a" * 40, "no tag, branch or commit"),
        ("v1.0..--all", "not a version"),
        ("v1.0..$(touch${IFS}x)", "no tag, branch or commit"),
    ],
)
def test_bad_ranges(repo, text, words):
    with pytest.raises(InputError, match=words):
        select(repo, text)


def test_bad_repositories(repo, tmp_path):
    for place, words in [
        (tmp_path / "absent", "no repository at"),
        (tmp_path, "cannot be read as a git repository"),
        ("--upload-pack=touch x", "no repository at"),
        ("ext::sh -c x", "no repository at"),
        ("ssh://-oProxyCommand=x/y", "not a git URL"),
    ]:
        with pytest.raises(InputError, match=words):
            select(place, "a..b")
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    with pytest.raises(InputError) as caught:
        select(tmp_path / "shallow", "v0.9..main")
    assert "--unshallow" in caught.value.hint


def test_the_users_repository_is_only_read(repo, tmp_path, monkeypatch):
    def state():
        return {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}

    (repo.path / "train.py").write_text("unsaved")
    monkeypatch.setenv("GIT_DIR", str(GitRepo(tmp_path / "other").path / ".git"))
    before = state()
    opened = Repository.open("sd-scripts", str(repo))
    line = opened.line("v0.9", "main", ["train.py"])
    read_metadata(opened, line[-1])
    assert (opened.extract(line[-1], ["train.py"]) / "train.py").read_text() == "1"
    assert state() == before


def test_every_commit_of_a_random_history_is_reached_and_paired_with_a_parent(tmp_path):
    rng, repo, stream = random.Random(3), GitRepo(tmp_path / "random"), []
    for number in range(1, 41):
        older = range(max(1, number - 7), number)
        parents = rng.sample(older, min(len(older), rng.choice([1, 1, 2, 2, 3])))
        stream += ["commit refs/heads/main", f"mark :{number}", f"committer t <t@example.invalid> {number} +0000"]
        stream += [f"data {len(str(number))}", str(number)]
        stream += [f"{'merge' if place else 'from'} :{parent}" for place, parent in enumerate(parents)]
    repo.git("fast-import", "--quiet", "--force", stdin="\n".join(stream) + "\n")
    opened = Repository.open("x", str(repo))
    everything = repo.git("rev-list", "--topo-order", "main").split()
    line = opened.line(everything[-1], "main")
    for culprit in everything[:-1]:
        bad = {culprit, *repo.git("rev-list", "--ancestry-path", f"{culprit}..main").split()}
        chains = [line]
        while chains:
            pairs = [pair for chain in chains for pair in zip(chain, chain[1:], strict=False)]
            assert all(a.label in b.parents for a, b in pairs)
            before, after = next((a, b) for a, b in pairs if a.label not in bad and b.label in bad)
            chains = [side[:-1] for side in opened.sides(before, after) if side[-2].label in bad]
        assert after.label == culprit


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def test_a_remote_is_cloned_once_and_then_works_offline(tmp_path):
    repo = GitRepo(tmp_path / "served")
    repo.commit("one", {"a.py": "1"}, tag="v1")
    repo.commit("two", tag="v2")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=repo.path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://me:s3cret@127.0.0.1:{server.server_port}/.git"
    try:
        repo.git("update-server-info")
        assert subjects(select(url, "v1..")) == ["one", "two"]
        repo.commit("three")
        repo.git("update-server-info")
        assert subjects(select(url, "v1..main")) == ["one", "two", "three"]
        [clone] = [path for path in cache.area("git").iterdir() if path.is_dir()]
        shutil.rmtree(clone / "objects")
        assert subjects(select(url, "v2..main")) == ["two", "three"]
        with pytest.raises(InputError, match="cannot be read"):
            select(f"{url}/absent", "v1..v2")
    finally:
        server.shutdown()
        server.server_close()
    found = select(url, "v1..main")
    assert subjects(found) == ["one", "two", "three"]
    assert (Repository.open("sd-scripts", found[0].repo).extract(found[0]) / "a.py").read_text() == "1"
    with pytest.raises(TransientError, match="cannot be fetched") as caught:
        select(url, "v1..v3")
    assert "s3cret" not in f"{caught.value} {found}"
    assert not any(b"s3cret" in path.read_bytes() for path in cache.root().rglob("*") if path.is_file())
