"""Terminal output, ``report.html`` and ``report.md``, made from a result alone."""

from ..results.saved import load
from .publish.folder import write

__all__ = ["load", "write"]
