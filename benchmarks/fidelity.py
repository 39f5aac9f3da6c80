"""How close is the virtual GPU to real cards? Reruns published workloads, and prints real, virtual and error.

python benchmarks/fidelity.py [CASE ...]

A CASE is a name from fidelity/cases.toml, a file that `doctor --compare` saved, `cards` for all those in cards/, or a
folder of folders that each hold a script.py and a case.json.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

import msgspec

import bisect_vram
from bisect_vram.commands.doctor import figures
from bisect_vram.commands.doctor.compare import compare
from bisect_vram.commands.doctor.figures import CardFigures
from bisect_vram.support.errors import InputError
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import parse_size

CASES = Path(__file__).parent / "fidelity"
CARDS = Path(__file__).parent / "cards"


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


class Row(NamedTuple):
    error: float  # in percent
    fitted: bool


class Table:
    """Prints rows as they come, and keeps their errors and what failed."""

    def __init__(self) -> None:
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.failures: list[str] = []
        print("| Case | Figure | Real | Virtual | Error | |\n|---|---|--:|--:|--:|---|")

    def add(self, name: str, label: str, figure: Figure, virtual: int) -> None:
        error, close = figure.judge(virtual)
        remarks = ["fitted"] * figure.fitted + ([] if close else ["short of the aim" if figure.aim else "FAILED"])
        real = figure.real if isinstance(figure.real, str) else f"{figure.real:,}"
        print(f"| {name} | {label} | {real} | {virtual:,} | {error:+.2f}% | {', '.join(remarks)} |", flush=True)
        self.rows[name].append(Row(error, figure.fitted))
        self.failures += [] if close or figure.aim else [f"{name}: {label} is beyond its limit"]

    def errors(self, name: str, fitted: bool) -> list[float]:
        return [abs(row.error) for row in self.rows[name] if row.fitted == fitted]

    def summarise(self) -> None:
        print("\n| Case | Not fitted | Median error | Worst | Fitted | Median error | Worst |\n|---|" + "--:|" * 6)
        for name in self.rows:
            halves = [self.errors(name, fitted) for fitted in (False, True)]
            cells = [f"{len(half)} | {median(half):.2f}% | {max(half):.2f}%" if half else "0 | | " for half in halves]
            print(f"| {name} | {' | '.join(cells)} |")
        fitted = [row.fitted for rows in self.rows.values() for row in rows]
        print(f"\n{fitted.count(False)} figures were kept out of the fitting, and {fitted.count(True)} were fitted.")
        print("\n".join(f"FAILED {failure}" for failure in self.failures) or "All are within their limits.")


def run_case(table: Table, name: str, folder: Path, case: Case, fresh: bool) -> None:
    card = case.card or f"sm_{case.compute_capability.replace('.', '')}"
    options = bisect_vram.Options(
        with_=case.pins, device=f"virtual:{card}", capacity=case.capacity, explain=False, fresh=fresh, timeout=7200
    )
    captured, args = Captured(), list(case.figures) if case.rows else case.args
    [point] = bisect_vram.measure(folder / case.script, args=args, options=options, progress=captured).points
    if point.status != "ok":
        table.failures.append(f"{name}: {point.status}: {point.reason}")
        return
    measured = json.loads(captured.text.splitlines()[-1])
    for label, figure in case.figures.items():
        table.add(name, label, figure, measured[label])
    if case.median and median(table.errors(name, fitted=False)) >= case.median:
        table.failures.append(f"{name}: the median error of the figures not fitted is {case.median}% or more")


def run_card(table: Table, name: str, card: CardFigures, fresh: bool) -> None:
    comparison = compare(card, None, bisect_vram.Options(fresh=fresh), Progress())
    for each in comparison.figures:
        table.add(name, f"{each.workload} {each.metric}", Figure(each.physical, aim=10), each.virtual)
    table.failures += [f"{name}: {failure}" for failure in comparison.failures]


def main() -> int:
    known = msgspec.toml.decode((CASES / "cases.toml").read_bytes(), type=dict[str, Case])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join([*known, "cards"]))
    parser.add_argument("--fresh", action="store_true", help="ignore cached measurements")
    args = parser.parse_args()
    cases, cards = [], []
    for name in args.cases or [*known, "cards"]:
        if name in known:
            cases.append((name, CASES, known[name]))
        elif name == "cards" or Path(name).is_file():
            try:
                files = sorted(CARDS.glob("*.json")) if name == "cards" else [Path(name)]
                cards += [(file.stem, figures.load(file)) for file in files]
            except InputError as error:
                parser.error(str(error))
        elif files := sorted(Path(name).glob("**/case.json")):
            cases += [
                (file.parent.name, file.parent, msgspec.json.decode(file.read_bytes(), type=Case)) for file in files
            ]
        else:
            parser.error(f"{name} is not a case, a card's file or a folder of cases")
    table = Table()
    for case in cases:
        run_case(table, *case, args.fresh)
    for card in cards:
        run_card(table, *card, args.fresh)
    table.summarise()
    return 1 if table.failures else 0


if __name__ == "__main__":
    sys.exit(main())
