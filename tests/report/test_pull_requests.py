"""The action's pull-request mode, on a clone as actions/checkout makes it, and the comment that it keeps."""

import base64
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.action import RunTable
from support.checkouts import everything_in, project
from support.report import MockGitHub, matrix, save
from support.versions import GitRepo

import bisect_vram
from bisect_vram.cli import main
from bisect_vram.commands.compare.sides import choose_sides
from bisect_vram.results.result import Comparison, DeviceInfo, Result
from bisect_vram.versions.git.checkout import Checkout

STEPS = ("check", "sides", "compare", "comment", "verdict")
BRANCH = "-$(touch${IFS}x)`id`<b>@all#1"


def pull_request(folder, *, fork=False, merged=True, program=None, **inputs):
    """Main has moved on since the branch left it, and the branch takes 50 MiB more."""
    origin = project(
        folder / "origin", files={"src/core/__init__.py": "from .a import A\nfrom .b import B\nMIB = A + B\n"}
    )
    start = origin.commit("Parts", {"src/core/a.py": "A = 100", "src/core/b.py": "B = 0"})
    origin.branch("proposed")
    origin.commit("First", {"src/core/b.py": "B = 20"})
    head = origin.commit("Second", {"src/core/b.py": "B = 50"})
    origin.switch("main")
    base = origin.commit("Meanwhile", {"src/core/a.py": "A = 300"})
    origin.branch("trial")
    merge = origin.merge("proposed")
    work = GitRepo(folder / "work")
    work.git("remote", "add", "origin", origin.path.as_uri())
    work.git(
        "fetch", "-q", "--no-tags", "--depth=1", "origin", f"+{merge if merged else head}:refs/remotes/pull/7/merge"
    )
    work.git("checkout", "-q", "--detach", "refs/remotes/pull/7/merge")

    runner = RunTable(folder, program, mode="pull-request", path="work", token="mock-token", device="virtual", **inputs)
    event = {"number": "7", "base.sha": base, "head.sha": head, "head.user.login": "stranger"}
    event["head.repo.full_name"] = "stranger/r" if fork else "o/r"
    runner.values |= {f"github.event.pull_request.{key}": value for key, value in event.items()}
    runner.values |= {"github.repository": "o/r", "steps.upload.outputs.artifact-url": "https://example.com/artifact"}
    runner.variables = {
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_SHA": merge,
        "GITHUB_SERVER_URL": "http://127.0.0.1",
    }
    runner.variables |= {"GITHUB_BASE_REF": "main", "GITHUB_HEAD_REF": "main" if fork else BRANCH}
    return runner, work, start


def test_a_regression_fails_the_check_with_a_summary_and_a_comment(stated, tmp_path):
    runner, work, _ = pull_request(tmp_path, repro=f"{tmp_path}/repro\n", arguments="--no-explain", comment="true")
    before = everything_in(work)
    with MockGitHub() as github:
        runner.variables |= github.variables
        assert [runner.step(name) for name in STEPS] == [0, 0, 0, 0, 1]
    assert everything_in(work) == before and not list(tmp_path.rglob("x"))
    [change] = bisect_vram.load(runner.out).changes
    assert (change.before, change.before_bytes, change.after, change.after_bytes) == (
        "main",
        300 << 20,
        BRANCH,
        350 << 20,
    )
    summary, [comment] = (tmp_path / "summary").read_text(), github.comments
    verdict = f"**On a virtual a100, peak memory is 50.0 MiB higher on core `` {BRANCH} `` than on main.**"
    assert summary.count(verdict) == comment["body"].count(verdict) == 1
    assert "https://example.com/artifact" in comment["body"]


def test_a_fork_gets_its_verdict_and_no_token(tmp_path):
    program = f'cd {tmp_path}; env > given; echo "$@" > words; '
    program += "mkdir bisect-vram/report; touch bisect-vram/report/result.json; exit 1"
    runner, _, start = pull_request(tmp_path, fork=True, merged=False, program=program, comment="true")
    runner.variables |= {"GITHUB_TOKEN": "secret", "GH_TOKEN": "secret", "ACTIONS_RUNTIME_TOKEN": "secret"}
    runner.variables |= {"MINE": f"ghs_{'secret' * 6}", "GITHUB_ENV": "secret", "KEPT": "yes"}
    assert [runner.step(name) for name in STEPS] == [0, 0, 0, None, 1]
    given = (tmp_path / "given").read_text()
    assert "KEPT=yes" in given and not re.search("=(ghs_)?secret|mock-token", given)
    base, head = (tmp_path / "words").read_text().split()[1:3]
    copy = tmp_path / "bisect-vram/checkout/work"
    found = choose_sides(Checkout(str(copy)), base, head, None, None)
    assert (found.base.name, found.base.label, found.head.name) == ("main", start, "stranger/main")
    assert "extraheader" not in (copy / ".git/config").read_text()


