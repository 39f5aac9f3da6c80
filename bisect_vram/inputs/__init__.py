"""Environments as people state them."""
