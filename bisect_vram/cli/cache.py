"""Show what the cache holds, or make it smaller.

bisect-vram cache
bisect-vram cache prune --older-than 7
bisect-vram cache clear --only envs
"""

from __future__ import annotations

import argparse
import re

from ..support.errors import InputError
from ..support.sizes import format_size

_DAYS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "prune removes what has not been used lately, clear removes everything, and dir prints the folder"
    add("action", nargs="?", choices=("show", "prune", "clear", "dir"), default="show", help=text)
    add(
        "--older-than",
        type=_days,
        metavar="DAYS",
        help=f"prune what has not been used for this long (default: {_DAYS})",
    )
    add("--only", action="append", default=[], metavar="AREA", help="just this part of the cache (repeatable)")
    add("--dry-run", action="store_true", help="only say what would be removed")
    add("--json", action="store_true", help="print the sizes as JSON")


def _days(text: str) -> float:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(?:d|days?)?", text)
    if not match:
        raise InputError(f"--older-than {text!r} is not a number of days.", "Write it like 30 or 0.5.")
    return float(match[1])


def main(args: argparse.Namespace) -> int:
    import msgspec

    from ..support import cache
    from ..support.cache import pruning

    if unknown := [area for area in args.only if area not in cache.AREAS]:
        raise InputError(f"The cache has no area {unknown[0]!r}.", f"Choose from {', '.join(cache.AREAS)}.")
    if args.older_than is not None and args.action != "prune":
        raise InputError("--older-than goes with `cache prune`.")
    if args.action == "dir":
        print(cache.root())
        return 0
    if args.action == "show":
        rows = [row for row in pruning.usage() if not args.only or row.area in args.only]
    else:
        days = None if args.action == "clear" else _DAYS if args.older_than is None else args.older_than
        rows = pruning.prune(days, args.only, dry_run=args.dry_run)
    total, linked = sum(row.bytes for row in rows), sum(row.linked for row in rows)
    if args.json:
        print(
            msgspec.json.encode({"path": str(cache.root()), "bytes": total, "linked": linked, "areas": rows}).decode()
        )
        return 0
    for row in rows:
        if row.entries:
            print(f"{row.area:<13}{row.entries:>7,} {format_size(row.bytes):>11}  {cache.AREAS[row.area]}")
    verb = "Total:" if args.action == "show" else "Would free" if args.dry_run else "Freed"
    print(f"{verb} {format_size(total)} in {cache.root()}")
    if linked:
        print(f"{format_size(linked)} more is linked from elsewhere, mostly from uv's cache (see `uv cache clean`).")
    return 0
