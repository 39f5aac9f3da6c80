"""Importing torch once for many runs.

A server imports torch, touching no device, and forks a child for each run. The child switches to its own environment
and hands torch over when the script imports it. Wherever that could differ from a cold start, the run is made cold.
"""

from .pool import ForkServers, Unsuitable

__all__ = ["ForkServers", "Unsuitable"]
