"""Hub models without their weights. The work is done inside the measured process, by ``guest``."""

from __future__ import annotations

from pathlib import Path

from ..support import cache


def launch(hollow: bool) -> tuple[dict[str, str], list[Path]]:
    """Variables and startup folders for a run. With real weights the guest only reports network failures."""
    variables = {
        "BISECT_VRAM_HUB": str(cache.area("hub")) if hollow else "",
        "BISECT_VRAM_HUB_SCRATCH": str(cache.area("scratch")),
    }
    return variables, [Path(__file__).parents[1] / "guest" / "hub"]
