"""List the built-in repros and their variants, or the survey's scenarios.

bisect-vram repros
bisect-vram repros 'survey:generate-*'
bisect-vram repros survey:generate-mixtral --write .
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..support.errors import InputError

if TYPE_CHECKING:
    from ..workloads.workload import Workload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="survey, survey:NAME or survey:PATTERN (default: the built-in repros)")
    add("--write", type=Path, metavar="DIR", help="save each scenario there as a standalone script")
    add("--json", action="store_true", help="print the list as JSON")


def main(args: argparse.Namespace) -> int:
    from ..workloads import catalog, scenarios

    if not all(map(scenarios.is_named_by, args.names)) or (args.write and not args.names):
        raise InputError("NAME and --write are for the survey.", "Try `bisect-vram repros survey:generate-llama`.")
    chosen = [scenarios.load(name) for name in scenarios.expand(args.names)] if args.names else catalog()
    if args.write:
        print(*scenarios.write(chosen, args.write), sep="\n")
    elif args.json:
        import json

        keys = ("name", "description", "packages", "metrics", "processes", "folder", "project")
        print(json.dumps([{key: getattr(workload, key) for key in keys} for workload in chosen], indent=2))
    elif args.names:
        width = max(len(workload.name) for workload in chosen)
        print(*(f"{workload.name:{width}}  {workload.description}" for workload in chosen), sep="\n")
    else:
        _list_canonical(chosen)
    return 0


def _list_canonical(repros: list[Workload]) -> None:
    import textwrap

    for repro in repros:
        default = f"; the default for {', '.join(repro.packages)}" if repro.packages else ""
        print(repro.name)
        for line in (repro.description, f"Judges {', '.join(repro.metrics)}{default}."):
            print(textwrap.fill(line, 100, initial_indent="    ", subsequent_indent="    "))
    print("survey\n    Many short scripts over the libraries' common uses. `bisect-vram repros survey` lists them.")
