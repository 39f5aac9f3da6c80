"""Which CUDA build of a torch release a driver and card can run. The tables follow PyTorch's RELEASE.md."""

from __future__ import annotations

import platform
import re

from ...support.errors import Unresolvable

#: From this release on: the CUDA versions that it is built for, the index's own first.
_BUILDS = {
    (2, 0): (117, 118),
    (2, 1): (121, 118),
    (2, 4): (121, 124, 118),
    (2, 5): (124, 121, 118),
    (2, 6): (124, 126, 118),
    (2, 7): (126, 128, 118),
    (2, 8): (128, 129, 126),
    (2, 9): (128, 130, 126),
    (2, 11): (130, 128, 126),
    (2, 12): (130, 132, 126),
    (2, 14): (132, 130, 126),
    (2, 15): (132, 130),
}
_FIRST_ARM_CUDA_WHEEL = (2, 11)


def _architectures(release: tuple[int, int], cuda: int) -> range:
    if cuda >= 128:
        volta = cuda < 130 and (2, 8) <= release < (2, 11)
        return range(70 if volta else 75, 1000)
    return range(37 if cuda < 120 else 50, 90 if cuda < 118 else 100)


def backend_for(torch_version: str, driver_cuda: int, capability: tuple[int, int]) -> str | None:
    """uv's name for the build, or ``None`` for the index's own. A driver runs any build of its own major version."""
    match = re.match(r"(\d+)\.(\d+)", torch_version)
    release = (int(match[1]), int(match[2])) if match else (0, 0)
    if release < min(_BUILDS):
        return None
    builds = _BUILDS[max(first for first in _BUILDS if first <= release)]
    architecture = 10 * capability[0] + capability[1]
    for_card = [cuda for cuda in builds if architecture in _architectures(release, cuda)]
    if not for_card:
        raise Unresolvable(f"no build of torch {torch_version} has kernels for this card (sm_{architecture})")
    usable = [cuda for cuda in for_card if cuda // 10 <= driver_cuda // 1000]
    if not usable:
        raise Unresolvable(
            f"torch {torch_version} needs a driver for CUDA {min(for_card) // 10} on this card, "
            f"and this one is for CUDA {driver_cuda // 1000}.{driver_cuda % 1000 // 10}"
        )
    own_has_cuda = platform.machine() == "x86_64" or release >= _FIRST_ARM_CUDA_WHEEL
    return None if usable[0] == builds[0] and own_has_cuda else f"cu{usable[0]}"
