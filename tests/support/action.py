"""The action's own steps, run as GitHub would run them."""

import collections
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def interpolate(text, value):
    return re.sub(r"\$\{\{ (.*?) }}", lambda match: value(match[1]), text)


class RunTable:
    """This checkout is the installed tool, unless a ``program`` stands in for its command line.

    ``values`` are the contexts, and ``cache`` holds what actions/cache has saved, oldest first.
    """

    def __init__(self, folder, program=None, **inputs):
        self.folder, self.out, self.variables, self.log = folder, folder / "bisect-vram/report", {}, ""
        self.values, self.cache = collections.defaultdict(str), {}
        self.values |= {
            f"inputs.{name}": inputs.get(name, about["default"]) for name, about in ACTION["inputs"].items()
        }
        python = f'exec "{sys.executable}"'
        (folder / "bisect-vram/bin").mkdir(parents=True)
        for name, text in ("python", f'{python} "$@"'), ("bisect-vram", program or f'{python} -I -m bisect_vram "$@"'):
            (folder / "bisect-vram/bin" / name).write_text(f"#!/bin/sh\n{text}\n")
            (folder / "bisect-vram/bin" / name).chmod(0o755)

    def value(self, expression):
        """GitHub's comparisons, ``&&`` and ``||`` are Python's, for the text that the action gives them."""
        code = re.sub(r"\b(inputs|steps|github)\.[\w.-]+", lambda name: repr(self.values[name[0]]), expression)
        found = eval(code.replace("&&", "and").replace("||", "or"))
        return str(found).lower() if isinstance(found, bool) else found

    def step(self, name):
        """Its exit code, or None if it is skipped."""
        step = next(step for step in ACTION["runs"]["steps"] if name in (step.get("id"), step.get("name")))
        if "if" in step and self.value(step["if"]) != "true":
            return None
        if step.get("uses", "").startswith("actions/cache/"):
            return self._use_cache(step)
        assert "${{" not in step["run"]
        output = self.folder / f"{name}.output"
        output.write_text("")
        env = {key: interpolate(text, self.value) for key, text in step["env"].items()}
        given = {"RUNNER_TEMP": str(self.folder), "GITHUB_OUTPUT": str(output), "GITHUB_REPOSITORY": "o/r"}
        given |= {"GITHUB_STEP_SUMMARY": str(self.folder / "summary")}
        given |= {"GITHUB_RUN_ID": self.values["github.run_id"] or "1"}
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            shell, cwd=self.folder, env=os.environ | given | self.variables | env, stdout=subprocess.PIPE, text=True
        )
        print(done.stdout)
        self.log += done.stdout
        for key, _, value in (line.partition("=") for line in output.read_text().splitlines()):
            self.values[f"steps.{name}.outputs.{key}"] = value
        return done.returncode

    def _use_cache(self, step):
        given = {name: interpolate(text, self.value) for name, text in step["with"].items()}
        path, key = self.folder / given["path"], given["key"]
        if "/save@" in step["uses"]:
            self.cache.setdefault(key, shutil.copytree(path, tempfile.mkdtemp(dir=self.folder), dirs_exist_ok=True))
            return 0
        newest_first = (each for each in reversed(self.cache) if each.startswith(given["restore-keys"]))
        if found := key if key in self.cache else next(newest_first, None):
            shutil.copytree(self.cache[found], path, dirs_exist_ok=True)
        self.values[f"steps.{step.get('id')}.outputs.cache-hit"] = str(found == key).lower()
        return 0
