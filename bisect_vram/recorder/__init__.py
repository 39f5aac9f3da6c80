"""The code that runs inside a recording run. The harness only passes its folder on."""

from pathlib import Path

GUEST = Path(__file__).parent / "guest"
