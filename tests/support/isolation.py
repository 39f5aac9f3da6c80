"""Measuring under each way of discarding writes, as root or as an ordinary user."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import uv

from bisect_vram.runs.isolation import mechanisms
from bisect_vram.support.shipped import PACKAGE
from support import other_user
from support.caches import use_compiled_secret_rules

KERNEL = ["overlay", "landlock"]
EVERY = [*KERNEL, "redirect"]
#: Root has the overlays of another kind of namespace. The other mechanisms are the same for all users.
USERS = [("overlay", "same"), *((name, "other") for name in EVERY)]


@pytest.fixture
def use(bench, monkeypatch):
    """Chooses how runs are guarded, and gives a function that measures ``train.py`` from the command line.

    ``within`` is a command that starts it, such as a sandbox.
    """

    def choose(mechanism, user="same", compiler=True, reachable=(), within=()):
        if mechanism in KERNEL and (reason := mechanisms.obstacle(mechanism)):
            pytest.skip(f"no {mechanism} here: {reason}")
        monkeypatch.setenv(mechanisms.VARIABLE, mechanism)
        (bench.folder / "home").mkdir(exist_ok=True)
        monkeypatch.setenv("HOME", str(bench.folder / "home"))
        use_compiled_secret_rules(monkeypatch, bench.folder / "secret-rules")
        for name in ("HF_HOME", "XDG_CACHE_HOME"):
            monkeypatch.delenv(name, raising=False)
        if not compiler:
            shutil.rmtree(bench.cache / "v1/virtual" / bench.watcher.name)
            monkeypatch.setenv("CC", "false")
        prefix = []
        if user == "other" and os.geteuid() == 0:
            if mechanisms.obstacle("overlay"):
                pytest.skip("root can make no mount namespace here")
            folders = [bench.folder, PACKAGE.parent, sys.prefix, sys.base_prefix, *reachable]
            folders += [Path(msgspec.__file__).parents[1], Path(uv.find_uv_bin()).parent]
            prefix = [sys.executable, other_user.__file__, *folders, "--"]

        def measure(*words, args=()):
            if prefix:
                owned = [bench.folder, os.environ["BISECT_VRAM_CACHE"]]
                subprocess.run(["chown", "-hR", "--from=0", f"{other_user.USER}:{other_user.USER}", *owned], check=True)
            flags = [] if "--env" in words else [f"--python={sys.executable}"]
            flags += ["--device=virtual", "--no-explain", "--json", f"--out={bench.folder / 'report'}"]
            command = [
                *within,
                *prefix,
                sys.executable,
                "-m",
                "bisect_vram",
                "measure",
                "train.py",
                *flags,
                *words,
                "--",
                *args,
            ]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.stdout, done.stderr
            [point] = json.loads(done.stdout)["points"]
            log = (bench.folder / "report" / point["log"]).read_text()
            return point | {"printed": log.splitlines(), "said": done.stderr}

        return measure

    return choose
