"""Calls of GitHub's API. The token and the server are those of GitHub Actions' own variables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import requests

from ...support.errors import InputError, TransientError
from ..render.words import one_line

_PAGE = 100
_MOST_PAGES = 1000
_SECONDS = 60


class Refused(TransientError):
    """What was asked for is not there, or not for this token."""


class Api:
    def __init__(self, flag: str, permission: str) -> None:
        """``flag`` is what needs the token, and ``permission`` what the token must be allowed to write."""
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(f"{flag} needs a token.", f"Set GITHUB_TOKEN to one that may write {permission}.")
        self._server = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        self._authorization, self._permission = f"Bearer {token}", permission

    def items(self, path: str, query: str = "") -> Iterator[dict[str, Any]]:
        """Those of every page."""
        query += f"per_page={_PAGE}"
        for _ in range(_MOST_PAGES):
            items, links = self.request("GET", path, list, params=query)
            yield from (item for item in items if isinstance(item, dict))
            if "next" not in links:
                return
            # GitHub refuses deep page numbers, and gives a cursor. Only the query is taken, so the token stays here.
            query = urlsplit(links["next"]["url"]).query
        raise TransientError(f"{path} is too long a list to rule out a duplicate, so nothing was added to it.")

    def request(self, method: str, path: str, kind: type, **arguments: Any) -> tuple[Any, dict[str, dict[str, str]]]:
        """The answer, which must be of that kind, and its ``Link`` header."""

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = self._authorization  # As ``auth``, so that no .netrc replaces it.
            return request

        url = f"{self._server}/{path}"
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        hint = "The reports are written. Repeat the command: nothing will be posted twice."
        try:
            response = requests.request(
                method, url, headers=headers, auth=sign, timeout=_SECONDS, allow_redirects=False, **arguments
            )
            if response.status_code not in (200, 201):
                message = f"{method} {url} gave {response.status_code}: {one_line(response.text, 200)}"
                if response.status_code in (301, 401, 403, 404, 410):
                    takes = f"that it takes {self._permission}, and that the token has `{self._permission}: write`"
                    raise Refused(message, f"Check the repository's name, {takes}.")
                raise TransientError(message, hint)
            answer = response.json()
        except requests.RequestException as error:
            raise TransientError(f"{method} {url} failed: {one_line(str(error), 300)}", hint) from None
        if not isinstance(answer, kind):
            raise TransientError(f"{method} {url} gave an answer that is not GitHub's.", hint)
        return answer, response.links
