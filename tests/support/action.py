"""The action's own shell steps, run as GitHub would run them."""

import collections
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


class Runner:
    """This checkout is the installed tool, unless a ``program`` stands in for it. ``values`` are the contexts."""

    def __init__(self, folder, program=None, **inputs):
        self.folder, self.out, self.variables, self.log = folder, folder / "report", {}, ""
        self.values = collections.defaultdict(str, {"steps.install.outputs.out": str(self.out)})
        self.values |= {
            f"inputs.{name}": inputs.get(name, about["default"]) for name, about in ACTION["inputs"].items()
        }
        tool = folder / "bisect-vram/run"
        tool.parent.mkdir(parents=True)
        start = f'exec "{sys.executable}" -c "import sys; del sys.path[0]; import bisect_vram.__main__" "$@"'
        tool.write_text(f"#!/bin/sh\n{program or start}\n")
        tool.chmod(0o755)

    def value(self, expression):
        """GitHub's comparisons, ``&&`` and ``||`` are Python's, for the text that the action gives them."""
        code = re.sub(r"\b(inputs|steps|github)\.[\w.-]+", lambda name: repr(self.values[name[0]]), expression)
        found = eval(code.replace("&&", "and").replace("||", "or"))
        return str(found).lower() if isinstance(found, bool) else found

    def step(self, name):
        """Its exit code, or None if it is skipped."""
        step = next(step for step in ACTION["runs"]["steps"] if step.get("id") == name)
        assert "${{" not in step["run"]
        if "if" in step and self.value(step["if"]) != "true":
            return None
        output = self.folder / f"{name}.output"
        output.write_text("")
        env = {key: re.sub(r"\$\{\{ (.*?) }}", lambda m: self.value(m[1]), text) for key, text in step["env"].items()}
        env |= {"RUNNER_TEMP": str(self.folder), "GITHUB_OUTPUT": str(output), "GITHUB_REPOSITORY": "o/r"}
        env |= {"GITHUB_STEP_SUMMARY": str(self.folder / "summary")}
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            shell, cwd=self.folder, env=os.environ | self.variables | env, stdout=subprocess.PIPE, text=True
        )
        print(done.stdout)
        self.log += done.stdout
        for key, _, value in (line.partition("=") for line in output.read_text().splitlines()):
            self.values[f"steps.{name}.outputs.{key}"] = value
        return done.returncode
