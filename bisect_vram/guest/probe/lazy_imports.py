"""The error that a lazy import hides.

A package such as transformers imports a module when one of its names is first asked for. If that raises
``AttributeError``, Python drops the error and says "cannot import name", as if the release lacked the name.
Later releases of transformers raise an ``ImportError`` of their own from it, which says no more.
"""

from __future__ import annotations

import re
import sys
import traceback


def unmasked(error: BaseException) -> BaseException:
    """Ask for the name again, and return what went wrong behind it. If it is simply not there, return ``error``."""
    if isinstance(error, ImportError) and error.name is None and isinstance(error.__cause__, AttributeError):
        return error.__cause__ if _failed_at_import(error.__cause__) else error
    if not isinstance(error, ImportError) or error.name not in sys.modules:
        return error
    asked = re.match(r"cannot import name '(\w+)' from '(\w+)", str(error))
    try:
        if asked:
            getattr(sys.modules[error.name], asked[1])
    except Exception as hidden:
        for link in (hidden.__cause__ or hidden.__context__, hidden):
            if asked and link and link is not error and _is_fault(link, package=asked[2]):
                return link
    return error


def _is_fault(error: BaseException, package: str) -> bool:
    """Another package is missing, or a module failed as it was imported."""
    if isinstance(error, ModuleNotFoundError) and error.name and error.name.partition(".")[0] != package:
        return True
    return _failed_at_import(error)


def _failed_at_import(error: BaseException) -> bool:
    return any(frame.name == "<module>" for frame in traceback.extract_tb(error.__traceback__))
