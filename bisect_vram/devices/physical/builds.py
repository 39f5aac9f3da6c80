"""Which CUDA build of a torch release a driver and card can run. The tables follow PyTorch's RELEASE.md."""

from __future__ import annotations

import re

from msgspec import Struct

from ...support.errors import NoBuild

#: From this release on: the CUDA version on the default index, if that wheel has CUDA, and those on PyTorch's own.
_BUILDS: dict[str, dict[tuple[int, int], tuple[int | None, tuple[int, ...]]]] = {
    "x86_64": {
        (2, 0): (117, (118,)),
        (2, 1): (121, (118,)),
        (2, 4): (121, (124, 118)),
        (2, 5): (124, (121, 118)),
        (2, 6): (124, (126, 118)),
        (2, 7): (126, (128, 118)),
        (2, 8): (128, (129, 126)),
        (2, 9): (128, (130, 126)),
        (2, 11): (130, (128, 126)),
        (2, 12): (130, (132, 126)),
        (2, 15): (132, (130,)),
    },
    "aarch64": {
        (2, 0): (None, ()),
        (2, 4): (None, (124,)),
        (2, 6): (None, (126,)),
        (2, 7): (None, (128,)),
        (2, 8): (None, (129,)),
        (2, 9): (None, (128, 130, 126)),
        (2, 11): (130, (128, 126)),
        (2, 12): (130, (132, 126)),
        (2, 15): (132, (130,)),
    },
}
_ORIN = 87  # Jetson's Ampere runs only NVIDIA's own builds.


class Builds(Struct, frozen=True):
    """All that decides which builds run on a machine."""

    driver_cuda: int  # 12040 for 12.4
    capability: tuple[int, int]
    processor: str

    def backend_for(self, torch_version: str) -> str | None:
        """uv's name for the build, or ``None`` for the index's own. A driver runs any build of its major version."""
        match = re.match(r"(\d+)\.(\d+)", torch_version)
        release = (int(match[1]), int(match[2])) if match else (0, 0)
        table = _BUILDS.get(self.processor, {})
        if not (known := [first for first in table if first <= release]):
            return None
        own, others = table[max(known)]
        architecture = 10 * self.capability[0] + self.capability[1]
        for_card = [cuda for cuda in (own, *others) if cuda and self._has_kernels(release, cuda, architecture)]
        if not for_card:
            raise NoBuild(f"no build of torch {torch_version} has kernels for this card (sm_{architecture})")
        usable = [cuda for cuda in for_card if cuda // 10 <= self.driver_cuda // 1000]
        if not usable:
            raise NoBuild(
                f"torch {torch_version} needs a driver for CUDA {min(for_card) // 10} on this card, "
                f"and this one is for CUDA {self.driver_cuda // 1000}.{self.driver_cuda % 1000 // 10}"
            )
        return None if usable[0] == own else f"cu{usable[0]}"

    def _has_kernels(self, release: tuple[int, int], cuda: int, architecture: int) -> bool:
        if self.processor == "aarch64":
            oldest = 80 if release >= (2, 9) else 90
            if architecture == _ORIN or (architecture // 10 == 11 and cuda < 130):  # Thor came with CUDA 13.
                return False
        elif cuda >= 128:
            oldest = 70 if cuda < 130 and (2, 8) <= release < (2, 11) else 75
        else:
            oldest = 37 if cuda < 120 else 50
        return oldest <= architecture and (cuda >= 128 or architecture < (90 if cuda < 118 else 100))
