"""One rule for ``compare``, and for ``run`` over commits: whatever lies in the repository is taken from each commit."""

from .conclusion import conclude
from .plan import checkout_for, planned

__all__ = ["checkout_for", "conclude", "planned"]
