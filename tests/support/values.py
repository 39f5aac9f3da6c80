"""Runs the scripts in tests/guest/values on the virtual GPU, with the benchmarks' own driver."""

import ast
import importlib.util
import json
from pathlib import Path

SCRIPTS = Path(__file__).parents[1] / "guest" / "values"

_spec = importlib.util.spec_from_file_location("driver", Path(__file__).parents[2] / "benchmarks/sweeps/driver.py")
driver = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(driver)


def checks_in(script):
    """The names of a script's checks. It cannot be imported here, since it needs torch."""
    tree = ast.parse((SCRIPTS / script).read_text())
    return [node.name for node in tree.body if isinstance(node, ast.FunctionDef) and node.name.startswith("check_")]


def run_checks(environment, script, cards=1, stand_ins=()):
    """Run all of a script's checks in one process. Gives each one's traceback, or None."""
    process, _ = driver.run_python(
        environment, [str(SCRIPTS / "checking.py"), str(SCRIPTS / script)], cards=cards, stand_ins=stand_ins
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])
