"""Keys for packages whose code can change under one name and version: those from find-links, files and URLs."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from ..support import cache, freshness
from ..support.errors import InputError, TransientError
from ..support.index_settings import local_path, redact, settings
from .packages import release_of


def offer_key() -> str:
    """Changes with the indexes, and whenever a file among the find-links is added, removed or rewritten."""
    offered = [(name, _stamp(path) if (path := local_path(url)) else redact(url)) for name, url in _linked_files()]
    return cache.digest(settings().key, offered) if offered else settings().key


def key_of(packages: Mapping[str, str]) -> str:
    """Changes with the indexes, and with the content of those ``packages`` that no index vouches for."""
    found = digests(packages)
    return cache.digest(settings().key, found) if found else settings().key


def digests(packages: Mapping[str, str]) -> dict[str, str]:
    """``packages`` have a version or a URL each. One from git needs no digest: its URL ends in a commit."""
    urls = {name: [url] for name, url in packages.items() if url.startswith(("file:", "http:", "https:"))}
    for filename, url in _linked_files():
        name, version = release_of(filename) or ("", None)
        if name in packages and "://" not in packages[name] and str(version) == packages[name]:
            urls.setdefault(name, []).append(url)
    return {name: cache.digest(sorted(map(_digest, each))) for name, each in urls.items()}


def _linked_files() -> list[tuple[str, str]]:
    """The name and URL of each distribution among the find-links."""
    found = []
    for place in settings().find_links:
        if (folder := local_path(place)) and folder.is_dir():
            found += [(file.name, file.as_uri()) for file in sorted(folder.glob("*"))]
        else:
            found += _asked(place, _page, list[tuple[str, str]]) or []
    return [(name, url) for name, url in found if release_of(name)]


def _page(url: str) -> list[tuple[str, str]]:
    from .simple import list_files

    return [
        (file.filename, file.url + (f"#sha256={file.digests['sha256']}" if "sha256" in file.digests else ""))
        for file in list_files(url, settings())
    ]


def _digest(url: str) -> str:
    if path := local_path(url):
        return _file_digest(path)
    return url.partition("#sha256=")[2] or _asked(url, _remote_digest, str) or ""


def _remote_digest(url: str) -> str:
    from .simple import fingerprint

    return fingerprint(url, settings())


def _asked(url: str, ask: Callable[[str], freshness.T], kind: type[freshness.T]) -> freshness.T | None:
    """A server's answer, once a command. Offline, its last answer stands, so that cached results still open."""
    entry = cache.area("index") / f"url-{cache.digest(url)}"

    def answer() -> freshness.T | None:
        try:
            found = ask(url)
        except (TransientError, InputError):  # uv may hold credentials that we lack, and reports it if not.
            return cache.load(entry, kind)
        if "@" not in url:  # The links of a page carry its password.
            cache.store(entry, found)
        return found

    return freshness.once(entry, answer)


def _stamp(path: Path) -> tuple[int, ...]:
    """A rewritten file has a new ``ctime``, even if its size and modification time were kept."""
    try:
        state = path.stat()
    except OSError:
        return ()
    return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def _file_digest(path: Path) -> str:
    entry = cache.area("index") / f"file-{cache.digest(path, _stamp(path))}"
    if found := cache.load(entry, str):
        return found
    checksum = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                checksum.update(block)
    except OSError:
        return ""  # uv says what is wrong with it.
    cache.store(entry, checksum.hexdigest())
    return checksum.hexdigest()
