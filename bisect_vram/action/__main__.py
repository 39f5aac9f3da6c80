"""``python -m bisect_vram.action STEP``."""

from __future__ import annotations

import sys

from ..support.errors import Error
from . import history, inputs, night, pull_request, runner

STEPS = {
    "check": inputs.check,
    "recall": history.recall,
    "run": night.measure_or_merge,
    "keep": history.keep,
    "issues": night.open_issues,
    "sides": pull_request.find_sides,
    "compare": pull_request.compare,
    "comment": pull_request.comment,
}

if __name__ == "__main__":
    try:
        sys.exit(STEPS[sys.argv[1]]())
    except Error as error:
        runner.announce("error", f"{error} {error.hint}".strip())
        sys.exit(error.exit_code)
