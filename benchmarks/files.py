"""What guarding the user's files adds to a run that lists a large folder: ``python benchmarks/files.py [FILES]``."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bisect_vram
from bisect_vram.runs.isolation import mechanisms

COUNT = int(sys.argv[1]) if sys.argv[1:] else 100_000
SCRIPT = f"""
import glob
open("corpus/new.txt", "w").close()
assert len(glob.glob("corpus/*.txt")) == {COUNT} + 1
"""


def seconds(action):
    """The median of three, by the clock and in processor time."""
    readings = []
    for _ in range(3):
        clock, processor = time.perf_counter(), sum(os.times()[:4])
        action()
        readings.append((time.perf_counter() - clock, sum(os.times()[:4]) - processor))
    return [statistics.median(column) for column in zip(*readings, strict=True)]


def measure(script):
    options = bisect_vram.Options(device="virtual", explain=False)
    [point] = bisect_vram.measure(script, env=sys.executable, options=options).points
    assert point.status == "ok", point.reason


def plain(script):
    subprocess.run([sys.executable, script], check=True)
    Path("corpus/new.txt").unlink(missing_ok=True)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.mkdir("corpus")
    for number in range(COUNT):
        os.mknod(f"corpus/{number}.txt")
    Path("lists.py").write_text(SCRIPT)
    Path("idle.py").write_text("")
    runners = {"python": plain} | {name: measure for name in ("overlay", "landlock") if not mechanisms.obstacle(name)}
    print(f"Seconds that {COUNT:,} files add to a run: clock, processor")
    for name, run in (runners | {"redirect": measure}).items():
        os.environ[mechanisms.VARIABLE] = name
        idle, lists = seconds(lambda run=run: run("idle.py")), seconds(lambda run=run: run("lists.py"))
        print(f"{name:9} {lists[0] - idle[0]:5.2f} {lists[1] - idle[1]:5.2f}")
