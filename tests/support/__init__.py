"""Helpers that tests share, beside the tests of ``bisect_vram.support``."""
