"""A CUDA build of torch on the virtual GPU."""

import json
import re

import pytest
from support.devices import SCRIPTS, Recorded, virtual

import bisect_vram
from bisect_vram.support.sizes import GIB, MIB

pytestmark = pytest.mark.slow


def test_features(torch_env):
    with virtual("rtx3090", 2 * GIB, 2, torch_env) as machine:
        seen = machine.run(SCRIPTS / "features.py")
        kinds = ("estimate", "cuda-graph", "compiled", "unknown-call", "other-stream", "no-driver")
        notes = {kind: machine.notes(kind) for kind in kinds}

    # The first two were measured on an RTX 3090 Ti.
    assert seen["convolution"] == {"half": 8462848, "fp32": 8536576, "channels last": 0, "backward": 8462848}
    channel = 8 * 32 * 32  # elements; the filters and 512 bytes are rounded up to a multiple of 512
    assert seen["narrow_convolutions"] == {
        "1x1": 0,
        "strided 1x1": 16 * channel * 4 + 1536,
        "rgb": 0,
        "groups of 6": 16 * channel * 4 + 5120,
        "4 channels": 2 * 8 * channel * 2 + 2048,
        "their filter": 2 * 8 * channel * 2 + 2048 + 800 * 1024,
    }
    assert seen["crowded_convolution"] == 0
    assert "convolution" in notes["estimate"] and "cuSOLVER" in notes["estimate"]

    scores = 8 * 2048 * 2048 * 2 // MIB
    assert seen["attention"]["MATH"] > scores > 2 * max(seen["attention"]["FLASH_ATTENTION"], 1)
    assert 0 < seen["attention"]["EFFICIENT_ATTENTION"] < scores / 2
    assert set(seen["recurrent"]) == {0}, "the weights must tile one buffer"
    assert seen["solvers"] < MIB
    assert seen["graph"] == 40 * MIB and notes["cuda-graph"]
    assert seen["kernel"] and "Triton" in notes["compiled"]
    assert seen["pinned"] == [True, False]
    assert "GPU 1 has a total capacity of 2.00 GiB" in seen["cards"]
    assert seen["expandable"] == [100, 0]

    assert "may reserve more" in notes["other-stream"]
    assert seen["own_runtime"] and re.findall(r"(\S+) found no driver", notes["no-driver"]) == ["extension.so"]
    assert seen["unknown"] == [0, 801], "a call that owes an answer must fail"
    assert notes["unknown-call"].endswith(": cudaDeviceGetLimit, cudaDeviceSetLimit.")


def test_the_asynchronous_allocator_is_counted(torch_env):
    code = (
        "import torch; x = torch.empty(10**7, device='cuda'); y = x + 1; del x;"
        "print([torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated(), torch.cuda.memory_reserved()])"
    )
    with virtual(environment=torch_env) as machine:
        seen = machine.run("-c", code, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync", CUDA_VISIBLE_DEVICES="3")
        assert seen == [4 * 10**7, 8 * 10**7, 96 * MIB]
        assert "cudaMallocAsync" in machine.notes("estimate")


def test_a_model_spreads_over_cards_and_the_host(hf_env):
    progress = Recorded()
    options = bisect_vram.Options(device="virtual", capacity=128 * MIB, cards=2, explain=False, fresh=True)
    [point] = bisect_vram.measure(SCRIPTS / "spread.py", env=hf_env, options=options, progress=progress).points
    assert point.status == "ok", point.log_tail
    assert json.loads(progress.printed.splitlines()[-1]) == {
        "places": ["0", "1", "cpu"],
        "logits": [1, 8, 512],
        "weights": {"Linear4bit": MIB // 2, "Linear8bitLt": MIB},
        "paged": 8 * MIB,
    }
    assert not [note for note in point.notes if note.kind == "unknown-call"]
