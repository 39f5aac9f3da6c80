"""Checkouts of a package that states its figures."""

from pathlib import Path

from .versions import GitRepo, pyproject


def project(folder, layout="src/", files=None):
    """On ``main``, the package ``core`` uses 100 MiB."""
    repo = GitRepo(folder)
    repo.commit(
        "Start", {"pyproject.toml": pyproject("core"), f"{layout}core/__init__.py": "MIB = 100\n", **(files or {})}
    )
    return repo


def write(folder, files):
    for name, text in files.items():
        path = Path(str(folder), name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def everything_in(folder):
    """With the times of change, so that a file which is written again as it was still shows."""
    paths = Path(str(folder)).rglob("*")
    return {path: (path.is_file() and path.read_bytes(), path.lstat().st_mtime_ns) for path in paths}
