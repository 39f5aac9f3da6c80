"""A bug report as people write it: its script, and which versions it calls good and bad."""

from .claims import Claims, read_claims
from .parts import split
from .script import Script, read_script

__all__ = ["Claims", "Script", "read_claims", "read_script", "split"]
