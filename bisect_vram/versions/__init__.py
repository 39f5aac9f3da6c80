"""A range as an ordered list of candidates: releases on an index, or commits."""

from .lookup import candidate, candidates, releases

__all__ = ["candidate", "candidates", "releases"]
