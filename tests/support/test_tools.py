import os
import socket
import sys
from contextlib import suppress

import psutil
import pytest

from bisect_vram.envs.commits.metadata import read_metadata
from bisect_vram.support.processes import in_parallel
from bisect_vram.support.tools import ToolError, run_tool
from bisect_vram.versions.git import Repository
from support.versions import GitRepo

BLOCKING_BACKEND = """
import socket
def build_wheel(*args, **kwargs):
    socket.create_connection(("127.0.0.1", {port})).recv(1)
"""


@pytest.mark.parametrize("work", ["build", "clone"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_a_blocked_tool_ends_with_its_children_when_the_work_is_given_up(tmp_path, monkeypatch, work, failure):
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        port = server.getsockname()[1]
        repo = GitRepo(tmp_path / "repo")
        packaging = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
        repo.commit("one", {"pyproject.toml": packaging, "backend.py": BLOCKING_BACKEND.format(port=port)})
        place = str(repo) if work == "build" else f"http://127.0.0.1:{port}/tiny.git"
        earlier, started, connections = set(psutil.Process().children(recursive=True)), set(), []

        def give_up():
            connections.append(server.accept()[0])  # never answered
            started.update(set(psutil.Process().children(recursive=True)) - earlier)
            raise failure

        with pytest.raises(failure):
            in_parallel(lambda job: job(), [lambda: read_metadata(Repository.open("tiny", place), "main"), give_up], 2)
        with connections[0] as connection, suppress(ConnectionResetError):
            connection.settimeout(30)
            while connection.recv(4096):  # ends only once the innermost process is dead
                pass
    assert len(started) >= 2
    assert not started & set(psutil.Process().children(recursive=True))


def test_a_tool_keeps_our_terminal_and_gets_all_its_input():
    code = "import os, sys; print(os.getsid(0), os.getpgrp(), os.getppid(), len(sys.stdin.read()))"
    output = run_tool([sys.executable, "-Sc", code], stdin=b"x" * 2**20)
    assert list(map(int, output.split())) == [os.getsid(0), os.getpgrp(), os.getpid(), 2**20]


@pytest.mark.parametrize("detach", [False, True])
def test_a_failure_and_a_timeout_are_named(detach):
    lines = []
    with pytest.raises(ToolError, match="one\ntwo") as caught:
        run_tool(["sh", "-c", "echo out; echo one >&2; echo two >&2; exit 3"], on_line=lines.append, detach=detach)
    assert (caught.value.status, lines) == (3, ["one", "two"])
    with pytest.raises(ToolError, match="timed out"):
        run_tool(["sh", "-c", "sleep 600; true"], timeout=0.01, detach=detach)
