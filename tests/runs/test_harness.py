"""The harness is interrupted, shares its cache, or finds the cache, the disk or the index failing."""

import os
import resource
import signal
import subprocess
import threading

import pytest
from support.bench import answers, statuses, wait_for

from bisect_vram.support import freshness
from bisect_vram.support.errors import TransientError

ALL_OK = ["ok"] * 3
STALL = """
if tiny.__version__ == "1.1" and not flag("go"):
    import subprocess
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    raise_flag("stalled")
    while not flag("go"):
        time.sleep(0.02)
    child.kill()
"""


def stall(bench, stage):
    """Start a bisection, and return once it is stuck in that stage."""
    reached = threading.Event()

    def fault(path):
        installing = "1.1" in path and len(list(bench.cache.glob("v1/envs/*/requirements.txt"))) > len(
            list(bench.cache.glob("v1/envs/*/.complete"))
        )
        if {"listing": True, "resolving": "/files/" in path, "installing": installing, "running": False}[stage]:
            reached.set()
            return "hang"

    bench.write(STALL if stage == "running" else "")
    bench.index.fault = fault
    process = bench.start()
    wait_for(lambda: reached.is_set() or (bench.signals / "stalled").exists() or process.poll() is not None, stage)
    assert process.poll() is None, bench.finish(process)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
@pytest.mark.parametrize("stage", ["listing", "resolving", "installing", "running"])
def test_an_interrupted_command_resumes(bench, stage, number):
    process = stall(bench, stage)
    finished = answers(bench)
    os.killpg(process.pid, number) if number == signal.SIGINT else process.kill()
    code, _, errors = bench.finish(process)
    if number == signal.SIGINT:
        assert (code, "resumes" in errors, "Traceback" in errors) == (130, True, False)
    bench.assert_no_survivors()
    bench.index.fault = lambda path: None
    (bench.signals / "go").touch()
    result = bench.bisect()
    assert statuses(result) == ALL_OK
    assert result.counts.cached >= max(finished, stage == "running")
    assert not list(bench.cache.glob("v1/measurements/*.partial"))


def test_two_commands_share_one_cache_and_its_work(bench):
    first = stall(bench, "running")
    second = bench.start()
    assert b"(cached)" in next(line for line in second.stderr if b"tiny 1." in line and b"peak" in line)
    (bench.signals / "go").touch()
    assert [statuses(bench.finish(process)[1]) for process in (first, second)] == [ALL_OK] * 2
    assert sorted(bench.tally) == ["1.0", "1.1", "1.2"]


def test_a_command_takes_over_from_one_that_dies_holding_a_lock(bench):
    first = stall(bench, "installing")
    bench.index.fault = lambda path: None
    second = bench.start()
    first.kill()
    assert statuses(bench.finish(second)[1]) == ALL_OK


def halve(path):
    data = path.read_bytes()
    path.unlink()  # It may be a link into uv's cache.
    path.write_bytes(data[: len(data) // 2])


def test_damaged_entries_are_made_again(bench):
    def damage(patterns, how):
        for pattern in patterns:
            paths = [path for path in bench.cache.glob(f"v1/{pattern}") if path.is_file() and not path.is_symlink()]
            assert paths, pattern
            for path in paths:
                how(path)
        freshness.begin(fresh=False)  # the next command
        before = len(bench.tally)
        point = bench.measure()
        assert (point.status, point.metrics.get("peak")) == ("ok", 0), point.reason
        return bench.tally[before:]

    def falsify(path):
        path.write_bytes(path.read_bytes().replace(b'"peak":0', b'"peak":9'))

    def overwrite_in_place(path):
        path.write_bytes(path.read_bytes().replace(b"'1.0'", b"'6.6'") + b"\n")

    bench.measure()
    entry, module = "measurements/*/measurement.json", "envs/*/venv/lib/*/site-packages/tiny/__init__.py"
    assert damage([entry], falsify) == ["1.0"]
    assert damage(["measurements/*/inputs.json"], halve) == ["1.0"]
    assert damage(["index/*", "resolutions/*"], halve) == []
    assert damage([entry, "bytecode/*/*"], halve) == ["1.0"]
    assert damage([entry, module], halve) == ["1.0"]
    assert damage([entry, module], os.unlink) == ["1.0"]
    assert damage([entry, "envs/*/venv/pyvenv.cfg"], os.unlink) == ["1.0"]
    assert damage([entry, "virtual/*/*.so"], halve) == ["1.0"]
    assert damage([entry, module], overwrite_in_place) == ["1.0"]


@pytest.mark.parametrize(
    ("fault", "failing"),
    [(429, "/simple/needed"), ("hang", "/simple/needed"), (500, "/files/tiny-1.3"), ("drop", "/files/tiny-1.3")],
)
def test_an_index_that_fails_uv_is_never_blamed_on_a_version(bench, monkeypatch, fault, failing):
    bench.index.add("needed", "1.0")
    bench.index.add("tiny", "1.3", requires=["needed"])
    bench.index.fault = lambda path: fault if path.startswith(failing) else None
    with monkeypatch.context() as patch, pytest.raises(TransientError):
        patch.setenv("UV_HTTP_TIMEOUT", "1")
        bench.measure(with_=["tiny==1.3"])
    bench.index.fault = lambda path: None
    assert bench.measure(with_=["tiny==1.3"]).status == "ok"


def test_a_failing_index_is_one_message_and_a_finished_command_needs_none(bench):
    bench.index.fault = lambda path: 500
    code, result, errors = bench.finish(bench.start())
    assert (code, result, errors.count("error:"), "500" in errors) == (125, None, 1, True)
    bench.index.fault = lambda path: None
    bench.bisect()
    bench.index.requests.clear()
    assert bench.bisect().counts.cached == 3
    assert bench.index.requests == []


def can_mount():
    try:
        return subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("room", [0, 150], ids="{}KiB".format)
def test_a_full_disk(bench, room):
    """The cache is a small disk that only the command sees, or else no file may outgrow ``room``."""
    bench.index.add("tiny", "1.3", {"tiny.py": "__version__ = '1.3'", "large.bin": "x" * (1 << 20)})
    bench.measure()
    words = ("run", "--package=tiny", "1.0..1.3", "--repro=train.py", "--all")
    if can_mount():
        steps = """set -e; disk=$1; cache=$2; room=$3; shift 3
            mkdir "$disk"; cp -a "$cache/." "$disk"; mount -t tmpfs -o size=32m none "$cache"; cp -a "$disk/." "$cache"
            cat /dev/zero > "$cache/filler" 2> /dev/null || truncate -s "-${room}K" "$cache/filler"
            set +e; "$@"; status=$?; rm -r "$cache/filler" "$disk"; cp -a "$cache" "$disk"; exit $status"""
        copy = bench.folder / "disk"
        prefix = ["unshare", "-rm", "sh", "-c", steps, "sh", copy, bench.cache, str(room)]
        code, result, errors = bench.finish(bench.start(*words, prefix=prefix))
        bench.cache.rename(bench.folder / "before")
        copy.rename(bench.cache)
    else:
        limit = (room << 10,) * 2
        process = bench.start(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        code, result, errors = bench.finish(process)
    assert (code, result) == (125, None), errors
    assert "disk" in errors and "Traceback" not in errors
    bench.assert_no_survivors()
    assert [bench.measure(with_=[f"tiny==1.{minor}"]).status for minor in range(4)] == ["ok"] * 4
    assert bench.tally.count("1.0") == 1
