"""Starting Python on the virtual GPU, without the probe or the value layer."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bisect_vram import devices
from bisect_vram.support.progress import Progress
from support.caches import sharing_bytecode

SCRIPTS = Path(__file__).parents[1] / "devices" / "scripts"


class Recorded(Progress):
    def __init__(self):
        self.said, self.warned, self.tasks = [], [], []
        self.printed = ""

    def output(self, text, error=False):
        self.printed += "" if error else text

    def say(self, message):
        self.said.append(message)

    def warn(self, message):
        self.warned.append(message)

    def task(self, title):
        self.tasks.append(title)
        return super().task(title)


class Machine:
    def __init__(self, lease, python, variables):
        self.lease, self.python = lease, python
        self.variables = {**os.environ, **lease.variables, **variables}

    def run(self, *words, **variables):
        """The JSON on the last line that Python printed."""
        done = subprocess.run([self.python, *words], env=self.variables | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    def notes(self, kind):
        return " ".join(note.message for note in self.lease.notes() if note.kind == kind)


@contextmanager
def virtual(card="a100", capacity=None, cards=1, environment=None):
    packages = list(environment.glob("lib/python*/site-packages")) if environment else []
    device = devices.choose(f"virtual:{card}", capacity, Progress())
    with device.lease(packages, cards, Progress()) as lease, tempfile.TemporaryDirectory() as folder:
        if environment:
            yield Machine(lease, environment / "bin/python", sharing_bytecode(folder))
        else:
            yield Machine(lease, sys.executable, {})
