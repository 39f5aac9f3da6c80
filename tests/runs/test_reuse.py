"""When a cached measurement may be reused, and what of the user's setting reaches a run."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.bench import COMMAND, wait_for
from support.devices import Recorded
from support.versions import wheel

from bisect_vram.runs.inputs import store
from bisect_vram.support.shipped import PACKAGE


def rewrite(path, old, new):
    """As a quick edit or a restored backup would: the size and the time stay the same."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_each_thing_that_a_run_depends_on_makes_it_run_again(bench, monkeypatch):
    project, far = bench.project, bench.folder / "far"
    files = ["helper.py", "pkg/deep/inner.py", "config.json", "data/a.txt", "../far/remote.py", "../far/table.txt"]
    for name in [*files, "unused.py"]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("111")
    bench.write(f"""
import importlib, pathlib, pickle, helper, pkg.deep.inner
sys.path.append({str(far)!r})
importlib.import_module("rem" + "ote")
open("config.json").read(), [open(path).read() for path in os.scandir("data")], open({str(far / "table.txt")!r}).read()
os.environ.get("MY_BATCH"), pickle.dumps(os.path.exists), 111
os.path.exists("resume.flag"), pathlib.Path("checkpoint").is_dir()
try:
    importlib.import_module("local_" + "settings")
except ImportError:
    pass
""")
    settings = {}
    changes = {name: lambda name=name: rewrite(project / name, "111", "222") for name in ["train.py", *files]}
    changes |= {
        "a new data file": (project / "data/b.txt").touch,
        "a file that it looks for": (project / "resume.flag").touch,
        "a folder that it looks for": (project / "checkpoint").mkdir,
        "a module that it tries to import": (project / "local_settings.py").touch,
        "a variable that it reads": lambda: monkeypatch.setenv("MY_BATCH", "2"),
        "a variable that torch reads": lambda: monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:64"),
        "arguments": lambda: settings.update(args=["a b"]),
        "how arguments are split": lambda: settings.update(args=["a", "b"]),
        "packages": lambda: settings.update(with_=["tiny==1.1"]),
        "the card": lambda: settings.update(device="virtual:t4"),
        "its capacity": lambda: settings.update(capacity=1 << 30),
        "the number of cards": lambda: settings.update(cards=2),
    }

    def runs():
        before = len(bench.tally)
        point = bench.measure(**settings)
        assert point.status == "ok", point.reason
        return len(bench.tally) - before

    assert [runs(), runs()] == [1, 0]
    rewrite(project / "unused.py", "111", "222")
    monkeypatch.setenv("UNRELATED", "1")
    os.utime(bench.script)
    assert runs() == 0
    observed = {name: (change(), runs(), runs())[1:] for name, change in changes.items()}
    assert observed == dict.fromkeys(changes, (1, 0))
    settings.update(fresh=True)
    assert runs() == 1


#: Each reads a variable or a path in its own way. The last of a row is whether an unrelated variable is noticed too.
READERS = {
    "a copy": ("os.environ.copy().get('SIZE'), os.path.expandvars('$OTHER')", False),
    "bytes": ("os.environb.get(b'SIZE')", False),
    "C": ("import ctypes; ctypes.CDLL(None).getenv(b'SIZE')", False),
    "a child": (
        "import subprocess, urllib.request; urllib.request.getproxies()\n"
        "subprocess.run([sys.executable, '-c', 'import os; os.getenv(\"SIZE\")'], env=os.environ.copy())",
        False,
    ),
    "all": ("{**os.environ}", True),
    "a shell": ("os.system('echo $SIZE')", True),
    "an isolated Python": ("import subprocess; subprocess.run([sys.executable, '-I', '-c', ''])", True),
}


