"""Releases of a toy package that each behave in their own way, measured by one search on real torch."""

import bisect_vram


def measure_each(index, package, toy, cases):
    """The point of each case, for ``train.py`` in the current folder. ``toy`` is its code, with ``{case}``."""
    for number, case in enumerate(cases):
        index.add(package, f"1.{number}", {"toy.py": toy.format(case=case)})
    no_repeats = bisect_vram.Threshold(bytes=1 << 50)  # Confirming each difference would take cold runs.
    options = bisect_vram.Options(device="virtual", explain=False, threshold=no_repeats, jobs=1)
    found = bisect_vram.run(package, f"1.0..1.{len(cases) - 1}", "train.py", exhaustive=True, options=options)
    return dict(zip(cases, found.points, strict=True))
