"""The search: pure functions from readings to what to run next, and to the changes found.

Candidates are indices, oldest first. Call ``next_steps`` and run what it names until it names nothing; then call
``judge``.
"""

from .comparison import MAX_RUNS, Comparison, compare, runs_needed
from .plan import next_steps
from .reading import Reading, differs
from .step import Step, step_between
from .verdict import Verdict, judge
from .widening import moved_metrics

__all__ = [
    "MAX_RUNS", "Comparison", "Reading", "Step", "Verdict",
    "compare", "differs", "judge", "moved_metrics", "next_steps", "runs_needed", "step_between",
]  # fmt: skip
