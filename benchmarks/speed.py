"""bisect-vram against the loop that a capable user would write, side by side on the virtual GPU.

The loop makes a uv environment for each release and runs the script once, cold. Both sides find their wheels
downloaded, and bisect-vram starts with an empty cache of its own. Run it on an idle machine.

python benchmarks/speed.py [--rounds N] [releases] [title] [compare] [scaling]
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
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
PEFT, PEFT_DATE = "peft==0.13.2", "2024-11-06T00:00:00Z"
PEFT_PROJECT = '[project]\nname = "peft"\nversion = "0.13.2"\ndependencies = ["transformers", "accelerate"]\n'
LEAK = "    old_name = ", "    globals()['kept'] = model\n    old_name = "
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
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True)
    if not done.stdout:
        sys.exit(done.stderr.decode())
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


def against_the_loop(name: str, folder: Path, rounds: int) -> None:
    repro, versions, flags = RANGES[name]
    words = ["run", "--package=transformers", versions, f"--repro={repro}", *flags]
    verdict, result = timed(lambda: ours([*words, "--no-explain"], folder))
    our_times, loop_times = [], []
    for _ in range(rounds):
        shutil.rmtree(folder / "cache")
        seconds, explained = timed(lambda: ours(words, folder))
        our_times.append(seconds)
        with tempfile.TemporaryDirectory(dir=folder) as own:
            loop_times.append(timed(lambda own=own: loop(repro, result["points"], Path(own)))[0])
    causes, baseline = statistics.median(our_times), statistics.median(loop_times)
    repeated = statistics.median(timed(lambda: ours(words, folder, UV_OFFLINE="1"))[0] for _ in range(7))
    print(f"{name}: {repro} on transformers {versions}, {len(result['points'])} releases, {explained['counts']}")
    print(f"  the loop                {baseline:6.1f} s")
    print(f"  to a confirmed verdict  {verdict:6.1f} s  {baseline / verdict:.2f} times as fast")
    print(f"  with the causes         {causes:6.1f} s  {baseline / causes:.2f} times as fast")
    print(f"  repeated, offline       {repeated:6.2f} s")
    print(f"  disk for a release      {disk_of_one_environment(folder / 'cache', result) / 1e6:6.0f} MB")
    print(f"  host RAM of a run       {max(point['host_ram'] for point in result['points']) / 1e6:6.0f} MB")


def checkout_of_peft(folder: Path) -> Path:
    """A repository that holds a release's files."""
    top = folder / "peft"
    install = ["pip", "install", "--quiet", "--no-deps", f"--target={top / 'src'}", "--link-mode=copy", PEFT]
    subprocess.run([find_uv_bin(), *install, f"--python={sys.executable}"], check=True, env=uv.variables())
    for listing in top.glob("src/*.dist-info"):
        shutil.rmtree(listing)
    (top / "pyproject.toml").write_text(PEFT_PROJECT)
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", top], check=True)
    return top


def after_an_edit(folder: Path, rounds: int) -> None:
    """Each round has a new base, of which one measurement is cached and no recording."""
    top = checkout_of_peft(folder)
    file = top / "src/peft/mapping.py"
    released, words = file.read_text(), ["compare", "--repro=tiny-lora", f"--repo={top}"]
    git = ["git", "-C", str(top), "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    times: dict[str, list[float]] = {"one warm run": [], "nothing changed": [], "with a cause": []}
    for number in range(rounds):
        file.write_text(base := f"{released}# base {number}\n")
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", "Base"], env=os.environ | {"GIT_COMMITTER_DATE": PEFT_DATE}, check=True)
        packages = ours(words, folder)["points"][0]["packages"]
        pins = [f"--with={PEFT if name == 'peft' else f'{name}=={version}'}" for name, version in packages.items()]
        alone = ours(["measure", "tiny-lora", "--no-explain", "--fresh", *pins], folder)
        times["one warm run"].append(alone["points"][0]["seconds"])
        for name, text in (("nothing changed", base + "# edited\n"), ("with a cause", base.replace(*LEAK, 1))):
            file.write_text(text)
            seconds, result = timed(lambda: ours(words, folder))
            assert any(change["cause"]["found"] for change in result["changes"]) == (name == "with a cause")
            times[name].append(seconds)
    print(f"compare: tiny-lora after a one-line edit of {PEFT}")
    for name, seconds in times.items():
        ratio = statistics.median(seconds) / statistics.median(times["one warm run"])
        print(f"  {name:22}  {statistics.median(seconds):6.1f} s  {ratio:.2f} times one run")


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*RANGES, "compare", "scaling"])
    parser.add_argument("--rounds", type=int, default=1, help="give the medians of so many side-by-side runs")
    given = parser.parse_args()
    for name in given.names:
        with tempfile.TemporaryDirectory(dir=uv.wheel_cache().parent, prefix="bisect-vram-speed-") as folder:
            if name == "scaling":
                scaling(Path(folder))
            elif name == "compare":
                after_an_edit(Path(folder), given.rounds)
            else:
                against_the_loop(name, Path(folder), given.rounds)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