@pytest.mark.parametrize("fork", [True, False])
def test_a_fork_is_not_run_beside_saved_credentials(tmp_path, fork):
    runner, work, _ = pull_request(tmp_path, fork=fork)
    work.git("config", "http.http://127.0.0.1/.extraheader", "AUTHORIZATION: basic abc")
    assert runner.step("sides") == (2 if fork else 0) and "persist-credentials: false" in runner.log
    if fork:  # Since its version 6, actions/checkout keeps them in a file of their own.
        work.git("config", "--unset", "http.http://127.0.0.1/.extraheader")
        (tmp_path / "git-credentials-1.config").touch()
        assert runner.step("sides") == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give the checkout to another user")
def test_in_a_container_job_the_checkout_is_another_users(stated, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    runner, work, _ = pull_request(tmp_path, repro=f"{tmp_path}/repro", arguments="--no-explain")
    subprocess.run(["chown", "-R", "1001", work.path], check=True)
    assert subprocess.run(["git", "status"], cwd=work.path, capture_output=True).returncode == 128
    assert [runner.step(name) for name in STEPS] == [0, 0, 0, None, 1]

    # A step of the user's own may run the command line in that checkout. Outside the job, git's refusal stands.
    words = ["compare", "HEAD", "--repo=work", f"--repro={tmp_path}/repro", "--device=virtual", "--no-explain"]
    (work.path / "src/core/b.py").write_text("B = 90")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path / "elsewhere"))
    assert main(words) == 2
    monkeypatch.setenv("GITHUB_WORKSPACE", str(work.path))
    assert main(words) == 1
    assert not (tmp_path / "gitconfig").exists()


@pytest.mark.parametrize("own", [True, False])
def test_the_base_is_fetched_with_the_token_only_from_the_jobs_own_server(tmp_path, own):
    logins = set()

    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.add(self.headers["Authorization"])
            self.send_error(503)

    runner, work, _ = pull_request(tmp_path)
    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        work.git("remote", "set-url", "origin", f"{site}/o/r")
        runner.variables |= {"GITHUB_SERVER_URL": site if own else "https://example.com", "no_proxy": "127.0.0.1"}
        assert runner.step("sides") == 125 and "::error::The base of the pull request cannot be found" in runner.log
        server.shutdown()
    assert logins == {f"basic {base64.b64encode(b'x-access-token:mock-token').decode()}" if own else None}


def test_other_events_and_other_checkouts_are_refused(tmp_path):
    runner, _, _ = pull_request(tmp_path)
    runner.variables |= {"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_SHA": "0" * 40}
    assert [runner.step("check"), runner.step("sides")] == [2, 2]
    assert "for the pull_request event alone" in runner.log and "not of this pull request" in runner.log
    runner.values["inputs.mode"] = "matrix"
    assert [runner.step(name) for name in ("check", "sides", "compare")] == [0, None, None]


@pytest.mark.parametrize("user", [None, "maintainer"])
def test_the_comment_is_updated_in_place_and_is_never_another_persons(tmp_path, monkeypatch, capsys, user):
    def post(device, name="memory"):
        result = Result(device=DeviceInfo(kind="virtual", name=device), comparison=Comparison(base="a", head="b"))
        save(result, tmp_path / device)
        return main(["report", str(tmp_path / device), "--comment=o/r#7", f"--comment-name={name}"])

    with MockGitHub() as github:
        for name, value in github.variables.items():
            monkeypatch.setenv(name, value)
        github.user = user
        post("first")
        pasted = github.comments.pop() | {"user": {"login": "stranger", "type": "User"}}
        github.comments += [pasted | {"id": number} for number in range(101)]
        assert [post("second"), post("other", name="gpu"), post("third")] == [0, 0, 0]
        said = [comment["body"].split("On a virtual ")[1].partition(",")[0] for comment in github.comments]
        assert said == [*["first"] * 101, "third", "other"]
        github.refusal = 403
        assert post("fourth") == 125 and "pull-requests: write" in capsys.readouterr().err
        save(matrix(), tmp_path / "night")
        assert main(["report", str(tmp_path / "night"), "--comment=o/r#7"]) == 2
