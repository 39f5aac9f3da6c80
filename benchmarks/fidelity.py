"""How close is the virtual GPU to real cards? Reruns published workloads, and prints real, virtual and error.

python benchmarks/fidelity.py [CASE ...]

A CASE is a name from fidelity/cases.toml, or a folder of folders that each hold a script.py and a case.json.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

import msgspec

import bisect_vram
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import parse_size

CASES = Path(__file__).parent / "fidelity"


class Figure(msgspec.Struct):
    real: int | str
    resolution: int = 1
    fitted: bool = False
    within: float = 0.1
    aim: float | None = None

    def judge(self, virtual: int) -> tuple[float, bool]:
        """The error in percent, and whether it is small enough or below what the source printed."""
        real, resolution = self.real, self.resolution
        if isinstance(real, str):
            number, unit = real.split()
            real, resolution = parse_size(real), parse_size(f"1 {unit}") // 10 ** len(number.partition(".")[2])
        error = 100 * (virtual - real) / max(real, 1)
        return error, abs(error) <= (self.aim or self.within) or abs(virtual - real) < resolution


class Case(msgspec.Struct):
    source: str
    pins: list[str]
    figures: dict[str, Figure]
    script: str = "script.py"
    args: list[str] = []
    rows: bool = False
    median: float | None = None
    card: str = ""
    capacity: int | None = None
    compute_capability: str = "8.0"  # used where no card is named


class Captured(Progress):
    def __init__(self) -> None:
        self.text = ""

    def output(self, text: str, error: bool = False) -> None:
        self.text += "" if error else text


def run(name: str, folder: Path, case: Case, fresh: bool) -> list[bool]:
    """Prints the case's rows, and returns whether each figure that has a limit kept to it."""
    card = case.card or f"sm_{case.compute_capability.replace('.', '')}"
    options = bisect_vram.Options(
        with_=case.pins, device=f"virtual:{card}", explain=False, fresh=fresh, timeout=7200, capacity=case.capacity
    )
    captured = Captured()
    [point] = bisect_vram.measure(
        folder / case.script, args=list(case.figures) if case.rows else case.args, options=options, progress=captured
    ).points
    if point.status != "ok":
        print(f"| {name} | {point.status}: {point.reason} | | | | |", flush=True)
        return [False]
    measured = json.loads(captured.text.splitlines()[-1])
    verdicts = []
    for label, figure in case.figures.items():
        error, close = figure.judge(measured[label])
        remarks = ["fitted"] * figure.fitted + ([] if close else ["short of the aim" if figure.aim else "FAILED"])
        real = figure.real if isinstance(figure.real, str) else f"{figure.real:,}"
        print(f"| {name} | {label} | {real} | {measured[label]:,} | {error:+.2f}% | {', '.join(remarks)} |", flush=True)
        verdicts += [] if figure.aim else [close]
    return verdicts


def main() -> int:
    known = msgspec.toml.decode((CASES / "cases.toml").read_bytes(), type=dict[str, Case])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(known))
    parser.add_argument("--fresh", action="store_true", help="ignore cached measurements")
    args = parser.parse_args()
    chosen = []
    for name in args.cases or known:
        files = [] if name in known else sorted(Path(name).glob("**/case.json"))
        if name not in known and not files:
            parser.error(f"{name} is neither a case nor a folder of cases")
        chosen += [(file.parent.name, file.parent, msgspec.json.decode(file.read_bytes(), type=Case)) for file in files]
        chosen += [] if files else [(name, CASES, known[name])]
    print("| Case | Figure | Real | Virtual | Error | |\n|---|---|--:|--:|--:|---|")
    verdicts = [verdict for entry in chosen for verdict in run(*entry, args.fresh)]
    print(f"\n{sum(verdicts)} of {len(verdicts)} figures are within their limits.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
