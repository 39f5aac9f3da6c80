"""A bug report as people write it: its script, its symptom, and which versions it calls good and bad."""

from .claims import Claims, read_claims
from .parts import split
from .script import Script, read_script
from .symptom import read_symptom

__all__ = ["Claims", "Script", "read_claims", "read_script", "read_symptom", "split"]
