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
    "measure": "measure a script, and show what holds its memory",
    "blame": "find which package or flag changed memory use, given a good and a bad set-up",
    "fit": "find out whether a whole run fits the GPU and what would make it, or the largest batch",
    "compare": "check whether your changes use more memory, and exit 1 if they do",
    "triage": "reproduce a bug report, and write a reply",
    "matrix": "measure scripts on many versions and cards, and compare with an earlier result",
    "report": "rebuild reports from saved results, or merge the parts of a matrix",
    "history": "turn matrix results into a site, with charts across releases",
    "check": "look up known memory rises in your package versions, and exit 1 if one applies",
    "repros": "list the built-in repros, which are scripts that are ready to measure",
    "doctor": "check what will work on this machine",
    "cache": "show or prune the cache",
}
_ABOUT = """\
Find the package, release and commit that changed your GPU memory use. No GPU is needed.

  bisect-vram measure train.py                                    what holds my memory?
  bisect-vram run --package peft 0.9.0..0.13.2 --repro train.py   which release uses more?
  bisect-vram blame good.txt bad.txt --repro train.py             which package did it?

`bisect-vram COMMAND --help` has more examples.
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
    status = main()
    gc.freeze()  # Python would take seconds to free those trees one by one as it ends.
    sys.exit(status)
