"""A run counts only if all its processes are accounted for, and is kept only if nothing outside had a say in it."""

import os
import shutil
import signal
import threading

import pytest
from support.bench import answers, wait_for

import bisect_vram
from bisect_vram.support import limits
from bisect_vram.support.sizes import GIB, MIB

#: ``take`` stands in for the allocator, in whichever process calls it. The worker takes 2 GiB unless it is stopped.
TAKE = """
from _bisect_vram.probe import meter, process
def take(mib):
    process.meter._peaks[0] = meter.Counters(mib << 20, mib << 20)
    process._write(whole=True)
"""
WORKER = f"""import os, sys, time
{TAKE}
def work():
    with open(os.environ["SIGNALS"] + "/pid", "w") as file:
        file.write(f"{{os.getpid()}}\\n")
    while not os.access(os.environ["SIGNALS"] + "/go", os.F_OK):
        time.sleep(0.01)
    take(2048)
if __name__ == "__main__":
    work()
"""
PROLOGUE = "import multiprocessing, signal, subprocess, worker\nworker.take(100)\n"
STARTS = {
    "multiprocessing": "child = multiprocessing.Process(target=worker.work); child.start(); child.join()",
    "not joined": "multiprocessing.Process(target=worker.work).start()",
    "not waited for": "subprocess.Popen([sys.executable, 'worker.py'], start_new_session=True)",
    "behind a pipe": "os.system('python worker.py | cat')",
    "reaped by the C library": "os.system('exec python worker.py')",
}


@pytest.fixture
def gate(bench, monkeypatch):
    """Starts ``measure --max peak=1GiB``."""
    (bench.project / "worker.py").write_text(WORKER)
    monkeypatch.setenv("SIGNALS", str(bench.signals))
    return lambda: bench.start("measure", "train.py", "--max=peak=1GiB", "--no-explain")


@pytest.mark.parametrize("start", STARTS)
def test_a_worker_that_is_killed_is_no_pass_and_the_next_try_sees_its_peak(bench, gate, start):
    bench.write(PROLOGUE + STARTS[start])
    command, pid = gate(), bench.signals / "pid"
    wait_for(lambda: pid.exists() and pid.read_text().endswith("\n"), "the worker")
    os.kill(int(pid.read_text()), signal.SIGKILL)
    code, result, _ = bench.finish(command)
    [point] = result["points"]
    assert (code, point["status"], point["disturbed"], answers(bench)) == (125, "failed", True, 0)
    words = "ended before it was measured" if "C library" in start else "killed by SIGKILL"
    assert words in point["reason"] and words in (bench.folder / "out-0/report.md").read_text()
    (bench.signals / "go").touch()
    code, result, _ = bench.finish(gate())
    assert (code, result["gates"][0]["bytes"]) == (1, 2 * GIB)


def test_a_job_that_is_left_running_is_no_pass(bench, gate):
    bench.write(PROLOGUE + "os.system('nohup python worker.py &')")
    code, result, _ = bench.finish(gate())
    assert (code, answers(bench)) == (125, 0)
    assert "left a process running (python" in result["points"][0]["reason"]
    assert not bench.survivors()


@pytest.mark.parametrize(
    ("start", "code"),
    [("'worker.py'], env=os.environ | {'PYTHONPATH': 'src'}", 1), ("'-I', 'loads_torch.py']", 125)],
    ids=["another PYTHONPATH", "isolated"],
)
def test_a_child_that_would_miss_the_probe_is_measured_or_is_no_pass(bench, gate, start, code):
    shutil.copy(next(bench.watcher.glob("*.so")), bench.project / "libtorch_global_deps.so")  # Any library will do.
    (bench.project / "loads_torch.py").write_text("import ctypes; ctypes.CDLL('./libtorch_global_deps.so')")
    (bench.signals / "go").touch()
    bench.write(PROLOGUE + f"subprocess.run([sys.executable, {start})")
    assert bench.finish(gate())[0] == code


