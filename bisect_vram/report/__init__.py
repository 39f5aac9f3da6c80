"""Terminal output, ``report.html`` and ``report.md``, made from a result alone."""

from .folder import write
from .saved import load

__all__ = ["load", "write"]
