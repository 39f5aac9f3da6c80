"""How long `blame`, `compare`, `fit` and `run --prove` take, by command and from Python, on a small and a large model.

python benchmarks/commands.py [blame] [compare] [fit] [prove]

Environments are built beforehand, and every measurement is made anew. Run it on an idle machine.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import LEAK, PEFT_DATE, TORCH, checkout_of_peft, timed

from bisect_vram.support import uv

LAYERS = {"small": 2, "large": 28}
SCRIPT = """
import sys, torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Qwen2Config

config = Qwen2Config(hidden_size=3584, num_attention_heads=28, num_key_value_heads=4, num_hidden_layers=%d)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, torch_dtype=torch.bfloat16)
model = get_peft_model(model, LoraConfig(target_modules="all-linear"))
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(1000, (int(sys.argv[1]) if sys.argv[1:] else 1, 1024), device="cuda")
for _ in range(3):
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
"""
FILES = {
    "good.txt": "peft==0.11.1\ntransformers==4.41.2\naccelerate==0.31.0\n",
    "bad.txt": "peft==0.12.0\ntransformers==4.42.4\naccelerate==0.33.0\n",
}
#: The words of each command, the same as a call, and what both must have found.
COMMANDS = {
    "blame": (
        "blame good.txt bad.txt --repro train.py",
        "blame('good.txt', 'bad.txt', 'train.py', options=options())",
        "result.blame.outcome == 'changed'",
    ),
    "compare": (
        "compare --repro train.py --repo peft",
        "compare(repro='train.py', repo='peft', options=options())",
        "result.changes[0].cause.found",
    ),
    "fit": (
        "fit train.py --vary n=1..256 -r bad.txt -- {n}",
        "fit('train.py', vary='n=1..256', args=['{n}'], options=options(requirement_files=[Path('bad.txt')]))",
        "result.fits[0].outcome != 'no-answer'",
    ),
    "prove": (
        "run --package peft 0.11.1..0.12.0 --repro train.py --prove",
        "run('peft', '0.11.1..0.12.0', 'train.py', options=options(prove=True))",
        "result.changes[0].cause.proof",
    ),
}
PROGRAM = f"""
from functools import partial
from pathlib import Path
from bisect_vram import *
options = partial(Options, device="virtual", with_=["{TORCH}"], out=Path("out"))
"""


def leaking_checkout(folder: Path) -> None:
    top = checkout_of_peft(folder)
    git = ["git", "-C", str(top), "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", "Base"], env=os.environ | {"GIT_COMMITTER_DATE": PEFT_DATE}, check=True)
    file = top / "src/peft/mapping.py"
    file.write_text(file.read_text().replace(*LEAK, 1))


def seconds_of(words: list[str], check: str, folder: Path) -> float:
    for made in ("cache/v1/measurements", "cache/v1/charts", "out"):
        shutil.rmtree(folder / made, ignore_errors=True)
    variables = os.environ | {"BISECT_VRAM_CACHE": str(folder / "cache")}
    seconds, done = timed(
        lambda: subprocess.run([sys.executable, *words], cwd=folder, env=variables, capture_output=True)
    )
    checking = f"import bisect_vram; result = bisect_vram.load('out'); assert {check}"
    if subprocess.run([sys.executable, "-c", checking], cwd=folder).returncode:
        sys.exit(done.stderr.decode())
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory(dir=uv.wheel_cache().parent, prefix="bisect-vram-speed-") as name:
        folder = Path(name)
        leaking_checkout(folder)
        for file, text in FILES.items():
            (folder / file).write_text(text)
        for command in sys.argv[1:] or COMMANDS:
            line, call, check = COMMANDS[command]
            first, *rest = line.split()
            words = ["-m", "bisect_vram", first, "--device=virtual", f"--with={TORCH}", "--out=out", *rest]
            for size, layers in LAYERS.items():
                (folder / "train.py").write_text(SCRIPT % layers)
                if size == "small":
                    seconds_of(words, check, folder)  # This builds the environments.
                by_command, from_python = (seconds_of(way, check, folder) for way in (words, ["-c", PROGRAM + call]))
                print(
                    f"{command:8} {size:6} {by_command:5.1f} s by command, {from_python:5.1f} s from Python", flush=True
                )


if __name__ == "__main__":
    main()
