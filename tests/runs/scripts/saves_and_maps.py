"""Saves a model in every usual way, and caches embeddings with ``Dataset.map``. The argument is a folder."""

import os
import shutil
import sys
from pathlib import Path

import datasets
import pyarrow.parquet
import torch
from safetensors.torch import load_file, save_file

device = "cuda" if torch.cuda.is_available() else "cpu"


def embed(batch):
    return {
        "embedding": (torch.ones(len(batch["text"]), 1024, device=device) @ model.weight.T + 1).detach().cpu().numpy()
    }


model = torch.nn.Linear(1024, 1024).to(device)
torch.nn.init.ones_(model.weight)
data = datasets.load_dataset("json", data_files="texts.jsonl", split="train")
print("cached", len(list(Path(data.cache_files[0]["filename"]).parent.glob("cache-*"))))
print("embedding", data.map(embed, batched=True, new_fingerprint="fixed")[0]["embedding"][0])
if sys.argv[1:]:
    state = model.state_dict()
    targets = ["out/relative.pt", Path("out/resolved.pt").resolve(), Path(__file__).parent / "out/beside.pt"]
    targets += [os.path.expanduser("~/home.pt"), os.path.join(sys.argv[1], "argument.pt"), "temporary.pt"]
    for target in targets:
        torch.save(state, target)
    shutil.copy("temporary.pt", "out/copied.pt")
    os.replace(targets.pop(), "out/replaced.pt")
    torch.jit.script(model).save("out/jit.pt")
    save_file(state, "out/model.safetensors")
    pyarrow.parquet.write_table(pyarrow.table({"x": [1, 2]}), "out/table.parquet")
    loaded = [torch.load(target, weights_only=True) for target in (*targets, "out/copied.pt", "out/replaced.pt")]
    loaded += [torch.jit.load("out/jit.pt").state_dict(), load_file("out/model.safetensors")]
    assert [each["weight"].shape for each in loaded] == [(1024, 1024)] * 9
    assert pyarrow.parquet.read_table("out/table.parquet").num_rows == 2
