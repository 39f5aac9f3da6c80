"""Remakes the table of tensors from which the SDXL and SD3 fixtures are written, after a change to their configs.

python tools/fixture_tensors.py PYTHON     where PYTHON has torch, transformers and diffusers

Stand-ins ask the run's own libraries for this. Fixtures keep the answer, so that a repro starts without that wait.
"""

import json
import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

from bisect_vram.guest import protocol
from bisect_vram.workloads.fixtures import diffusion
from bisect_vram.workloads.fixtures.files import write_json

with tempfile.TemporaryDirectory() as folder:
    for name, config in diffusion.MODELS.items():
        write_json(Path(folder, name, "config.json"), config)
    answer = Path(folder, "answer.json")
    subprocess.run([sys.argv[1], Path(protocol.FOLDER, "hub", "describe.py"), "build", folder, answer], check=True)
    built = json.loads(answer.read_text())
if "error" in built:
    sys.exit(built["error"])
table = {name: built["found"][name]["shapes"] for name in diffusion.MODELS}
diffusion.TENSORS.write_bytes(lzma.compress(json.dumps(table).encode()))
