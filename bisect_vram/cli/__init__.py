"""The command line. Each command is a module with ``add_arguments`` and ``main``, imported only when it is used."""

from __future__ import annotations

import argparse
import errno
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..support.errors import Error, Exit

_COMMANDS = {
    "run": "find the release or commit of a package that changed memory use",
    "measure": "measure a script or repro once, or compare variants",
    "blame": "find which package or flag did it, from a good and a bad environment or list of arguments",
    "fit": "find the largest value of an argument that fits the card",
    "compare": "check a working tree or a branch against its base; exits 1 for a regression",
    "triage": "reproduce a bug report, from its text or GitHub address, and write a reply",
    "matrix": "measure repros across versions and cards, against a baseline",
    "report": "rebuild reports from saved results, or merge shards",
    "history": "make a site of findings and charts across releases, from matrix results",
    "check": "list the known rises in an environment, with no download and no run; exits 1 if there is one",
    "repros": "list the canonical repros",
    "doctor": "check what will work on this machine",
    "cache": "show or prune the cache",
}
_ABOUT = """\
Find the package, release and commit that changed your GPU memory use. No GPU is needed.

  bisect-vram run --package transformers 4.46.1..4.46.3
  bisect-vram run --package peft 0.9.0..0.13.2 --repro train.py
  bisect-vram blame good.txt bad.txt --repro train.py
"""


def _parse(words: list[str]) -> argparse.Namespace:
    script_args: list[str] = []
    if "--" in words:
        words, script_args = words[: words.index("--")], words[words.index("--") + 1 :]
    style = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    parser = argparse.ArgumentParser(prog="bisect-vram", description=_ABOUT, **style)  # type: ignore[arg-type]
    parser.add_argument("--version", action="version", version=f"bisect-vram {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, **style)  # type: ignore[arg-type]
        if words[:1] == [name]:
            module = importlib.import_module(f".{name}", __name__)
            command.description = module.__doc__
            command.set_defaults(main=module.main, script_args=script_args)
            module.add_arguments(command)
    return parser.parse_args(words or ["--help"])


def _complain(message: str, hint: str = "") -> None:
    from .console import print_public

    print_public(f"error: {message}\n{hint}".rstrip(), file=sys.stderr)


def main(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    from ..support import secrets

    with secrets.one_command():
        return _run(list(sys.argv[1:] if words is None else words))


def _run(words: list[str]) -> int:
    """Here, and only here, exceptions become messages."""
    try:
        args = _parse(words)
        return int(args.main(args))
    except Error as error:
        _complain(str(error), error.hint)
        return error.exit_code
    except KeyboardInterrupt:
        print("\nInterrupted. Finished measurements are kept: the same command resumes.", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            hint = "Free some space (`bisect-vram cache prune`) or set BISECT_VRAM_CACHE; the same command resumes."
            _complain(f"The disk is full: {error}", hint)
        else:
            _complain(str(error))
        return Exit.NO_ANSWER
    except Exception:
        # Python's own status would be 1, which scripts would read as a failed gate.
        import traceback

        _complain(f"This is a bug in bisect-vram.\n{traceback.format_exc()}")
        return Exit.NO_ANSWER


def entry_point() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(100_000)  # Imports and syntax trees make many objects and few cycles.
    sys.exit(main())
