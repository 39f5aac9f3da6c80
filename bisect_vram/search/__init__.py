"""The search: pure functions from readings to what to run next, and to the changes found.

Candidates are indices, oldest first. Call ``next_steps`` and run what it names until it names nothing; then call
``judge``.
"""

from .plan import next_steps
from .reading import MAX_RUNS, Comparison, Reading, compare, differs
from .step import Step, step_between
from .verdict import Verdict, judge

__all__ = [
    "MAX_RUNS",
    "Comparison",
    "Verdict",
    "Reading",
    "Step",
    "compare",
    "differs",
    "judge",
    "next_steps",
    "step_between",
]