@pytest.mark.parametrize(("code", "reads_all"), READERS.values(), ids=READERS)
def test_a_variable_is_an_input_however_it_is_read(bench, monkeypatch, code, reads_all):
    bench.write(code)
    tallies = []
    for name in ("FIRST", "UNRELATED", "SIZE"):
        monkeypatch.setenv(name, "1")
        assert bench.measure().status == "ok"
        tallies.append(len(bench.tally))
    assert tallies == ([1, 2, 3] if reads_all else [1, 1, 2])


def test_a_runs_own_writes_and_our_report_spoil_no_answer(bench):
    (bench.project / "rows.txt").write_text("1")
    bench.write("""
import subprocess
open(f"{os.getpid()}.log", "w").close()
os.listdir(), subprocess.run(["cat", "rows.txt"], env={})
""")
    for rows, runs in (("1", 1), ("1", 1), ("2", 2)):
        (bench.project / "rows.txt").write_text(rows)
        bench.measure(out=bench.project / "report")
        assert len(bench.tally) == runs


def test_the_value_layer_can_be_turned_off_and_that_is_another_measurement(bench, monkeypatch):
    bench.write("print('_bisect_vram.values' in sys.modules)")
    progress = Recorded()
    for setting in ("", "off", "off", "on"):
        monkeypatch.setenv("BISECT_VRAM_VALUES", setting)
        bench.measure(progress=progress)
    assert (progress.printed.split(), len(bench.tally)) == (["True", "False", "False", "True"], 2)


@pytest.mark.parametrize("cacheable", [True, False])
def test_a_field_says_whether_to_cache_whatever_the_notes_say(bench, cacheable):
    """The note that decides comes after more than a result shows."""
    bench.write(f"""
from _bisect_vram.output import note
for number in range(300):
    note("transient", str(number))
note("other", "The last.", cacheable={cacheable})
""")
    assert [bench.measure().cacheable for _ in range(2)] == [cacheable] * 2
    assert len(bench.tally) == (1 if cacheable else 2)


