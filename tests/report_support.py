"""Results made by hand, for the tests of reports."""

import hashlib

from bisect_vram.cause import Advice, Cause, Holder, Hunk, Link, OutOfMemory, Segment, Site
from bisect_vram.result import Change, Commit, DeviceInfo, Mark, Point, ReproInfo, Result, Scan
from bisect_vram.sizes import GIB, MIB

DEVICE = DeviceInfo(kind="virtual", name="a100", capacity=40 * GIB, capability="8.0")
LEAK = 6_115_435_008


def sha(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def point(label, residual=0, peak=8 * GIB, **fields):
    ran = {
        "status": "ok",
        "used_device": True,
        "metrics": {"peak": peak, "reserved": peak + GIB, "residual": residual, "allocated@loaded": 5 * GIB},
        "timeline": [(0.0, 0, 0), (1.0, 5 * GIB, 6 * GIB), (3.0, peak, peak + GIB), (4.0, residual, peak + GIB)],
        "marks": [Mark("loaded", 1.0, 5 * GIB, 6 * GIB)],
    }
    if fields.get("status", "ok") not in ("ok", "oom"):
        ran = {}
    about = {"repro": "train", "package": "lib", "python": "3.11", "packages": {"lib": label, "torch": "2.4.0"}}
    return Point(label=label, **{**ran, **about, **fields})


def change(before, after, before_bytes, after_bytes, **fields):
    direction = "regression" if after_bytes > before_bytes else "fix"
    usual = {"repro": "train", "package": "lib", "metric": "residual", "direction": direction, "confirmed": True}
    return Change(before=before, after=after, before_bytes=before_bytes, after_bytes=after_bytes, **{**usual, **fields})


def run(points, changes=(), **scan):
    usual = {
        "repro": "train",
        "package": "lib",
        "metrics": ["peak", "residual"],
        "candidates": [each.label for each in points],
        "outcome": "changed" if changes else "unchanged",
    }
    return Result(
        device=DEVICE,
        points=list(points),
        changes=list(changes),
        scans=[Scan(**{**usual, **scan})],
        repros=[ReproInfo(name="train", description="Trains.", command="train.py", source="import torch\n")],
        command=["bisect-vram", "run", "--package", "lib", "1.0..1.3"],
    )


def cause():
    site = Site(function="Model.forward", file="lib/model.py", line=7, kind="activations", after_bytes=GIB)
    chain = [Link(name="lib.model"), Link(name="Model.loss", file="lib/model.py", line=3), Link(name="weight")]
    return Cause(
        summary="The cache on `Model.loss` keeps the model alive.",
        holders=[Holder(name="cache on Model.loss", bytes=LEAK, tensors=12, chain=chain)],
        sites=[site],
        kinds={"activations": (0, GIB)},
        segments=[Segment(size=GIB, cached=900 * MIB, created_by=Link(name="warm_up"), pinned_by=[site])],
        oom=OutOfMemory(requested=242 * MIB, allocated=14 * GIB, reserved=15 * GIB, capacity=15 * GIB, stack=chain),
        hunks=[Hunk(file="lib/model.py", function="Model.loss", lines=["     @property", "-    @remembered"])],
        advice=[Advice(text="Pin lib==1.3", saved_bytes=LEAK)],
        notes=["Recorded apart."],
    )


def leak():
    """A leak that comes in a yanked release and goes two releases later."""
    return run(
        [point("1.0"), point("1.1", LEAK, yanked=True), point("1.2", LEAK), point("1.3")],
        [change("1.0", "1.1", 0, LEAK, cause=cause()), change("1.2", "1.3", LEAK, 0)],
    )


def history():
    """393 commits, about 40 of them tried: a leak goes and comes back, and the script is broken for a time."""
    labels = [sha(number) for number in range(393)]
    tried = sorted({*range(0, 393, 14), 11, 12, 59, 60, 94, 95, 250, 251, 300, 301, 392})
    points = []
    for n in tried:
        commit = Commit(hash=labels[n], subject=f"Change {n} (#{n})", date="2024-06-12", url=f"https://example.com/{n}")
        if 60 <= n < 95:
            points.append(point(labels[n], status="failed", reason="NameError: x", log_tail="Traceback", commit=commit))
        else:
            points.append(point(labels[n], LEAK * (n < 12 or 95 <= n < 251 or n >= 301), commit=commit))
    changes = [
        change(labels[11], labels[12], LEAK, 0),
        change(labels[59], labels[95], 0, LEAK, untested=labels[60:95]),
        change(labels[250], labels[251], LEAK, 0),
        change(labels[300], labels[301], 0, LEAK),
    ]
    for found in (found for found in changes if not found.untested):
        found.commit = next(each.commit for each in points if each.label == found.after)
    return run(points, changes, candidates=labels, not_looked_at=[x for n, x in enumerate(labels) if n not in tried])
