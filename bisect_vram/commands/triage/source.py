"""An issue's text, from a file or from GitHub."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from ...support.errors import InputError, TransientError
from ...support.sizes import KIB, format_size
from ...support.text import read_text

_LARGEST = 512 * KIB
_SECONDS = 60
_ISSUE = re.compile(r"https?://([^/]+)/(\w[\w-]*/(?!\.+/)([\w.-]+))/(?:issues|pull)/(\d+)/?(?:[?#].*)?", re.ASCII)


def read_issue(source: str) -> tuple[str, str | None]:
    """The text, and the name of the repository that it was filed in."""
    if not re.match(r"https?://", source):
        return read_text(Path(source).expanduser(), _LARGEST), None
    api = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
    match = _ISSUE.fullmatch(source)
    if not match or match[1].lower().removeprefix("www.") not in ("github.com", urlsplit(api).netloc):
        hint = "Give https://github.com/OWNER/NAME/issues/N or a file. For GitHub Enterprise, set GITHUB_API_URL."
        raise InputError(f"{source} is not the address of a GitHub issue.", hint)
    address = f"{api}/repos/{match[2]}/issues/{match[4]}"
    issue = _get(address, dict)
    texts = [f"# {issue.get('title') or ''}\n\n#", issue.get("body")]  # The empty heading ends the title's section.
    if issue.get("comments"):  # Reporters often add the script when asked. Other people's comments are not their case.
        comments = [each for each in _get(f"{address}/comments?per_page=100", list) if isinstance(each, dict)]
        texts += [f"#\n\n{each.get('body') or ''}" for each in comments if _author(each) == _author(issue)]
    text = "\n\n".join(str(each or "") for each in texts).replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > _LARGEST:
        raise InputError(f"{source} is larger than the limit of {format_size(_LARGEST)}")
    return text, match[3].lower().replace("_", "-").replace("pytorch", "torch")


def _author(post: dict[str, Any]) -> object:
    return user.get("login") if isinstance(user := post.get("user"), dict) else None


def _get(address: str, expected: type) -> Any:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError("GITHUB_TOKEN holds characters that no token has.")

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update({"Authorization": f"Bearer {token}"} if token else {})
        return request

    try:
        # A moved issue redirects, and requests drops the token if that leads to another host.
        response = requests.get(address, headers={"Accept": "application/vnd.github+json"}, auth=sign, timeout=_SECONDS)
        if response.status_code in (401, 404, 410):
            hint = "Check the address. A private repository needs a valid GITHUB_TOKEN."
            raise InputError(f"GET {address} gave {response.status_code}.", hint)
        response.raise_for_status()
        answer = response.json()
    except requests.RequestException as error:
        hint = "GITHUB_TOKEN lifts GitHub's rate limit. Or save the issue's text in a file, and give that."
        raise TransientError(f"GET {address} failed: {str(error)[:300]}", hint) from None
    if not isinstance(answer, expected):
        raise TransientError(f"GET {address} gave an answer that is not GitHub's.")
    return answer
