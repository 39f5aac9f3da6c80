"""What the cases share."""

import gc
import json
import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path

import torch

SHARD_BYTES = 4e9


def report(figures):
    print(json.dumps(figures))


def fresh():
    """Put the allocator back to the state of a new process."""
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.memory_reserved() == 0


def unfilled(build, dtype):
    """A model on the card whose weights were never written."""
    with torch.device("meta"):
        model = build().to(dtype)
    return model.to_empty(device="cuda")


@contextmanager
def empty_checkpoint(model_class, config, skip=()):
    """A bf16 checkpoint whose weights are holes in its files."""
    with torch.device("meta"):
        tensors = {name: tensor for name, tensor in model_class(config).state_dict().items() if name not in skip}
    shards, size = [[]], 0
    for name, tensor in tensors.items():
        if size + 2 * tensor.numel() > SHARD_BYTES:
            shards.append([])
            size = 0
        shards[-1].append(name)
        size += 2 * tensor.numel()
    with tempfile.TemporaryDirectory() as folder:
        config.architectures = [model_class.__name__]
        config.save_pretrained(folder)
        files = {}
        for number, names in enumerate(shards):
            path = Path(folder, f"part{number:02}.safetensors")
            _write_holes(path, {name: tensors[name] for name in sorted(names)})
            files.update(dict.fromkeys(sorted(names), path.name))
        Path(folder, "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
        yield folder


def _write_holes(path, tensors):
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, tensor in tensors.items():
        start, end = end, end + 2 * tensor.numel()
        header[name] = {"dtype": "BF16", "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)
