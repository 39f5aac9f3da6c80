"""Why two measurements differ, or what holds the memory of one. It makes runs of its own to find out."""

from .recordings import explain_change, explain_point, record_cold

__all__ = ["explain_change", "explain_point", "record_cold"]
