"""The search: pure functions from readings to what to run next, and to the changes found.

Candidates are indices, oldest first. Call ``next_steps`` and run what it names until it names nothing; then call
``findings``.
"""

from .plan import next_steps
from .reading import MAX_RUNS, Comparison, Reading, compare, differs
from .verdict import Findings, Step, findings

__all__ = ["MAX_RUNS", "Comparison", "Findings", "Reading", "Step", "compare", "differs", "findings", "next_steps"]
