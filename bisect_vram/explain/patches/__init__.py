"""Laying one side's changed lines over the other's, to be measured. ``investigate/proof.py`` makes the runs."""
