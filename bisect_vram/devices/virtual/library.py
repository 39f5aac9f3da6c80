"""Building the virtual GPU's library for an environment. Environments with the same torch share one build."""

from __future__ import annotations

import hashlib
import platform
from pathlib import Path

from ...support import cache, compiler
from ...support.progress import Progress
from . import symbols
from .stubs import stub_source

HERE = Path(__file__).parent
NAME = "libvirtualgpu.so"
_STANDS_IN_FOR = ("libcuda.so", "libcuda.so.1", "libnvidia-ml.so", "libnvidia-ml.so.1")
_CUDA_WITHOUT_TORCH = 12000


def library_for(site_packages: list[Path], progress: Progress) -> Path:
    """The folder that holds the library, under its own name and under those of NVIDIA's driver."""
    version = symbols.cuda_version(site_packages) or _CUDA_WITHOUT_TORCH
    libraries = symbols.libraries(site_packages)

    def build(folder: Path) -> None:
        with progress.task("Compiling the virtual GPU"):
            stubs = folder / "stubs.c"
            stubs.write_text(stub_source(symbols.cuda_functions(libraries)))
            sources = [*sorted((HERE / "csrc").glob("*.c")), stubs]
            options = [f"-DCUDA_VERSION={version}", f"-I{HERE / 'csrc'}", "-Wl,-soname,libcuda.so.1"]
            compiler.compile_library([*options, *sources, "-o", folder / NAME], progress)
            for alias in _STANDS_IN_FOR:
                (folder / alias).symlink_to(NAME)
            (folder / "checksum").write_text(_checksum(folder))

    key = cache.digest(
        cache.digest_files(HERE / "csrc"),
        [(HERE / name).read_bytes() for name in ("calls.py", "stubs.py", "symbols.py")],
        Path(compiler.__file__).read_bytes(),
        (platform.machine(), version),
        [(path.name, path.stat().st_size) for path in libraries],
    )
    return cache.build_once(cache.area("virtual") / key, build, _is_intact)


def _checksum(folder: Path) -> str:
    return hashlib.sha256((folder / NAME).read_bytes()).hexdigest()


def _is_intact(folder: Path) -> bool:
    """The loader skips a damaged preload with a mere warning, and the run would find no card."""
    try:
        linked = all((folder / alias).exists() for alias in _STANDS_IN_FOR)
        return linked and (folder / "checksum").read_bytes() == _checksum(folder).encode()
    except OSError:
        return False
