"""One search from end to end: measure, confirm, run controls, narrow to a commit, explain."""

from .ranges import Findings, bisect

__all__ = ["Findings", "bisect"]
