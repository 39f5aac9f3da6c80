"""Commits as candidates: their order, their files, their dependencies, and how to install them."""

from .installing import install
from .metadata import Metadata
from .repository import Repository

__all__ = ["Metadata", "Repository", "install"]
