"""Calls of GitHub's REST API. The token and its server are those of GitHub Actions' own variables."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import requests

from .errors import InputError, TransientError

PUBLIC_API = "https://api.github.com"
_PAGE = 100
_MOST_PAGES = 1000
_SECONDS = 60


class Refused(TransientError):
    """What was asked for is not there, or not for this token."""


def own_api() -> str:
    """The one server that gets the token."""
    return (os.environ.get("GITHUB_API_URL") or PUBLIC_API).rstrip("/")


def own_token() -> str:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError("GITHUB_TOKEN holds characters that no token has.")
    return token


class Api:
    def __init__(self, server: str, if_refused: str, if_failed: str, *, follow_moves: bool = False) -> None:
        """The two hints end our errors. If a move leads to another host, requests drops the token."""
        self._server, self._token = server, own_token() if server == own_api() else ""
        self._if_refused, self._if_failed, self._follow_moves = if_refused, if_failed, follow_moves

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
        raise TransientError(f"{path} has more than {_MOST_PAGES} pages, which is too many to read.")

    def request(self, method: str, path: str, kind: type, **arguments: Any) -> tuple[Any, dict[str, dict[str, str]]]:
        """The answer, which must be of that kind, and its ``Link`` header."""
        url = f"{self._server}/{path}"
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        arguments |= {"headers": headers, "timeout": _SECONDS, "allow_redirects": self._follow_moves}
        try:
            response = requests.request(method, url, auth=self._sign, **arguments)
            self._check(response, f"{method} {url} gave {response.status_code}")
            answer = response.json()
        except requests.RequestException as error:
            raise TransientError(f"{method} {url} failed: {_brief(str(error))}", self._if_failed) from None
        if not isinstance(answer, kind):
            raise TransientError(f"{method} {url} gave an answer that is not GitHub's.", self._if_failed)
        return answer, response.links

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Given as ``auth``, so that no .netrc replaces the token."""
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _check(self, response: requests.Response, what: str) -> None:
        if response.status_code in (200, 201):
            return
        if _is_rate_limited(response):
            higher = "" if self._token else " Requests with a GITHUB_TOKEN have a higher limit."
            message = f"GitHub's rate limit was reached: {what}. Try again {_when(response)}.{higher}"
            raise TransientError(message, self._if_failed)
        if response.status_code in (301, 401, 403, 404, 410):
            raise Refused(f"{what}: {_brief(response.text)}", self._if_refused)
        raise TransientError(f"{what}: {_brief(response.text)}", self._if_failed)


def _is_rate_limited(response: requests.Response) -> bool:
    """GitHub also answers 403 to a token that lacks a permission."""
    spent = response.headers.get("X-RateLimit-Remaining") == "0" or "Retry-After" in response.headers
    return response.status_code == 429 or (
        response.status_code == 403 and (spent or "rate limit" in response.text.lower())
    )


def _when(response: requests.Response) -> str:
    seconds, reset = response.headers.get("Retry-After", ""), response.headers.get("X-RateLimit-Reset", "")
    if re.fullmatch(r"[0-9]{1,6}", seconds):
        return f"in {seconds} seconds"
    if response.headers.get("X-RateLimit-Remaining") == "0" and re.fullmatch(r"[0-9]{1,10}", reset):
        return time.strftime("after %H:%M:%S UTC", time.gmtime(int(reset)))
    return "in a few minutes"


def _brief(text: str) -> str:
    return " ".join(text[:300].split())
