"""A private cache, a loopback index with a tiny package, and the command line in a process of its own."""

import json
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import bisect_vram
from bisect_vram.results.options import Options
from support.caches import use_private_cache, use_private_uv_cache
from support.versions import LocalIndex

COMMAND = [sys.executable, "-c", "from bisect_vram.cli import entry_point; entry_point()"]
HEADER = '# /// script\n# dependencies = ["tiny"]\n# ///\nimport os, sys, time, tiny\n'
PATIENCE = 240  # seconds; only a test that is about to fail waits this long


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return found


class Bench:
    def __init__(self, folder, index, monkeypatch):
        self.folder, self.index, self.monkeypatch = folder, index, monkeypatch
        self.project, self.cache, self.signals = folder / "project", folder / "cache", folder / "signals"
        self.project.mkdir()
        self.signals.mkdir()
        self.script, self.token, self.started = self.project / "train.py", uuid.uuid4().hex, []
        self.use_cache(self.cache)
        use_private_uv_cache(monkeypatch, folder / "uv")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("BISECT_VRAM_SHARED", str(self.signals))
        monkeypatch.setenv("FAULT_TEST", self.token)
        monkeypatch.chdir(self.project)
        index.use(monkeypatch)
        self.write("")

    def use_cache(self, folder):
        self.library, self.watcher = use_private_cache(self.monkeypatch, folder)

    def write(self, body):
        """The script tallies its runs. ``flag(name)`` tests a signal without that counting as one of its inputs."""
        prologue = f"""
with open({str(self.signals / "tally")!r}, "a") as tally:
    tally.write(tiny.__version__ + "\\n")
def flag(name):
    return os.access({str(self.signals)!r} + "/" + name, os.F_OK)
def raise_flag(name):
    open({str(self.signals)!r} + "/" + name, "w").close()
"""
        self.script.write_text(HEADER + prologue + body)

    @property
    def tally(self):
        path = self.signals / "tally"
        return path.read_text().split() if path.exists() else []

    def options(self, **options):
        return Options(**{"device": "virtual", "python": "{}.{}".format(*sys.version_info), **options})

    def measure(self, args=(), progress=None, **options):
        options.setdefault("with_", ["tiny==1.0"])
        [point] = bisect_vram.measure(self.script, args=args, options=self.options(**options), progress=progress).points
        return point

    def bisect(self, **options):
        return bisect_vram.run("tiny", "1.0..1.2", self.script, exhaustive=True, options=self.options(**options))

    def start(self, *words, prefix=(), **popen):
        words = words or ("run", "--package=tiny", "1.0..1.2", f"--repro={self.script}", "--all", "--jobs=1")
        out = self.folder / f"out-{len(self.started)}"
        own = ["--device=virtual", f"--python={self.options().python}", f"--out={out}", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        process = subprocess.Popen([*prefix, *COMMAND, *words, *own], **pipes | popen, start_new_session=True)
        self.started.append(process)
        return process

    def finish(self, process):
        """The exit status, the result if there is one, and the messages."""
        output, errors = process.communicate(timeout=PATIENCE)
        assert b"bug in bisect-vram" not in errors, errors.decode()
        return process.returncode, json.loads(output) if output else None, errors.decode()

    def survivors(self):
        """Processes that descend from this test, wherever they have been re-parented."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if self.token.encode() in Path(f"/proc/{process.pid}/environ").read_bytes():
                    found.append(process)
        return found

    def assert_no_survivors(self):
        wait_for(lambda: not self.survivors(), "the processes of a finished command to end")

    def close(self):
        for process in self.survivors():
            with suppress(psutil.Error):
                process.kill()
        for process in self.started:
            process.kill()
            with suppress(ValueError):
                process.communicate()


def statuses(result):
    points = result["points"] if isinstance(result, dict) else [{"status": point.status} for point in result.points]
    return [point["status"] for point in points]


def answers(bench):
    """How many measurements the cache holds."""
    return len([path for path in bench.cache.glob("v1/measurements/*/measurement.json") if not path.parent.suffix])


@pytest.fixture
def bench(tmp_path, monkeypatch):
    with LocalIndex() as index:
        for version in ("1.0", "1.1", "1.2"):
            index.add("tiny", version)
        # Every script's environment gets these. No script here imports them, so empty ones will do.
        for name, version in (("torch", "2.4.0"), ("numpy", "1.26"), ("setuptools", "70")):
            index.add(name, version)
        made = Bench(tmp_path, index, monkeypatch)
        try:
            yield made
        finally:
            made.close()
