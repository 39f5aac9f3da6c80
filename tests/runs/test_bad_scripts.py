"""Scripts that misbehave."""

import os

import pytest
from support.bench import answers, statuses


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)", "timeout", "still running"),
        ("import ctypes; ctypes.string_at(0)", "failed", "SIGSEGV"),
        ("os.kill(os.getpid(), 9)", "failed", "SIGKILL"),
        ("hog = b'x' * (400 << 20); time.sleep(600)", "failed", "host RAM"),
        ("import resource as r; r.setrlimit(r.RLIMIT_AS, (1 << 30,) * 2); bytes(2 << 30)", "failed", "MemoryError"),
        ("open('/dev/full', 'wb', 0).write(b'x')", "failed", "No space left"),
    ],
    ids=["hangs", "segfaults", "is killed", "fills RAM", "is refused RAM", "fills the disk"],
)
def test_a_passing_failure_is_reported_and_never_cached(bench, monkeypatch, fault, status, words):
    monkeypatch.setenv("BISECT_VRAM_MAX_RAM", "200MiB")
    bench.write(f"if not flag('well'):\n    {fault}")
    point = bench.measure(timeout=1 if status == "timeout" else 120)
    assert (point.status, point.metrics) == (status, {})
    assert words in point.reason
    assert not bench.survivors()
    (bench.signals / "well").touch()
    assert bench.measure().status == "ok"


def test_a_passing_failure_does_not_replace_an_answer(bench):
    bench.write("if flag('ill'):\n    os.kill(os.getpid(), 9)")
    assert bench.measure().status == "ok"
    (bench.signals / "ill").touch()
    assert bench.measure(fresh=True).status == "failed"
    assert bench.measure().status == "ok"


def test_one_crashing_version_costs_only_its_own_point(bench):
    bench.write("if tiny.__version__ == '1.1':\n    os.abort()")
    result = bench.bisect()
    assert (statuses(result), result.changes, answers(bench)) == (["ok", "failed", "ok"], [], 2)


def test_os_exit(bench):
    bench.write("os._exit(int(sys.argv[1]))")
    clean, failed = bench.measure(["0"]), bench.measure(["3"])
    assert (clean.status, "peak" in clean.metrics, "residual" in clean.metrics) == ("ok", True, False)
    assert (failed.status, failed.reason) == ("failed", "the script called os._exit(3)")


@pytest.mark.parametrize(("ending", "status"), [("", "ok"), ("os.abort()", "failed")])
def test_children_and_daemons_end_with_the_run(bench, ending, status):
    """Neither is a Python by then, so neither could have been measured."""
    bench.write(f"""
import signal, subprocess
subprocess.Popen(["sleep", "600"], start_new_session=True)
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise_flag("daemon")
    os.execvp("sleep", ["sleep", "600"])
while not flag("daemon"):
    time.sleep(0.01)
{ending}
""")
    assert bench.measure().status == status
    assert not bench.survivors()


def test_standard_input_is_empty_even_when_ours_is_open(bench):
    bench.write("assert sys.stdin.read() == ''\ninput('go on? ')")
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"):
        code, result, _ = bench.finish(bench.start("measure", "train.py", stdin=reader))
    assert (code, statuses(result)) == (125, ["failed"])
    assert "EOFError" in result["points"][0]["reason"]


def test_gigabytes_of_output_leave_a_small_log(bench):
    bench.write("""
print("first")
for _ in range(2048 if tiny.__version__ == "1.1" else 0):
    os.write(1, b"x" * 2**20)
print("last")
""")
    process = bench.start()
    code, result, _ = bench.finish(process)
    assert statuses(result) == ["ok"] * 3
    log = (bench.folder / "out-0" / result["points"][1]["log"]).read_text()
    assert log.startswith("first") and log.endswith("last\n") and "left out" in log
    assert max(path.stat().st_size for path in bench.folder.rglob("*.*") if path.is_file()) < 8 << 20


def test_invalid_utf8_and_terminal_codes(bench):
    bench.write(r"""
os.write(1, b"\xff\xfe\x00 caf\xc3")
os.write(2, b"\x1b]0;title\x07\x80")
raise ValueError(os.fsdecode(b"bad \xff <script>\x1b[2J"))
""")
    code, result, errors = bench.finish(bench.start())
    assert (code, statuses(result)) == (125, ["failed"] * 3)
    assert "ValueError: bad" in result["points"][0]["reason"]
    assert "\x1b" not in errors
    assert "<script>\x1b" not in (bench.folder / "out-0/report.html").read_text()
    assert bench.finish(bench.start("measure", "train.py"))[0] == 125