def test_another_probe_is_another_measurement(bench, monkeypatch):
    def use_copy(name, addition):
        shutil.copytree(PACKAGE, bench.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        with (bench.folder / name / "guest/probe/meter.py").open("a") as file:
            file.write(addition)
        monkeypatch.setattr(store, "PACKAGE", bench.folder / name)
        bench.measure()
        return len(bench.tally)

    assert [use_copy("one", ""), use_copy("moved", ""), use_copy("edited", "# changed\n")] == [1, 1, 2]


def test_editing_any_measuring_code_changes_the_key(bench, monkeypatch):
    """The code is found by asking a measured process what it loaded, so that a move cannot hide any from the key."""
    bench.write("print(*(getattr(module, '__file__', None) for module in list(sys.modules.values())), sep='\\n')")
    progress = Recorded()
    bench.measure(progress=progress)
    loaded = [Path(line) for line in progress.printed.splitlines() if line.startswith(str(PACKAGE))]
    assert len(loaded) > 10
    folders = {path.relative_to(PACKAGE).parts[0] for path in loaded} | {"runs", "devices"}
    copy = shutil.copytree(PACKAGE, bench.folder / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(store, "PACKAGE", copy)
    files = [path for folder in folders for path in (copy / folder).rglob("*.*")]
    seen = {store.measuring_code()}
    for path in files:
        path.write_bytes(path.read_bytes() + b"\n")
        store._code.cache_clear()
        seen.add(store.measuring_code())
    assert len(seen) == len(files) + 1

    shutil.rmtree(copy / "runs")
    store._code.cache_clear()
    with pytest.raises(FileNotFoundError, match="runs is part of a cache key"):
        store.measuring_code()


def test_a_rebuilt_wheel_with_the_same_name_is_another_package(bench):
    for mark in ("first", "again"):
        name, data = wheel("tiny", "5.0", {"tiny.py": f"__version__ = {mark!r}"})
        (bench.folder / name).write_bytes(data)
        bench.measure(with_=[str(bench.folder / name)])
    assert bench.tally == ["first", "again"]


def test_an_edit_during_the_run_is_not_taken_for_what_ran(bench):
    helper = bench.project / "helper.py"
    helper.write_text("SIZE = 1")
    bench.write("import helper\nraise_flag('read')\nwhile not flag('edited'):\n    time.sleep(0.01)")

    def edit():
        wait_for((bench.signals / "read").exists, "the script to read its helper")
        helper.write_text("SIZE = 2")
        (bench.signals / "edited").touch()

    threading.Thread(target=edit).start()
    for _ in range(3):
        bench.measure()
    assert len(bench.tally) == 2


def test_a_failure_is_forgotten_when_the_missing_file_appears(bench):
    bench.write("open('set' + 'tings.txt')")
    assert bench.measure().status == "failed"
    (bench.project / "settings.txt").touch()
    assert bench.measure().status == "ok"


@pytest.mark.parametrize("variable", ["PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"])
def test_the_users_environment_does_not_leak_in(bench, monkeypatch, variable):
    theirs, seen = bench.folder / "theirs", bench.signals / "seen.json"
    for folder in (theirs, theirs / "lib/python{}.{}/site-packages".format(*sys.version_info)):
        folder.mkdir(parents=True)
        (folder / "tiny.py").write_text("__version__ = 'theirs'")
        (folder / "sitecustomize.py").write_text("raise SystemExit('leaked')")
    monkeypatch.setenv(variable, str(theirs))
    if not variable.startswith("PYTHON"):
        monkeypatch.setenv("PATH", f"{theirs}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    monkeypatch.setenv("MPLBACKEND", f"module://{theirs}")
    bench.write(f"""
import importlib.util, json
paths = [os.environ["PATH"], os.environ["MPLBACKEND"]]
seen = [sys.path, paths, sys.flags.optimize, bool(importlib.util.find_spec("pytest"))]
with open({str(seen)!r}, "w") as file:
    json.dump(seen, file)
""")
    assert (bench.measure().status, bench.tally) == ("ok", ["1.0"])
    assert str(theirs) not in seen.read_text()
    assert json.loads(seen.read_text())[2:] == [0, False]


def test_a_cached_command_loads_no_slow_library(bench):
    words = ["measure", str(bench.script), "--with=tiny==1.0", "--device=virtual", f"--python={bench.options().python}"]

    def imported():
        done = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:], *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    slow = {"bs4", "elftools", "filelock", "jinja2", "matplotlib", "psutil", "requests", "bisect_vram.envfiles.prose"}
    assert {"psutil", "requests"} <= imported() & slow
    assert not imported() & slow


@pytest.mark.parametrize(("error", "runs"), [("ConnectionError", 2), ("FileExistsError(17, 'exists')", 1)])
def test_a_run_that_went_on_without_the_network_is_not_reused(bench, error, runs):
    bench.write(f"try:\n    raise {error}\nexcept OSError:\n    pass")
    assert [bench.measure().status for _ in range(2)] == ["ok", "ok"]
    assert len(bench.tally) == runs


def test_a_project_inside_the_cache_folder_is_still_the_users(bench):
    bench.use_cache(bench.folder)
    bench.write("open('size.txt').read(), open('model.pt', 'w')")
    for size in ("1", "2"):
        (bench.project / "size.txt").write_text(size)
        assert bench.measure().discarded == [str(bench.project / "model.pt")]
    assert len(bench.tally) == 2


def test_a_folder_that_is_no_longer_shared_is_an_input_again(bench, monkeypatch):
    data = bench.folder / "data"
    bench.write(f"os.listdir({str(data)!r})")
    with monkeypatch.context() as patch:
        patch.setenv("BISECT_VRAM_SHARED", f"{bench.signals}:{data}")
        bench.measure()
        (data / "more").touch()
        bench.measure()
    assert len(bench.tally) == 1
    bench.measure()
    assert len(bench.tally) == 2
