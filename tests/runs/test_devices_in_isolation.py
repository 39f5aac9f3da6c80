"""Discarding a run's writes never comes between it and its card, nor any other device, socket or pipe."""

import json
import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support import mock_dev
from support.isolation import USERS

from bisect_vram.runs.isolation import mechanisms
from bisect_vram.support.compiler import compile_library
from bisect_vram.support.progress import Progress

USES_DEVICES = """
import contextlib, os, socket, stat
with contextlib.suppress(PermissionError if os.geteuid() else ()):
    os.chmod("/dev/nvidia0", 0o666)
    os.mknod("/dev/nvidia-uvm", stat.S_IFCHR | 0o666, os.makedev(1, 5))
    assert os.stat("/dev/nvidia-uvm").st_dev == os.stat("/dev/null").st_dev
assert open("/dev/nvidia0", "r+b", 0).read(2) == bytes(2)
open("/sys/setting", "w").write("set")

for name in ("pipe", "mps/pipe", "deep/socket"):
    os.chmod(name, 0o777)
for name in ("pipe", "mps/pipe"):
    os.write(os.open(name, os.O_WRONLY | os.O_NONBLOCK), b"piped")
socket.socket(socket.AF_UNIX).connect("deep/socket")
"""
STARTS_CUDA = """
import ctypes, os, sys
ctypes.CDLL(sys.argv[1]).cuInit(0)
print(os.major(os.stat("/dev/nvidiactl").st_rdev))
"""


@pytest.fixture
def with_mock_dev(bench):
    if os.geteuid() or mechanisms.obstacle("overlay"):
        pytest.skip("a mock /dev needs root and a mount namespace")
    (bench.folder / "sys").mkdir()
    (bench.folder / "sys/setting").touch()
    return [sys.executable, mock_dev.__file__, bench.folder / "sys"]


@pytest.mark.parametrize(("mechanism", "user"), [*USERS, ("landlock", "same")])
def test_devices_sockets_and_pipes_are_the_real_ones(bench, use, with_mock_dev, monkeypatch, mechanism, user):
    measure = use(mechanism, user, within=with_mock_dev)
    monkeypatch.setenv("CUDA_MPS_PIPE_DIRECTORY", os.path.abspath("mps"))
    bench.script.write_text(USES_DEVICES)
    os.mkdir("mps")
    os.mkdir("deep")
    for name in ("pipe", "mps/pipe"):
        os.mkfifo(name, 0o600)
    with (
        socket.socket(socket.AF_UNIX) as server,
        open("pipe", "r+b", 0) as near,
        open("mps/pipe", "r+b", 0) as far,
    ):
        server.bind(os.path.abspath("deep/socket"))
        server.listen()
        point = measure("--env", sys.executable)
        assert (point["status"], point["discarded"]) == ("ok", []), point["reason"]
        for pipe in (near, far):
            os.set_blocking(pipe.fileno(), False)
            assert pipe.read(9) == b"piped"
    assert (stat.S_IMODE(os.stat("pipe").st_mode), (bench.folder / "sys/setting").read_text()) == (0o600, "set")


@pytest.mark.parametrize(("mechanism", "user"), USERS)
def test_nvidias_own_library_keeps_its_device(bench, use, with_mock_dev, mechanism, user):
    if not (library := os.environ.get("BISECT_VRAM_TEST_LIBCUDA")):
        pytest.skip("BISECT_VRAM_TEST_LIBCUDA does not name NVIDIA's libcuda.so.1")
    measure = use(mechanism, user, reachable=[Path(library).parent], within=with_mock_dev)
    bench.script.write_text(STARTS_CUDA)
    assert measure("--env", sys.executable, args=[library])["printed"] == ["195"]


@pytest.fixture
def shy_card(bench, use, monkeypatch):
    """Gives a function that runs a command on a machine whose card the overlays hide."""
    for mechanism in ("overlay", "landlock", "auto"):  # The test is skipped unless both work.
        use(mechanism)
    source = Path(mock_dev.__file__).with_name("cuda_stand_in.c")
    compile_library(["-fvisibility=default", source, "-o", bench.folder / "libcuda.so.1"], Progress())
    monkeypatch.setenv("LD_LIBRARY_PATH", str(bench.folder))
    monkeypatch.setenv("ONLY_IN", os.readlink("/proc/self/ns/mnt"))
    bench.script.write_text("import ctypes\nassert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0")

    def run(*words):
        words = words or ("measure", "train.py", "--env", sys.executable, "--no-explain")
        done = subprocess.run([sys.executable, "-m", "bisect_vram", *words, "--json"], capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout or "{}"), " ".join(done.stderr.split())

    return run


def card_check(run):
    return next(check for check in run("doctor")[1]["checks"] if check["name"] == "physical card")


def test_the_next_mechanism_is_used_if_one_hides_the_card(shy_card):
    _, result, said = shy_card()
    [point] = result["points"]
    assert (result["device"]["name"], point["status"]) == ("Shy", "ok"), said
    [note] = [note["message"] for note in point["notes"] if note["kind"] == "isolation"]
    assert "`overlay` (cuInit failed with 100), so `landlock`" in note
    check = card_check(shy_card)
    assert check["status"] == "warning" and note in check["detail"]


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [("BISECT_VRAM_ISOLATION", "overlay", "Unset BISECT_VRAM_ISOLATION"), ("NOT_WITH", "BISECT_VRAM_FILES", "report")],
)
def test_a_hidden_card_is_called_our_fault_and_never_given_up(shy_card, monkeypatch, variable, value, advice):
    monkeypatch.setenv(variable, value)
    status, _, said = shy_card()
    assert status == 125 and "CUDA starts on this machine" in said and advice in said and "virtual" not in said
    assert card_check(shy_card)["status"] == "unavailable"
