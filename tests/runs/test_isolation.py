"""A run sees the user's files and leaves them as they were, under each mechanism and as an ordinary user."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.bench import PATIENCE
from support.caches import SHARED, sharing_bytecode
from support.devices import Recorded
from support.hub import LocalHub, safetensors
from support.isolation import EVERY, KERNEL, USERS

import bisect_vram
from bisect_vram.runs.isolation import mechanisms
from bisect_vram.support import cache
from bisect_vram.support.errors import Error, InputError

SCRIPTS = Path(__file__).parent / "scripts"
#: Overwrites its argument with no help from the C library that a preloaded one could stand in for.
STATIC = '#include <stdio.h>\nint main(int n, char **w) { return fopen(w[1], "w") ? 0 : (perror(w[1]), 1); }'

#: Saves as safetensors 0.8 does.
RAW_RENAME = """
#include <fcntl.h>
#include <unistd.h>
long save(void) {
    write(open("partial", O_WRONLY | O_CREAT | O_EXCL, 0600), "new", 3);
#ifdef __x86_64__
    long result = 264; /* renameat */
    register const char *target __asm__("r10") = "model";
    __asm__ volatile("syscall" : "+a"(result) : "D"(AT_FDCWD), "S"("partial"), "d"(AT_FDCWD), "r"(target)
                     : "rcx", "r11");
#else
    register long result __asm__("x0") = AT_FDCWD, folder __asm__("x2") = AT_FDCWD, call __asm__("x8") = 38;
    register const char *source __asm__("x1") = "partial", *target __asm__("x3") = "model";
    __asm__ volatile("svc 0" : "+r"(result) : "r"(source), "r"(folder), "r"(target), "r"(call));
#endif
    return result;
}
"""


def snapshot(*folders):
    def state(path):
        status = path.lstat()
        return status.st_mode, status.st_mtime_ns, path.is_file() and path.read_bytes()

    return {path: state(path) for folder in folders for path in (folder, *folder.rglob("*"))}


def build_static():
    if subprocess.run(["cc", "-static", "-xc", "-", "-o", "static"], input=STATIC.encode()).returncode:
        pytest.skip("there is no static C library")


def fill(folder, names, text="the user's"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(("mechanism", "user"), USERS)
def test_random_changes_behave_as_on_a_plain_disk_and_leave_no_trace(bench, use, mechanism, user):
    measure, seeds = use(mechanism, user), 8
    theirs, plain = bench.folder / "theirs", bench.folder / "plain"
    for top in (theirs, plain):
        for seed in range(seeds):
            fill(top / str(seed), ["a/a", "a/b/a", "a/b/b", "a/c/d", "b/a/a", "b/b", "c/c/a", "c/d"], "0123456789")
            (top / str(seed) / "d").symlink_to("a/b")
    shutil.copy(SCRIPTS / "churn.py", bench.script)
    before, words = snapshot(theirs), [str(seeds)]
    point = measure("--env", sys.executable, args=[theirs, *words])
    assert snapshot(theirs) == before
    unguarded, variables = [sys.executable, bench.script, plain, *words], os.environ | {"TMPDIR": str(bench.folder)}
    expected = subprocess.run(unguarded, env=variables, capture_output=True, text=True, check=True)
    assert point["printed"] == expected.stdout.splitlines()
    assert sum(line.endswith("None") for line in point["printed"]) > 100
    assert not list(bench.cache.glob("v1/scratch/*"))


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", EVERY)
def test_checkpoints_and_the_datasets_cache_are_left_alone(hf_env, bench, use, monkeypatch, mechanism):
    kept = Path(SHARED, "other-user")  # It keeps the bytecode and the virtual GPU from one test to the next.
    if not kept.exists() and Path(SHARED, "v1/bytecode").exists():
        shutil.copytree(Path(SHARED, "v1/bytecode"), kept / "v1/bytecode", dirs_exist_ok=True)
    kept.mkdir(exist_ok=True)
    measure = use(mechanism, "other", reachable=[hf_env, kept, (hf_env / "bin/python").resolve().parents[1]])
    monkeypatch.setenv("BISECT_VRAM_CACHE", str(kept))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    home, far = bench.folder / "home", bench.folder / "far"
    names = ["relative.pt", "resolved.pt", "beside.pt", "jit.pt", "copied.pt", "replaced.pt", "model.safetensors"]
    targets = [
        *(bench.project / "out" / name for name in (*names, "table.parquet")),
        home / "home.pt",
        far / "argument.pt",
    ]
    fill(bench.folder, targets)
    (bench.project / "texts.jsonl").write_text('{"text": "one"}\n')
    shutil.copy(SCRIPTS / "saves_and_maps.py", bench.script)
    point = measure("--env", hf_env, args=[far])
    assert point["status"] == "ok", point["printed"]
    assert [path.read_text() for path in targets] == ["the user's"] * 10
    assert not [path for path in (home / ".cache/huggingface").rglob("*") if path.is_file()]
    assert {path.name for path in targets} == {Path(path).name for path in point["discarded"][:10]}
    if mechanism == "overlay":
        variables = os.environ | sharing_bytecode(bench.folder)
        plain = subprocess.run([hf_env / "bin/python", bench.script], env=variables, capture_output=True, text=True)
        assert plain.stdout.split() == ["cached", "0", "embedding", "1025.0"], plain.stderr


@pytest.mark.parametrize(("mechanism", "user"), USERS)
def test_every_file_is_seen_and_every_input_is_noticed(bench, use, monkeypatch, mechanism, user):
    far = bench.folder / "far"
    fill(far, [f"corpus/{number}.txt" for number in range(5000)] + ["native.bin", "sized.bin"], "100")
    fill(bench.project, ["evalset/report.md", *(f"evalset/{number}.txt" for number in range(10))])
    (bench.project / "config.json").write_text(json.dumps(str(far / "corpus")))
    bench.index.add("tiny", "2.0", {"tiny.py": "import os\n__version__ = os.environ['BY_LIBRARY']"})
    bench.write("""
