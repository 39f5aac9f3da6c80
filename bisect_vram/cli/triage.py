"""Reproduce a bug report with its own script, versions and card, and write a reply. Nothing is posted.

  bisect-vram triage https://github.com/OWNER/NAME/issues/123
  bisect-vram triage issue.md --yes

The script is shown first. It runs with your rights, though without your tokens.
"""

from __future__ import annotations

import argparse
import sys

from . import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("issue", metavar="ISSUE_FILE_OR_URL", help="a GitHub issue's address, or a file with its text")
    add("--yes", action="store_true", help="run the issue's script without asking")
    common.add_metric_option(parser)
    add("--commits", action="store_true", help="after finding the release, find the commit")
    common.add_proof_options(parser)
    common.add_measuring_options(parser)


def main(args: argparse.Namespace) -> int:
    from ..commands.triage import triage

    result = triage(args.issue, yes=args.yes, ask=_ask, commits=args.commits, **common.shared_arguments(args))
    return common.deliver(result, args)


def _ask(shown: str) -> bool:
    """Not shown as progress, which hides secrets: a stranger could keep code in a string named ``password``."""
    print(shown, file=sys.stderr)
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print("Install these and run this script, with your rights? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
