"""Static programs load no library, and Go's call the kernel themselves. So ours sees nothing that they do."""

from __future__ import annotations

import os
from contextlib import suppress

#: Python runs this static program to find a library. It reads only the loader's own list.
_HARMLESS = ("ldconfig", "ldconfig.real")


def is_static(program: str) -> bool:
    """A Go program counts as one, however it is linked."""
    if not os.path.isfile(program) or os.path.basename(program) in _HARMLESS:
        return False
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with suppress(OSError, ELFError), open(program, "rb") as file:
        parts = ELFFile(file)
        return not any(parts.iter_segments("PT_INTERP")) or parts.get_section_by_name(".go.buildinfo") is not None
    return False
