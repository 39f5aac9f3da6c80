"""Measures the libraries' own examples, as examples.toml lists them, on small local data.

    python benchmarks/examples.py CLONES [NAME...]

CLONES holds a checkout of each repository, in a folder of its name. A row of docs/examples.md is printed for each run.
"""

import json
import os
import shlex
import sys
import tempfile
import urllib.request
from pathlib import Path

import bisect_vram
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import format_size
from bisect_vram.support.toml import parse_toml
from bisect_vram.workloads.fixtures import materialize
from bisect_vram.workloads.workload import Fixture, fill

MODELS = {"gpt": "distilbert/distilgpt2"}
CHAT_TOKENIZER = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main"
SMALL = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 8}
TOKENIZERS = ["openai_clip-vit-large-patch14", "laion_CLIP-ViT-bigG-14-laion2B-39B-b160k"]
PICTURES = {"width": 512, "height": 512}
FIXTURES = {
    "chat": Fixture(kind="llama", options=SMALL),
    "sdxl": Fixture(kind="sdxl"),
    "sd3": Fixture(kind="sd3-medium"),
    "tokenizers": Fixture(kind="clip-tokenizer", options={"folders": TOKENIZERS}),
    "images": Fixture(kind="images", options=PICTURES),
    "captioned": Fixture(kind="images", options=PICTURES),
    "repeats": Fixture(kind="images", options={**PICTURES, "folder": "4_dog"}),
}
ROWS = {
    "text": {"text": "The sky is blue, and the grass is green."},
    "pairs": {"prompt": "The sky is", "chosen": " blue today.", "rejected": " green today."},
    "labelled": {"prompt": "The sky is", "completion": " blue today.", "label": True},
    "instructions": {"instruction": "Name a colour.", "input": "", "output": "Blue."},
}


def make_inputs(folder):
    for name, fixture in FIXTURES.items():
        materialize(fixture, folder / name, Progress())
    for name in ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        urllib.request.urlretrieve(f"{CHAT_TOKENIZER}/{name}", folder / "chat" / name)
    captions = [{"file_name": path.name, "text": "a dog"} for path in sorted(folder.glob("captioned/*.png"))]
    tables = {f"{name}/{split}.jsonl": [row] * 64 for name, row in ROWS.items() for split in ("train", "test")}
    for name, rows in {**tables, "captioned/metadata.jsonl": captions}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return {name: f"./{name}" for name in (*FIXTURES, *ROWS)}


def outcome(command, options):
    try:
        [point] = bisect_vram.measure(command=command, options=options).points
    except bisect_vram.Error as error:
        return f"refused: {error}"
    if point.status == "ok" and point.used_device:
        return f"{format_size(point.metrics['peak'])} | {point.work.steps}"
    print(point.log_tail, file=sys.stderr)
    return f"{point.status}: {point.reason}"


def main(clones, *names):
    listed = parse_toml(Path(__file__).with_suffix(".toml").read_text())
    places = MODELS | {name: shlex.quote(str(Path(clones, name).absolute())) for name in listed["clones"]}
    with tempfile.TemporaryDirectory() as folder:
        places |= make_inputs(Path(folder))
        os.chdir(folder)
        for name in names or listed["commands"]:
            environment = listed["environments"]["sd-scripts" if name.startswith("sd-scripts") else "hugging-face"]
            options = bisect_vram.Options(
                with_=environment["requirements"], as_of=environment["as_of"], device="virtual", steps=2, explain=False
            )
            print(f"| {name} | {outcome(fill(listed['commands'][name], places), options)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
