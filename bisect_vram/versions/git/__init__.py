"""Commits as candidates: their order and their files."""

from .repository import Repository

__all__ = ["Repository"]
