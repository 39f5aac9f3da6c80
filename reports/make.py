"""Make the example reports again.

python reports/make.py                           # all but the nightly, which takes much longer
python reports/make.py kbit-lora nightly         # those
python reports/make.py --repo sd-scripts=PATH    # read a local clone instead of the public repository
"""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KEPT = ("report.html", "report.md", "result.json")
EXAMPLES = {
    "kbit-lora": "run --package transformers 4.46.1..4.46.3 --device virtual:a100",
    "kbit-lora-history": "run --package transformers 4.45.2..4.46.3 --device virtual:a100",
    "kbit-prepare": "run --package peft 0.19.1..0.20.0 --repro kbit-prepare --with transformers==4.46.3 --commits "
    "--device virtual:a100",
    "sd3-te-deletion": "run --package diffusers 6946facf69..8e1b7a084a --repro sd3-te-deletion --device virtual:a100",
    "sdxl-lora": "measure sdxl-lora --device virtual:h100",
    "sdxl-finetune": "run --package sd-scripts 72bbaac96d..db84530074 --repro sdxl-finetune --device virtual:a100",
    "sdxl-finetune-flag": "blame --repro sdxl-finetune:reported --with sd-scripts@v0.8.4 "
    "--good-args='--learning_rate=1e-5 --learning_rate_te2=0' --bad-args='--learning_rate=4e-6 --noise_offset=0.05' "
    "--device virtual:t4 --capacity 14.75GiB --no-explain",
    "nightly": "matrix nightly",
}


def bisect_vram(*words: str) -> None:
    status = subprocess.run([sys.executable, "-m", "bisect_vram", *words]).returncode
    if status not in (0, 1):  # 1: a matrix found a regression.
        sys.exit(f"bisect-vram {shlex.join(words)} gave no answer: exit {status}")


def keep(result: Path, name: str) -> None:
    """The pages are made again from ``result.json`` alone, so that they link to no log."""
    folder = Path(__file__).with_name(name)
    with tempfile.TemporaryDirectory() as alone:
        shutil.copy(result / "result.json", alone)
        bisect_vram("report", alone)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for file in KEPT:
            shutil.copy(Path(alone, file), folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(EXAMPLES))
    parser.add_argument("--repo", action="append", default=[], metavar="PACKAGE=PATH")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in EXAMPLES]:
        parser.error(f"there is no example named {unknown[0]}")
    for name in args.names or [name for name in EXAMPLES if name != "nightly"]:
        whole = Path("bisect-vram-report", name)
        repos = [word for repo in args.repo for word in ("--repo", repo)]
        bisect_vram(*shlex.split(EXAMPLES[name]), *repos, "--redact-source", "--out", str(whole))
        keep(whole, name)


if __name__ == "__main__":
    main()
