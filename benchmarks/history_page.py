"""How long a large history takes to make, and to open from disk in Chromium.

    python benchmarks/history_page.py [SCENARIOS [RELEASES]]

The figures are generated: each scenario rises or falls at about three releases. Each result holds ten releases.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright

import bisect_vram
from bisect_vram.commands.matrix.summary import conclude
from bisect_vram.results.matrix import Axis, Cell, Grid, MatrixInfo, Pick
from bisect_vram.results.result import DeviceInfo, Point, ReproInfo, Result

MIB = 1 << 20
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def result(peaks: dict[str, list[int]], releases: range) -> Result:
    picks = [Pick(label=f"1.{number}", name=f"1.{number}") for number in releases]
    info, points = MatrixInfo(name="large"), []
    for name, sizes in peaks.items():
        for number, pick in zip(releases, picks, strict=True):
            info.cells.append(Cell(grid=len(info.grids), picks={"lib": pick}, state="ok", point=len(points)))
            metrics = {"peak": sizes[number], "residual": 0}
            points.append(Point(repro=name, label=pick.label, status="ok", metrics=metrics))
        settings = {"axes": [Axis(package="lib", picks=picks)], "metrics": list(metrics), "threshold": (0.02, 4 * MIB)}
        info.grids.append(Grid(repro=name, card="virtual a100", **settings))
    repros = [ReproInfo(name=name, source="model(**inputs).loss.backward()\n" * 40) for name in peaks]
    device = DeviceInfo(kind="virtual", name="a100")
    return conclude(Result(kind="matrix", device=device, points=points, repros=repros), info, [], [])


def main(scenarios: int = 200, releases: int = 100) -> None:
    chance, peaks = random.Random(0), {}
    for number in range(scenarios):
        sizes = peaks[f"survey:method{number % 5}-model{number // 5}"] = [chance.randrange(2000, 30000) * MIB]
        for _ in range(releases - 1):
            sizes.append(int(sizes[-1] * (chance.choice([0.8, 1.25]) if chance.random() < 3 / releases else 1)))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        files = []
        for start in range(0, releases, 10):
            files.append(Path(folder, f"{start}.json"))
            files[-1].write_bytes(msgspec.json.encode(result(peaks, range(start, min(start + 10, releases)))))
        began = time.perf_counter()
        history = bisect_vram.history(files, out=Path(folder, "site"))
        print(f"{len(history.findings)} findings, made in {time.perf_counter() - began:.1f} s")
        for file in sorted(Path(folder, "site").glob("[!.]*")):
            print(f"{file.name}: {file.stat().st_size / MIB:.2f} MiB")
        browser, seconds = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(5):
            page = browser.new_page()
            page.goto(Path(folder, "site/index.html").as_uri())
            seconds.append(page.evaluate(PAINTED) / 1000)
            page.close()
        print(f"loaded and painted in {statistics.median(seconds):.2f} s (the median of 5; at most {max(seconds):.2f})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
