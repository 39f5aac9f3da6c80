"""What an issue is read to describe, and which rises count as that."""

import pytest
from msgspec.structs import replace

from bisect_vram.commands.triage.issue import read_script, read_symptom, split
from bisect_vram.commands.triage.matching import mismatch
from bisect_vram.results.result import Change
from bisect_vram.results.triage import Symptom
from bisect_vram.search import Reading
from bisect_vram.support.sizes import GIB, MIB

TRACEBACK = "```\ntorch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. 1.5 GiB is allocated\n```"
SCRIPT = "```python\nimport torch\ntry:\n    run()  # leak?\nexcept torch.OutOfMemoryError:\n    pass\n```"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"It fails:\n{TRACEBACK}", {"out_of_memory": True}),
        ("No OOM on 0.1.0, unlike 0.3.0", {"out_of_memory": True}),
        ("The model no longer fits on my 24 GB GPU, nor on an A100 40GB with 0.3.0", {"out_of_memory": True}),
        (f"It is not a leak, and it doesn't OOM. See the zoom room.\n{SCRIPT}", {}),
        ("Memory grows by about 12 MB per step until OOM", {"leak": True, "out_of_memory": True, "per_step": 12 * MIB}),
        ("After del model, 5 GB isn't freed", {"leak": True}),
        ("Each call leaks ~300MB", {"leak": True, "bytes": 300 * MIB}),
        ("VRAM keeps growing", {"leak": True}),
        ("Peak memory rose from 10 to 12.5 GiB", {"bytes": 2560 * MIB}),
        ("0.3.0 uses 3,000 MiB more", {"bytes": 3000 * MIB}),
        ("0.1.0 takes 10GB and 0.3.0 takes 14GB.\n\n- GPU memory: RTX 4090 24GB\n- RAM: 64 GB", {"bytes": 4 * GIB}),
        ("| peft | peak (GB) |\n|-|-|\n| 0.1.0 | 10 |\n| 0.3.0 | 12 |", {"bytes": 2 * GIB}),
        ("Memory doubled since v0.3", {"times": 2, "since": ["0.3"]}),
        ("It needs 50% more memory on 4x A100", {"times": 1.5}),
        ("With double quantization, much more memory", {"large": True}),
        ("Training is twice as slow on 0.3.0", {"not_memory": True}),
        ("It takes twice as long, and no more memory", {}),
        ("A crash: an illegal memory access, more often than before", {}),
        ("CPU memory keeps growing", {}),
    ],
    ids=range(19),
)
def test_what_an_issue_describes(text, expected):
    parts = split(text)
    symptom = read_symptom(parts, read_script(parts, text).text)
    assert replace(symptom, more_memory=False) == Symptom(**expected)
    assert symptom.describes_a_rise == bool(expected.keys() - {"not_memory"})


@pytest.mark.parametrize(
    ("symptom", "metric", "bad", "expected"),
    [
        ({"out_of_memory": True}, "peak", None, None),
        ({"out_of_memory": True}, "residual", 900, "symptom"),
        ({"out_of_memory": True, "bytes": 400 * MIB}, "peak", 600, None),
        ({"out_of_memory": True, "leak": True}, "per_step", 110, None),
        ({"leak": True}, "peak", None, "symptom"),
        ({"leak": True}, "residual", 110, None),
        ({"leak": True, "bytes": 5 * GIB}, "residual", 110, "size"),
        ({"leak": True, "bytes": 5 * GIB}, "per_step", 110, None),
        ({"leak": True, "per_step": 200 * MIB}, "per_step", 110, "size"),
        ({"times": 1.1}, "peak", 900, "size"),
        ({"large": True}, "peak", 105, "size"),
        ({"not_memory": True}, "peak", 200, "symptom"),
    ],
)
def test_which_rise_is_that(symptom, metric, bad, expected):
    """The good version takes 100 MiB. None is a bad version that runs out of memory."""
    labels = {"repro": "issue", "package": "peft", "before": "1", "after": "2", "direction": "regression"}
    change = Change(**labels, metric=metric, before_bytes=0, after_bytes=0)
    good, worse = (Reading("ok" if size else "oom", ({metric: (size or 0) * MIB},)) for size in (100, bad))
    assert mismatch(Symptom(**symptom), change, good, worse, None) == expected
