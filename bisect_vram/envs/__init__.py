"""Resolve, build and cache environments, with uv."""
