"""Versions of a package share the imports that would be the same for them all, and no others."""

import json

import pytest
from msgspec.structs import replace
from support.forks import with_torch

from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.repros import load_repro
from bisect_vram.experiment.trial import Trial

SCRIPT = """
import json, os, sys
import torch
import first, second
import tiny
print(json.dumps([first.PID, second.PID, os.getpid(), second.SEEN, tiny.__version__]))
"""
PID = "import os\nPID = os.getpid()\n"
#: Like the real one, it takes versions from the names of folders.
PKG_RESOURCES = """
import glob, sys
[TINY] = [path[-13:-10] for folder in sys.path for path in glob.glob(folder + "/tiny-*.dist-info")]
"""
HUB = "class HfApi:\n    def model_info(self, repo_id): ...\nmodel_info = HfApi().model_info"


def measure(bench, second, versions=("1.0", "1.1"), torch="", script=SCRIPT, **of_repro):
    """What the script prints with each version."""
    files = {"first.py": PID, "second.py": PID + second, "pkg_resources.py": PKG_RESOURCES}
    options = with_torch(bench, torch, files | {"huggingface_hub/__init__.py": "", "huggingface_hub/hf_api.py": HUB})
    bench.script.write_text(script)
    with Experiment(options) as experiment:
        workload = replace(load_repro(str(bench.script), options), **{"requirements": [], **of_repro})
        candidates = [experiment.candidate("tiny", version) for version in versions]
        trials = [Trial(workload, experiment.resolve(workload, [each]), each.label, each) for each in candidates]
        points = experiment.measure(trials)
    assert [(point.reason, point.forked) for point in points] == [(None, True)] * len(versions)
    return [json.loads(experiment.logs[point.log].read_text()) for point in points]


def test_libraries_before_the_package_under_test_are_imported_once(bench):
    old, new = measure(bench, "import importlib.metadata\nSEEN = bool(importlib.metadata.entry_points())")
    assert old[:2] == new[:2] and (old[4], new[4]) == ("1.0", "1.1")


@pytest.mark.parametrize(
    "second",
    [
        "from tiny import __version__ as SEEN",
        "import importlib.metadata\nSEEN = importlib.metadata.version('tiny')",
        "from pkg_resources import TINY as SEEN",
    ],
)
def test_a_library_that_looks_at_the_package_under_test_sees_each_version(bench, second):
    old, new = measure(bench, second)
    assert (old[3], new[3]) == ("1.0", "1.1")
    assert old[0] == new[0]


def test_a_library_that_lists_plug_ins_sees_one_that_only_some_versions_have(bench):
    plug_in = {"tiny-2.0.dist-info/entry_points.txt": "[second]\nnew = tiny\n"}
    bench.index.add("tiny", "2.0", {"tiny.py": "__version__ = '2.0'"} | plug_in)
    lists = "from importlib.metadata import entry_points\nSEEN = [each.name for each in entry_points(group='second')]"
    assert [seen for *_, seen, _ in measure(bench, lists, ["1.0", "2.0"])] == [[], ["new"]]


@pytest.mark.parametrize(
    "starts",
    [
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()",
        "from socket import *\nown = create_server(('127.0.0.1', 0))\ncreate_connection(own.getsockname()).close()",
    ],
)
def test_a_library_that_starts_a_thread_or_a_connection_is_imported_by_the_run(bench, starts):
    [(first, second, run, *_)] = measure(bench, f"{starts}\nSEEN = 0", ["1.0"])
    assert first != second == run


def test_a_strangers_script_never_gets_a_library_that_saw_the_users_home(bench):
    [(*_, home, _)] = measure(bench, "SEEN = os.path.expanduser('~')", ["1.0"], untrusted=True)
    assert home.startswith(str(bench.cache))


def test_a_library_finds_the_stand_in_for_a_package(bench):
    seeks = "import importlib.util\nSEEN = bool(importlib.util.find_spec('flash_attn'))"
    [(*_, found, _)] = measure(bench, seeks, ["1.0"], requirements=["flash-attn"])
    assert found


def test_a_remedys_edit_of_an_installed_file_is_run(bench):
    [(*_, seen, _)] = measure(bench, "SEEN = 'installed'", ["1.0"], edits={"second.py": PID + "SEEN = 'edited'"})
    assert seen == "edited"


def test_a_method_that_a_library_copied_from_the_hub_is_wrapped_too(bench):
    script = "import torch, second, huggingface_hub.hf_api as api\nprint(int(second.model_info is api.model_info))"
    assert measure(bench, "from huggingface_hub.hf_api import model_info", ["1.0"], script=script) == [1]


def test_pkg_resources_tells_of_the_runs_environment_though_torch_imported_it(bench):
    script = "import torch, pkg_resources\nprint(pkg_resources.TINY)"
    assert measure(bench, "", torch="import pkg_resources", script=script) == [1.0, 1.1]


def test_sysconfig_is_whole_in_the_servers_environment_and_in_another(bench):
    """From Python 3.12 it does not fill in again what was cleared, so the test looks at its table first."""
    script = "import sys, sysconfig, torch\nkept = sysconfig._CONFIG_VARS is torch.TABLE\n"
    script += "print([int(kept), int(sysconfig.get_config_var('base') == sys.prefix)])"
    reads = "import sysconfig\nTABLE = sysconfig.get_config_vars()"
    assert measure(bench, "", torch=reads, script=script) == [[1, 1], [0, 1]]


def test_a_torch_that_reads_a_packages_version_is_not_shared_between_versions(bench):
    reads = "import importlib.metadata\nSEEN = importlib.metadata.version('tiny')"
    assert measure(bench, "", torch=reads, script="import torch\nprint(torch.SEEN)") == [1.0, 1.1]