def test_processes_that_the_run_itself_ends_do_not_disturb_it(bench):
    bench.write("""
import multiprocessing, subprocess
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=time.sleep, args=[600], daemon=True).start()
    with multiprocessing.Pool(1) as pool:
        pool.map(abs, [1])
    subprocess.run(["true"], preexec_fn=os.setsid)
    subprocess.run([sys.executable, "-c", "import os; os.execvp('true', ['true'])"])
    server = subprocess.Popen([sys.executable, "-c", "import time; print(); time.sleep(600)"], stdout=subprocess.PIPE)
    server.stdout.readline()
    os.system(f"yes | head -1; kill {server.pid}")
""")
    point = bench.measure()
    assert (point.status, point.reason, answers(bench)) == ("ok", None, 1)


@pytest.mark.parametrize("line", ["python crash.py", "python crash.py | cat", "python launch.py"])
def test_a_crash_is_named_by_its_signal(bench, line):
    (bench.project / "crash.py").write_text("import ctypes; ctypes.string_at(0)")
    (bench.project / "launch.py").write_text(
        "import subprocess, sys; sys.exit(bool(subprocess.run([sys.executable, 'crash.py']).returncode))"
    )
    code, result, _ = bench.finish(bench.start("measure", "--command", line, "--with=tiny==1.0"))
    [point] = result["points"]
    assert (code, "killed by SIGSEGV" in point["reason"], point["disturbed"]) == (125, True, False)


@pytest.mark.slow
def test_a_ranks_crash_is_named_by_its_signal(torch_env, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import ctypes, os, time\ntime.sleep(600) if os.environ['RANK'] == '0' else ctypes.string_at(0)")
    options = bisect_vram.Options(device="virtual", processes=2, launcher="torchrun")
    [point] = bisect_vram.measure(script, env=torch_env, options=options).points
    assert point.reason == "a process of the run was killed by SIGSEGV"


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("raise TypeError('an old release lacks this argument')", True),
        ("raise RuntimeError('words that nobody has seen before')", False),
        ("try: raise MemoryError\nexcept MemoryError: pass", False),
        ("import socket\nwith socket.create_server(('127.0.0.1', 0)) as own:\n"
         "    socket.create_connection(own.getsockname())", True),
        ("import urllib.request; urllib.request.urlopen(os.environ['UV_DEFAULT_INDEX'] + '/tiny/').read()", False),
    ],
    ids=["the code's error", "an unknown error", "one that it survives", "its own server", "another server"],
)  # fmt: skip
def test_a_run_is_kept_only_if_it_is_known_to_repeat(bench, body, kept):
    bench.write(body)
    assert (bench.measure().status == "failed", answers(bench)) == (body.startswith("raise"), kept)


@pytest.mark.parametrize("change", ["deleted", "its folder swapped"])
def test_a_file_that_goes_while_the_run_lasts_is_not_taken_for_absent(bench, change):
    for name in ("data", "other"):
        (bench.project / name).mkdir()
        (bench.project / name / "size").write_text(name)
    bench.write("open('data/size').read()\nraise_flag('read')\nwhile not flag('changed'):\n    time.sleep(0.01)")

    def edit():
        wait_for((bench.signals / "read").exists, "the script to read its file")
        if change == "deleted":
            (bench.project / "data/size").unlink()
        else:
            (bench.project / "data").rename(bench.project / "before")
            (bench.project / "other").rename(bench.project / "data")
        (bench.signals / "changed").touch()

    threading.Thread(target=edit).start()
    assert bench.measure().status == "ok"
    assert (bench.measure().status, len(bench.tally)) == ("failed" if change == "deleted" else "ok", 2)


