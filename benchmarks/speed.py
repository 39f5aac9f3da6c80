"""bisect-vram against the loop that a capable user would write, side by side on the virtual GPU.

The loop makes a uv environment for each release and runs the script once, cold. Both sides find their wheels
downloaded, and bisect-vram starts with an empty cache of its own. Run it on an idle machine.

python benchmarks/speed.py [releases] [title] [scaling]
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from bisect_vram import devices, workloads
from bisect_vram.runs import launch
from bisect_vram.support import uv
from bisect_vram.support.progress import Progress
from bisect_vram.workloads import fixtures
from bisect_vram.workloads.workload import fill

TORCH = "torch==2.4.0"
RANGES = {
    "releases": ("tiny-lora", "4.43.3..4.46.3", ["--all"]),
    "title": ("kbit-lora", "4.46.1..4.46.3", []),
}
STEPS = """
import sys, torch
weight = torch.nn.Parameter(torch.ones(1000, device="cuda"))
optimizer = torch.optim.SGD([weight], lr=0.1)
for step in range(int(sys.argv[1])):
    (weight * torch.ones(1 + step % 50, 1000, device="cuda")).sum().backward()
    optimizer.step()
"""


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    value = action()
    return time.perf_counter() - start, value


def ours(words: Sequence[str], folder: Path, **variables: str) -> dict[str, Any]:
    command = [
        sys.executable,
        "-m",
        "bisect_vram",
        *words[:1],
        "--device=virtual",
        f"--with={TORCH}",
        "--json",
        *words[1:],
    ]
    variables |= {"BISECT_VRAM_CACHE": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, check=True)
    return json.loads(done.stdout)


def loop(repro: str, points: list[dict[str, Any]], folder: Path) -> None:
    """It is handed the package lists that work and a compiled virtual GPU, and its installs make no request."""
    workload, progress = workloads.load(repro), Progress()
    device = devices.choose("virtual", None, progress)
    places = {
        name: fixtures.materialize(fixture, folder / name, progress) for name, fixture in workload.fixtures.items()
    }
    for point in points:
        env = folder / point["label"]
        pins = [f"{name}=={version}" for name, version in point["packages"].items()]
        tool = [find_uv_bin(), "--quiet", "--offline", f"--cache-dir={uv.wheel_cache()}"]
        subprocess.run([*tool, "venv", f"--python={point['python']}", env], check=True)
        subprocess.run([*tool, "pip", "install", f"--python={env}", *pins], check=True, env=uv.variables())
        with device.lease(list(env.glob("lib/*/site-packages")), 1, progress) as lease:
            startup = launch.guest_variables(lease.guests, folder / "guests")
            command = [env / "bin/python", Path(workload.folder, workload.script or "")]
            command += [fill(word, places) for word in workload.args]
            subprocess.run(
                command, cwd=folder, env=os.environ | lease.variables | startup, capture_output=True, check=True
            )


def disk_of_one_environment(cache: Path, result: dict[str, Any]) -> int:
    """The most that a release adds: its environment's own blocks, and the unpacked wheel that it links to."""
    sizes = []
    for env in (cache / "v1" / "envs").glob("*/venv"):
        [package] = env.glob(f"lib/*/site-packages/{result['scans'][0]['package']}")
        own = [path.lstat() for path in env.rglob("*")]
        blocks = sum(stat.st_blocks for stat in own if stat.st_nlink == 1 or stat.st_mode & 0o040000)
        sizes.append(512 * (blocks + sum(path.stat().st_blocks for path in package.rglob("*"))))
    return max(sizes)


def against_the_loop(name: str, folder: Path) -> None:
    repro, versions, flags = RANGES[name]
    words = ["run", "--package=transformers", versions, f"--repro={repro}", *flags]
    verdict, result = timed(lambda: ours([*words, "--no-explain"], folder))
    causes, explained = timed(lambda: ours(words, folder))
    (folder / "loop").mkdir()
    baseline, _ = timed(lambda: loop(repro, result["points"], folder / "loop"))
    repeated = statistics.median(timed(lambda: ours(words, folder, UV_OFFLINE="1"))[0] for _ in range(5))
    print(f"{name}: {repro} on transformers {versions}, {len(result['points'])} releases, {explained['counts']}")
    print(f"  the loop                {baseline:6.1f} s")
    print(f"  to a confirmed verdict  {verdict:6.1f} s  {baseline / verdict:.2f} times as fast")
    print(f"  with the causes         {verdict + causes:6.1f} s  {baseline / (verdict + causes):.2f} times as fast")
    print(f"  repeated, offline       {repeated:6.2f} s")
    print(f"  disk for a release      {disk_of_one_environment(folder / 'cache', result) / 1e6:6.0f} MB")
    print(f"  host RAM of a run       {max(point['host_ram'] for point in result['points']) / 1e6:6.0f} MB")


def scaling(folder: Path) -> None:
    (folder / "steps.py").write_text(STEPS)
    ours(["measure", "steps.py", "--", "1"], folder)
    for steps in (2_000, 20_000):
        seconds, result = timed(lambda steps=steps: ours(["measure", "steps.py", "--", str(steps)], folder))
        report = (folder / "bisect-vram-report" / "report.html").stat().st_size
        ram = result["points"][0]["host_ram"]
        print(f"{steps:>6} steps: {seconds:5.1f} s, {ram / 1e6:.0f} MB of host RAM, a report of {report / 1e3:.0f} kB")
    help_command = [sys.executable, "-m", "bisect_vram", "--help"]
    seconds = statistics.median(timed(lambda: subprocess.check_output(help_command))[0] for _ in range(9))
    print(f"--help: {seconds:.3f} s")


def main() -> None:
    for name in sys.argv[1:] or [*RANGES, "scaling"]:
        with tempfile.TemporaryDirectory(dir=uv.wheel_cache().parent, prefix="bisect-vram-speed-") as folder:
            scaling(Path(folder)) if name == "scaling" else against_the_loop(name, Path(folder))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
