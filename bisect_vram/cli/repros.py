"""List the canonical repros and their variants.

bisect-vram repros
"""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def main(args: argparse.Namespace) -> int:
    from ..workloads import catalog

    keys = ("name", "description", "packages", "metrics", "processes", "folder")
    repros = [{key: getattr(workload, key) for key in keys} for workload in catalog()]
    if args.json:
        import json

        print(json.dumps(repros, indent=2))
        return 0
    import textwrap

    for repro in repros:
        default = f"; the default for {', '.join(repro['packages'])}" if repro["packages"] else ""
        print(repro["name"])
        for line in (repro["description"], f"Judges {', '.join(repro['metrics'])}{default}."):
            print(textwrap.fill(line, 100, initial_indent="    ", subsequent_indent="    "))
    return 0