import ctypes, glob, json
libc = ctypes.CDLL(None)
libc.getenv.restype, text = ctypes.c_char_p, ctypes.create_string_buffer(9)
libc.read(libc.open(sys.argv[1].encode() + b"/native.bin", 0), text, 8)
print(len(glob.glob(json.load(open("config.json")) + "/*.txt")), len(glob.glob("evalset/*.txt")), os.getcwd(), __file__)
print(os.environ.copy()["A"], os.path.expandvars("$B"), libc.getenv(b"C"), tiny.__version__, text.value)
print(os.path.getsize(sys.argv[1] + "/sized.bin"))
""")
    for name in ("A", "B", "C", "BY_LIBRARY"):
        monkeypatch.setenv(name, "100")
    measure = use(mechanism, user)
    first = measure("--with=tiny==2.0", args=[far])
    assert first["printed"][1:] == ["100 100 b'100' 100 b'100'", "3"]
    assert first["printed"][0].startswith("5000 10 ") and first["printed"][0].endswith("/project/train.py")
    assert (measure("--with=tiny==2.0", args=[far])["printed"], len(bench.tally)) == (first["printed"], 1)
    [saved] = bench.cache.glob("v1/measurements/*/inputs.json")
    inputs = json.loads(saved.read_bytes().partition(b"\n")[2])
    assert {"A", "B", "C", "BY_LIBRARY"} <= inputs["variables"].keys()
    assert {f"r{far}/native.bin", f"s{far}/sized.bin", f"l{far}/corpus"} <= inputs["paths"].keys()
    (far / "native.bin").write_text("200")
    assert measure("--with=tiny==2.0", args=[far])["printed"][1].endswith("b'200'")


@pytest.mark.parametrize("mechanism", KERNEL)
def test_the_kernel_stops_a_program_that_loads_no_library(bench, use, mechanism):
    use(mechanism)
    build_static()
    fill(bench.project, ["model.pt"])
    bench.write("import subprocess\nsubprocess.run(['./static', 'model.pt'], check=True)")
    point = bench.measure()
    assert (bench.project / "model.pt").read_text() == "the user's"
    if mechanism == "overlay":
        assert point.discarded == [str(bench.project / "model.pt")]
    else:
        assert point.status == "failed" and "--writable" in point.reason
    assert (bench.measure().status, len(bench.tally)) == (point.status, 2)  # What it read is not known.


def in_gvisor(bench):
    words = ["runsc", "--network=none", "--ignore-cgroups", f"--root={bench.folder / 'gvisor'}"]
    words += ["do", "--force-overlay=false", f"--cwd={bench.project}"]
    if not shutil.which("runsc") or subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("gVisor's runsc is not installed, or cannot start here")
    return words


@pytest.mark.parametrize("mechanism", [*EVERY, "gVisor"])
def test_a_library_may_append_and_rename_its_temporary_file_with_a_raw_call(bench, use, mechanism):
    measure = use("redirect", within=in_gvisor(bench)) if mechanism == "gVisor" else use(mechanism)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "saver.so"], input=RAW_RENAME.encode(), check=True)
    fill(bench.project, ["model"])
    bench.script.write_text("""
