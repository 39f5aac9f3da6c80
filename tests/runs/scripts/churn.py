"""Random changes to the folder in the first argument. Prints how each went, and then what the folder holds."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

top = Path(sys.argv[1])
os.chdir(top)


def write(path, mode):
    with open(path, mode) as file:
        file.write(str(chance.random()))


def replace_from_temporary(path):
    with tempfile.NamedTemporaryFile("w", delete=False) as file:
        file.write("temporary")
    os.replace(file.name, path)


def work_in(path):
    os.chdir(path)
    try:
        Path("a").write_text("from within")
        return os.path.relpath(os.getcwd(), top), sorted(os.listdir("..")) if os.getcwd() != str(top) else None
    finally:
        os.chdir(top)


def run(*words):
    return subprocess.run(words, capture_output=True, env={"PATH": os.defpath}).returncode


CHANGES = [
    lambda a, b: write(a, "w"),
    lambda a, b: write(a, "a"),
    lambda a, b: write(a, "r+"),
    lambda a, b: write(a, "x"),
    lambda a, b: os.truncate(a, 2),
    lambda a, b: os.chmod(a, 0o750),
    lambda a, b: os.utime(a, (1, 1)),
    lambda a, b: os.mkdir(a),
    lambda a, b: os.makedirs(a),
    lambda a, b: os.rmdir(a),
    lambda a, b: os.unlink(a),
    lambda a, b: os.replace(a, b),
    lambda a, b: os.rename(a, b),
    lambda a, b: os.symlink(top / "c" / "c", a),
    lambda a, b: shutil.copy2(a, b) and None,
    lambda a, b: shutil.rmtree(a) if os.path.dirname(os.path.relpath(a)) else None,
    lambda a, b: Path(a).read_text(),
    lambda a, b: sorted(os.listdir(a)),
    lambda a, b: replace_from_temporary(a),
    lambda a, b: work_in(a),
    lambda a, b: run("sh", "-c", 'echo child >> "$0"', a),
    lambda a, b: run("mv", "-T", a, b),
    lambda a, b: run("sed", "-i", "s/0/1/", a),
    lambda a, b: run("rm", "-r", a) if os.path.dirname(os.path.relpath(a)) else None,
]


def some_path():
    parts = chance.choices("abcd", k=chance.choice([1, 2, 2, 3, 3]))
    return os.path.join(chance.choice(["", str(top), "../" + top.name]), *parts)


for seed in range(int(sys.argv[2])):
    chance, top = random.Random(seed), Path(sys.argv[1], str(seed))
    os.chdir(top)
    for step in range(120):
        number, first, second = chance.randrange(len(CHANGES)), some_path(), some_path()
        try:
            outcome = CHANGES[number](first, second)
        except OSError:
            outcome = "failed"
        print(seed, step, number, os.path.relpath(first), os.path.relpath(second), outcome)
    for folder, folders, files in sorted(os.walk(".")):
        paths = [Path(folder, name) for name in sorted(files)]
        held = [(path.name, path.is_symlink() or (path.read_text(), path.stat().st_mode)) for path in paths]
        print(seed, folder, sorted(folders), held)
