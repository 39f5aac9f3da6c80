"""Static programs load no library, so nothing lists what they read or redirects what they write."""

from __future__ import annotations

import os
from contextlib import suppress

#: Python runs this static program to find a library. It reads only the loader's own list.
_HARMLESS = ("ldconfig", "ldconfig.real")


def is_static(program: str) -> bool:
    if not os.path.isfile(program) or os.path.basename(program) in _HARMLESS:
        return False
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with suppress(OSError, ELFError), open(program, "rb") as file:
        return not any(ELFFile(file).iter_segments("PT_INTERP"))
    return False