import ctypes, os
open("model", "a").write(" own")
assert open("model").read() == "the user's own"
assert ctypes.CDLL("./saver.so").save() == 0
assert (open("model").read(), os.path.exists("partial")) == ("new", False)
""")
    point = measure("--env", sys.executable, f"--timeout={PATIENCE}")
    assert (point["status"], Path("model").read_text()) == ("ok", "the user's"), point["reason"]


def test_workers_share_semaphores_and_memory_on_an_old_c_library(bench, use, monkeypatch):
    """``multiprocessing`` hands these to the workers that it spawns."""
    if not (root := os.environ.get("BISECT_VRAM_TEST_OLD_GLIBC")):
        pytest.skip("BISECT_VRAM_TEST_OLD_GLIBC does not name the sysroot of a glibc before 2.34")
    compiler = ["cc", f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    loading = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath={root}/lib64,--disable-new-dtags"
    subprocess.run([*compiler, SCRIPTS / "spawns.c", loading, "-pthread", "-lrt", "-o", "spawns"], check=True)
    use("redirect", compiler=False)
    monkeypatch.setenv("CC", shlex.join(compiler))  # Our library is built for that C library too.
    bench.write(f"import subprocess\nsubprocess.run(['./spawns', '/{bench.token}'], env={{}}, check=True)")
    point = bench.measure()
    assert (point.status, point.discarded) == ("ok", []), point.log_tail
    assert not list(Path("/dev/shm").glob(f"*{bench.token}"))


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="only CI must have a kernel that can guard files")
def test_ci_does_not_skip_every_test_of_the_kernels_guards():
    obstacles = {mechanism: mechanisms.obstacle(mechanism) for mechanism in KERNEL}
    assert not all(obstacles.values()), obstacles


@pytest.mark.parametrize("mechanism", EVERY)
def test_what_is_discarded_is_listed_and_writable_lets_it_through(bench, use, mechanism):
    use(mechanism)
    fill(bench.project, ["old.txt", "gone.txt", "single.txt"])
    with open("sparse.bin", "wb") as file:
        file.truncate(1 << 30)
    bench.write("""
import multiprocessing, py_compile, tempfile
assert not os.path.exists("new.txt")
os.makedirs("kept", exist_ok=True)
for name in ("old.txt", "new.txt", "single.txt", "staged.txt", tempfile.mktemp()):
    open(name, "w").write("written")
os.replace("staged.txt", "kept/moved.txt")
os.remove("gone.txt")
py_compile.compile(__file__)
with open("sparse.bin", "ab") as file:
    file.write(b"end")
assert os.stat("sparse.bin").st_blocks < 2048 and os.path.getsize("sparse.bin") == (1 << 30) + 3
with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
    assert (manager.list([1])[0], pool.map(abs, [-1]), multiprocessing.Value("i", 1).value) == (1, [1], 1)