def test_two_commands_that_differ_only_in_a_variable_keep_their_own_logs(bench, monkeypatch):
    bench.write("""
print("batch is", os.environ["BATCH"])
if os.environ["BATCH"] == "1" and tiny.__version__ == "1.1":
    raise_flag("stalled")
    while not flag("go"):
        time.sleep(0.01)
""")
    monkeypatch.setenv("BATCH", "1")
    first = bench.start()
    wait_for((bench.signals / "stalled").exists, "the first command to have measured some versions")
    monkeypatch.setenv("BATCH", "8")
    second = bench.start()
    wait_for(lambda: bench.tally.count("1.2") == 2 and "1.0" in bench.tally[2:], "the second to measure them again")
    (bench.signals / "go").touch()
    for number, (process, batch) in enumerate([(first, "1"), (second, "8")]):
        result = bench.finish(process)[1]
        logs = [(bench.folder / f"out-{number}" / point["log"]).read_text() for point in result["points"]]
        assert logs == [f"batch is {batch}\n"] * 3
        assert result["command"][:3] == ["env", f"BATCH={batch}", "bisect-vram"]


def test_shared_memory_counts_once(bench, monkeypatch):
    monkeypatch.setenv("BISECT_VRAM_MAX_RAM", "300MiB")
    bench.write("""
import mmap, multiprocessing
held = mmap.mmap(-1, int(sys.argv[1]) << 20)
def touch():
    held[::4096] = bytes(len(held) // 4096)
    time.sleep(float(sys.argv[2]))
workers = [multiprocessing.Process(target=touch) for _ in range(3)]
[worker.start() for worker in workers], [worker.join() for worker in workers]
""")
    assert bench.measure(["120", "1.5"]).status == "ok"
    assert "past BISECT_VRAM_MAX_RAM" in bench.measure(["400", "600"]).reason


#: What ``/proc/self/cgroup`` says, the mounts' roots and options, and the files. An outer group sets each limit.
CGROUPS = {
    "v2": (
        "0::/pod/job",
        {"tree": "/ {} rw - cgroup2 cgroup2 rw"},
        {
            "tree/pod/job/cpu.max": "max 100000",
            "tree/pod/job/memory.max": "max",
            "tree/pod/cpu.max": "50000 100000",
            "tree/pod/memory.max": 4 * GIB,
            "tree/pod/memory.current": 4 * GIB - 100 * MIB,
            "tree/pod/memory.stat": "anon 1\ninactive_file {cached}",
        },
    ),
    "v1 in a container": (
        "4:memory:/docker/a/job\n1:cpu,cpuacct:/docker/a\n0::/",
        {
            "memory": "/docker/a {} rw shared:1 - cgroup cgroup rw,memory",
            "cpu": "/docker/a {} rw - cgroup cgroup rw,cpu,cpuacct",
        },
        {
            "cpu/cpu.cfs_quota_us": 50000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/job/memory.limit_in_bytes": 9223372036854771712,
            "memory/memory.limit_in_bytes": 4 * GIB,
            "memory/memory.usage_in_bytes": 4 * GIB - 100 * MIB,
            "memory/memory.stat": "inactive_file 0\ntotal_inactive_file {cached}",
        },
    ),
}


@pytest.mark.parametrize("kind", CGROUPS)
def test_jobs_and_the_ram_guard_follow_a_containers_limits(bench, monkeypatch, kind):
    def pretend(name, only, cached=0):
        (groups, mounts, files), top = CGROUPS[kind], bench.folder / name
        places = {folder: str(top / folder).replace(" ", "\\040") for folder in mounts}
        mountinfo = "\n".join(f"1 2 0:3 {line.format(places[folder])}" for folder, line in mounts.items())
        chosen = {path: text for path, text in files.items() if only in path.rpartition("/")[2]}
        for path, text in {**chosen, "cgroup": groups, "mountinfo": mountinfo}.items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_text(f"{text}\n".format(cached=cached))
        monkeypatch.setattr(limits, "PROCESS", top)

    bench.write(f"os.mkdir(alone := {str(bench.signals / 'alone')!r}); time.sleep(0.3); os.rmdir(alone)")
    for only in ("cpu", "memory"):
        pretend(f"little {only}", only)
        assert [point.status for point in bench.bisect(fresh=True).points] == ["ok"] * 3, "one run at a time"
    bench.write("hog = b'x' * (320 << 20); time.sleep(float(sys.argv[1]))")
    assert "the container" in bench.measure(["600"]).reason
    pretend("with cached files", "memory", cached=GIB)
    assert bench.measure(["0.3"]).status == "ok"
