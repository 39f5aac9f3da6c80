"""Measures the libraries' own examples, listed in examples.toml, and prints the table of docs/internals/examples.md.

python benchmarks/examples.py CLONES [NAME ...] [--jobs N] [--out DIR]

CLONES holds a checkout of each repository, in a folder of its name.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bisect_vram
from bisect_vram.support.progress import Progress
from bisect_vram.support.sizes import format_size
from bisect_vram.support.toml import parse_toml
from bisect_vram.workloads.fixtures import materialize
from bisect_vram.workloads.workload import Fixture, fill

PROGRAM = Path(sys.executable).with_name("bisect-vram")
MODELS = {"gpt": "distilbert/distilgpt2"}
CHAT_TOKENIZER = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main"
SMALL = {
    "vocab_size": 49152,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
}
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
QUESTION = {"role": "user", "content": "Name a colour."}
ROWS = {
    "text": {"text": "The sky is blue, and the grass is green."},
    "pairs": {"prompt": "The sky is", "chosen": " blue today.", "rejected": " green today."},
    "labelled": {"prompt": "The sky is", "completion": " blue today.", "label": True},
    "prompts": {"prompt": "The sky is"},
    "steps": {"prompt": "Add 1, 2 and 3.", "completions": ["1 + 2 = 3.", "3 + 3 = 7."], "labels": [True, False]},
    "questions": {"prompt": [QUESTION]},
    "dialogues": {"messages": [QUESTION, {"role": "assistant", "content": "Blue."}]},
    "queries": {"query": "Name a colour.", "response": "Blue."},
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


def measure(command, environment, folder, out):
    """The row's peak and optimizer steps, or else why it has none."""
    flags = [f"--with={requirement}" for requirement in environment["requirements"]]
    flags += [f"--as-of={environment['as_of']}", "--device=virtual", "--steps=2", "--no-explain", "--timeout=15m"]
    words = [PROGRAM, "measure", "--command", command, *flags, "--out", out]
    process = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if not (out / "result.json").exists():
        return f"refused: {process.stderr[-300:]}"
    [point] = bisect_vram.load(out).points
    if point.status == "ok" and point.used_device:
        return format_size(point.metrics["peak"]), point.work.steps
    return f"{point.status}: {point.reason or 'it never used the device'}"


def main():
    listed = parse_toml(Path(__file__).with_suffix(".toml").read_text())
    commands = listed["commands"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="examples at once (default: 2)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep each example's report and log here")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in commands]:
        parser.error(f"examples.toml does not list {', '.join(unknown)}")
    if absent := [name for name in listed["clones"] if not (args.clones / name).is_dir()]:
        parser.error(f"{args.clones} has no checkout of {', '.join(absent)}")
    names, measured = args.names or list(commands), []
    places = MODELS | {name: shlex.quote(str((args.clones / name).absolute())) for name in listed["clones"]}

    with tempfile.TemporaryDirectory() as inputs, tempfile.TemporaryDirectory() as scratch:
        places |= make_inputs(Path(inputs))
        reports = (args.out or Path(scratch)).absolute()

        def run(name):
            environment = listed["environments"]["sd-scripts" if name.startswith("sd-scripts") else "hugging-face"]
            out = reports / re.sub(r"[^\w.]+", "-", name)
            (out / "result.json").unlink(missing_ok=True)  # A refusal must not be read as an earlier run's result.
            return measure(fill(commands[name], places), environment, inputs, out)

        print("| Example | Outcome | Peak | Optimizer steps |\n|---|---|--:|--:|", flush=True)
        with ThreadPoolExecutor(args.jobs) as pool:
            for name, outcome in zip(names, pool.map(run, names), strict=True):
                if isinstance(outcome, str):
                    cells = [" ".join(outcome.split()).replace("|", "\\|"), "", ""]
                else:
                    cells = ["measured", *map(str, outcome)]
                    measured.append(name)
                print("|", " | ".join([name, *cells]), "|", flush=True)
    print(f"\n{len(measured)} of {len(names)} were measured.")


if __name__ == "__main__":
    main()