""")
    progress = Recorded()
    point = bench.measure(progress=progress)
    listed = [os.path.relpath(path) for path in point.discarded]
    assert listed == ["gone.txt", "old.txt", "single.txt", "sparse.bin", "kept/moved.txt", "new.txt"], point.reason
    kinds = [note.kind for note in point.notes]
    assert kinds.count("discarded") == 1
    assert (bench.measure().discarded, len(bench.tally)) == (point.discarded, 1)

    for runs in (2, 3):
        point = bench.measure(writable=[Path("kept"), Path("single.txt")])
        assert (point.status, len(bench.tally)) == ("ok", runs), point.reason
    texts = [Path(name).read_text() for name in ("kept/moved.txt", "single.txt", "old.txt", "gone.txt")]
    assert texts == ["written", "written", "the user's", "the user's"]
    assert [os.path.relpath(path) for path in point.discarded] == ["gone.txt", "old.txt", "sparse.bin", "new.txt"]


@pytest.mark.parametrize("mechanism", EVERY)
def test_runs_side_by_side_see_none_of_each_others_writes(bench, use, mechanism):
    use(mechanism)
    bench.write("""
names = ["mine.txt", "/dev/shm/" + os.environ["FAULT_TEST"]]
for name in names:
    with open(name, "x") as file:
        file.write(tiny.__version__)
raise_flag(tiny.__version__)
while tiny.__version__ != "1.2" and not (flag("1.0") and flag("1.1")):  # The newest runs first, alone.
    time.sleep(0.02)
assert [open(name).read() for name in names] == [tiny.__version__] * 2
""")
    assert [point.status for point in bench.bisect(jobs=3, timeout=PATIENCE).points] == ["ok"] * 3
    assert not Path("mine.txt").exists() and not Path("/dev/shm", bench.token).exists()


@pytest.mark.parametrize("sandbox", [False, True])
def test_with_the_library_alone_a_static_program_may_read_and_is_stopped_before_it_writes(bench, use, sandbox):
    measure = use("redirect", within=in_gvisor(bench) if sandbox else ())
    build_static()
    fill(bench.project, ["model.pt", "old.pt"])
    bench.script.write_text("""
import ctypes, os, subprocess
subprocess.run(["/sbin/ldconfig", "-p"], check=True, capture_output=True)
raw, (openat, unlinkat) = ctypes.CDLL(None).syscall, (257, 263) if os.uname().machine == "x86_64" else (56, 35)
os.write(raw(openat, -100, b"model.pt", os.O_WRONLY | os.O_TRUNC), b"new")
print(raw(unlinkat, -100, b"old.pt", 0), open("model.pt").read(), os.path.exists("old.pt"))
subprocess.run(["./static", "model.pt"], check=True)
""")
    point = measure("--env", sys.executable)
    assert [Path(name).read_text() for name in ("model.pt", "old.pt")] == ["the user's"] * 2
    assert (point["printed"][0], point["status"]) == ("0 new False", "failed")
    assert point["reason"].startswith("static cannot write here") and "--writable /" in point["reason"]
    if not sandbox:
        assert measure("--env", sys.executable, "--writable=/")["status"] == "ok"


@pytest.mark.skipif(not shutil.which("rclone"), reason="rclone, a Go program, is not installed")
def test_with_the_library_alone_a_go_program_is_stopped_too(bench, use):
    fill(bench.project, ["model.pt"])
    bench.script.write_text("import subprocess\nsubprocess.run(['rclone', 'deletefile', 'model.pt'], check=True)")
    assert use("redirect")("--env", sys.executable)["reason"].startswith("rclone cannot write here")
    assert Path("model.pt").exists()


def test_truncate_is_refused_where_landlock_is_too_old_to_guard_it(bench, use):
    use("landlock")
    fill(bench.project, ["model.pt"])
    as_before_linux_6_2 = """
