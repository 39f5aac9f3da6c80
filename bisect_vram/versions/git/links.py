"""Finding a project's repository, and its pages on the web."""

from __future__ import annotations

import re

from ...support import cache
from ...support.errors import InputError
from ...support.index_settings import settings
from .. import index
from ..packages import REPOSITORIES

_FORGE = re.compile(
    r"(?:\w+://)?(?:[^/@]+@)?(?:www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)[:/]"
    r"(?!sponsors/|orgs/)(\w[\w.-]*/[\w.-]+?)(?:\.git)?(?:[/#?].*)?",
    re.ASCII,
)
_PAGES = {
    "github.com": ("commit", "pull"),
    "gitlab.com": ("-/commit", "-/merge_requests"),
    "codeberg.org": ("commit", "pulls"),
    "bitbucket.org": ("commits", "pull-requests"),
}


def home(url: str) -> str | None:
    """The front page of the repository that a clone URL, or a link into it, belongs to."""
    match = _FORGE.fullmatch(url)
    return f"https://{match[1]}/{match[2]}" if match else None


def commit_url(front: str | None, commit: str) -> str | None:
    return f"{front}/{_PAGES[front.split('/')[2]][0]}/{commit}" if front else None


def pull_request_url(front: str | None, number: int | None) -> str | None:
    return f"{front}/{_PAGES[front.split('/')[2]][1]}/{number}" if front and number else None


def public_repository(package: str) -> str:
    """The known one, or the one that the package's newest wheel links to."""
    if package in REPOSITORIES:
        return REPOSITORIES[package]
    entry = index.entry(package, "repository")
    if found := cache.load(entry, str):
        return found
    from ..simple import project_urls

    index.listing(package)  # An unknown name has a better message than a missing link.
    found = next(filter(None, map(home, project_urls(package, settings()))), None)
    if found is None:
        raise InputError(f"Commits of {package} are needed, but its metadata names no repository.", "Pass --repo.")
    cache.store(entry, found)
    return found
