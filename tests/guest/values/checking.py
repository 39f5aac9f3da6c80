"""Runs every ``check_`` function of a script, inside the measured process."""

import contextlib
import json
import os
import runpy
import sys
import traceback
import warnings
from pathlib import Path

from _bisect_vram import output, protocol


@contextlib.contextmanager
def notes():
    """Gives a list that holds, afterwards, the notes made meanwhile."""
    file, found = Path(output.folder, protocol.NOTES_FILE), []
    file.touch()
    before = len(file.read_text().splitlines())
    yield found
    found += ["\t".join(json.loads(line)[:2]) for line in file.read_text().splitlines()[before:]]


@contextlib.contextmanager
def ram_growth_under(mebibytes):
    def status(field):
        return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) >> 10

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    yield
    growth = status("VmHWM") - before
    assert growth < mebibytes, f"RAM grew by {growth} MiB"


def line_above():
    frame = sys._getframe(1)
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno - 1}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    outcomes = {}
    for name, check in runpy.run_path(sys.argv[1]).items():
        if name.startswith("check_"):
            try:
                outcomes[name] = check()
            except Exception:
                outcomes[name] = traceback.format_exc()
    print(json.dumps(outcomes))
