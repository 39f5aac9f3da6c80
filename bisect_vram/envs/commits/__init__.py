"""A commit as a package: its metadata, its build and its installation.

Plain Python is linked in place, since ``git archive`` and ``uv build`` would add a fifth or more to each commit of a
search: for diffusers they take 1.0 CPU-seconds, and linking takes 0.1.
"""
