"""Runs that start from a process which has already imported torch."""