import os
from bisect_vram.guest.boot import isolate
call = isolate._call
isolate._call = lambda *words: 2 if words[1:] == (isolate._NEW_RULESET, None, 0, 1) else call(*words)
isolate._enter_landlock([], [])
os.truncate("model.pt", 0)
"""
    done = subprocess.run([sys.executable, "-c", as_before_linux_6_2], capture_output=True, text=True)
    assert "Permission denied: 'model.pt'" in done.stderr and Path("model.pt").read_text() == "the user's"


def test_with_no_compiler_and_no_kernel_support_nothing_runs_until_all_is_writable(bench, use):
    use("redirect", compiler=False)
    bench.write("")
    for writable in ([], [Path("kept")]):
        with pytest.raises(Error, match="cannot be discarded") as caught:
            bench.measure(writable=writable)
        assert "--writable /" in caught.value.hint and not bench.tally
    assert bench.measure(writable=[Path("/")]).status == "ok"


@pytest.mark.parametrize("mechanism", KERNEL)
def test_with_no_compiler_the_kernel_guards_downloads_too(bench, use, mechanism):
    use(mechanism, compiler=False)
    name = ".cache/huggingface/hub/models--org--model/blobs/weights"
    fill(bench.folder / "home", [name])
    bench.write(f"open(os.path.expanduser('~/{name}'), 'w').write('made up')")
    point = bench.measure()
    assert (bench.folder / "home" / name).read_text() == "the user's"
    assert point.status == "ok" if mechanism == "overlay" else "--writable" in point.reason


def test_bad_settings_are_named(bench, monkeypatch):
    with pytest.raises(InputError, match="model.pt does not exist"):
        bench.measure(writable=[Path("model.pt")])
    monkeypatch.setenv(mechanisms.VARIABLE, "chroot")
    with pytest.raises(InputError, match="must be auto, overlay, landlock, redirect"):
        bench.measure()
    assert not bench.tally and not list(cache.area("scratch").iterdir())


DOWNLOADS = """
import os, shutil, sys
from huggingface_hub import constants, hf_hub_download, snapshot_download
print(open(snapshot_download("org/model", local_dir="here") + "/model.safetensors", "rb").read()[-1])
for repo, options in (("org/model", {}), ("org/other", {"cache_dir": "mine"})):
    path = hf_hub_download(repo, "model.safetensors", **options)
    print(open(path, "rb").read()[-1])
    open(path, "wb").write(b"made up")
    open(os.path.dirname(path) + "/adapter.bin", "wb").close()
open(constants.HF_HUB_CACHE + "/computed.arrow", "w").close()
if "remove" in sys.argv:
    shutil.rmtree(constants.HF_HUB_CACHE + "/models--org--model")
"""


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", KERNEL)
def test_real_downloads_are_fetched_once_and_never_spoilt(hf_env, bench, use, monkeypatch, mechanism):
    use(mechanism)
    hub, theirs = LocalHub(), bench.folder / "home/.cache/huggingface/hub"
    weights = safetensors({"weight": ("F32", [1 << 18], b"\1" * (1 << 20))})
    hub.repos = {name: {"model.safetensors": weights} for name in ("org/model", "org/other")}
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    bench.script.write_text(DOWNLOADS)

    def run(*args, **options):
        progress, hub.sent = Recorded(), 0
        options = bench.options(explain=False, python=None, **options)
        [point] = bisect_vram.measure(bench.script, env=hf_env, args=args, options=options, progress=progress).points
        assert point.status == "ok", point.log_tail
        return progress.printed.split(), hub.sent >> 20

    try:
        assert [run(), run()] == [(["0"] * 3, 0)] * 2
        assert not [path for path in theirs.rglob("*") if path.is_file()]
        real = {"hub": "hub"}
        assert run(real_weights=real)[0] == ["1"] * 3
        bench.script.write_text(DOWNLOADS.replace("print(open(snapshot", "#"))
        assert run("remove", real_weights=real) == (["1", "1"], 0)
    finally:
        hub.close()
    assert [path.read_bytes() for path in theirs.glob("*/snapshots/*/*")] == [weights] * 2
    assert not (theirs / "computed.arrow").exists() and os.listdir() == ["train.py"]
