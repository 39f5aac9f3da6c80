"""Trials in, points out: resolve, run, reuse, mend and count."""
