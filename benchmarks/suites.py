"""What figures for each test cost: a suite's time with and without them, and the harness's RAM and report for it.

python benchmarks/suites.py                      5,000 small tests
python benchmarks/suites.py TESTS [ARG ...]      a real suite, from the top of its checkout
"""

from __future__ import annotations

import resource
import sys
import tempfile
from pathlib import Path

import bisect_vram

SUITE = """\
import pytest, torch

@pytest.mark.parametrize("width", range(1, 5001))
def test_layer(width):
    layer = torch.nn.Linear(64, width, device="cuda")
    layer(torch.randn(512, 64, device="cuda")).sum().backward()
"""


def main(words: list[str], folder: Path) -> None:
    (folder / "test_layers.py").write_text(SUITE)
    repro, *args = words or [str(folder / "test_layers.py")]
    packages = [] if words else ["torch==2.4.0"]
    options = bisect_vram.Options(device="virtual", with_=packages, explain=False, fresh=True, out=folder / "out")
    without, with_ = (
        bisect_vram.measure(repro, args=[*args, "-q", *more], options=options).points[0]
        for more in (["-p", "no:bisect-vram-tests"], [])
    )
    print(f"{len(with_.tests):,} entries: {with_.seconds:.1f} s, and {without.seconds:.1f} s without their figures")
    print(f"harness: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB of RAM")
    print(f"report.html: {(folder / 'out/report.html').stat().st_size / 1024:.0f} KiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1:], Path(temporary))
