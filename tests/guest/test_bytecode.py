"""The shared bytecode cache, and filling it ahead of a script."""

import os
import subprocess
import sys
from importlib.util import source_hash

from support.caches import use_private_cache

from bisect_vram.runs import launch

FILES = {
    "big/__init__.py": "from . import core\nif False:\n    from .lazy import (\n        Wanted,\n    )\n"
    "    from .spare import Other\n",
    "big/core.py": "import other\nraise SystemExit('nothing may be run')\n",
    "big/lazy.py": "from .deep.er import x\n",
    "big/deep/__init__.py": "deep = 1\n",
    "big/deep/er.py": "from ..broken import y\n",
    "big/broken.py": "def (\n",
    "big/spare.py": "spare = 1\n",
    "other.py": "def later():\n    import unused\n",
    "unused.py": "unused = 1\n",
}


def test_what_a_script_would_import_is_compiled_without_being_run(tmp_path, monkeypatch):
    use_private_cache(monkeypatch, tmp_path / "cache")
    for name, text in FILES.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text + f"# {tmp_path}\n")
    (tmp_path / "train.py").write_text("import os, missing\nfrom big import Wanted\n")
    guest = launch.bytecode_guest()
    variables = os.environ | launch.guest_variables([guest], tmp_path / "out")
    command = [sys.executable, launch.COMPILER, tmp_path / "site", tmp_path / "train.py"]
    subprocess.run(command, env=variables, check=True)

    def is_compiled(name):
        entries = (tmp_path / "cache").glob(
            f"*/bytecode/*/{source_hash((tmp_path / 'site' / name).read_bytes()).hex()}-*"
        )
        return any(entry.stat().st_size for entry in entries)

    assert {name for name in FILES if not is_compiled(name)} == {"big/broken.py", "big/spare.py", "unused.py"}
