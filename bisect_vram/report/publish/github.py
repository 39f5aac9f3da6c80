"""Opening an issue for each regression of a matrix, once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from ...results.matrix import Regression
from ...support.errors import InputError, TransientError
from ..filenames import ISSUE
from ..matrix.page import headline
from ..matrix.view import MatrixView
from ..render import markdown
from ..render.document import Page, address, is_web
from ..render.words import one_line
from .files import inside, scrubber_for

_PAGE = 100
_MOST_PAGES = 1000
_LONGEST_URL = 1000
_SECONDS = 60


class Tracker:
    """A repository's issues. The token and the server are those of GitHub Actions' own variables."""

    def __init__(self, repository: str, report_url: str | None) -> None:
        if not re.fullmatch(r"\w[\w-]*/(?!\.+$)[\w.-]+", repository, re.ASCII):
            raise InputError(f"--open-issues {repository!r} is not a repository.", "Write it like OWNER/NAME.")
        self._link = address(report_url)
        if report_url and not (self._link and is_web(self._link) and len(self._link) <= _LONGEST_URL):
            raise InputError(f"--report-url {report_url!r} is not a web address of up to {_LONGEST_URL} characters.")
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError("--open-issues needs a token.", "Set GITHUB_TOKEN to one that may write issues.")
        server = os.environ.get("GITHUB_API_URL") or "https://api.github.com"
        self._url = f"{server.rstrip('/')}/repos/{repository}/issues"
        self._authorization = f"Bearer {token}"

    def open_issues(self, matrix: MatrixView, out: Path) -> Iterator[str]:
        """Yield a line for each regression that is new or still open. A closed issue is not opened again.

        Open regressions are included so that, if GitHub fails during one run, the next run opens the issue.
        """
        wanted = {_marker(each): each for state in ("new", "open") for each in matrix.regressions(state)}
        existing = self._existing(set(wanted)) if wanted else {}
        for marker, regression in wanted.items():
            title = one_line(regression.title or headline(matrix, regression), 240)
            if marker in existing:
                yield f"Already reported: {title}: {existing[marker]}"
                continue
            link = f"[The HTML report]({self._link}) has the charts.\n\n" if self._link else ""
            body = f"{_body(matrix, regression, out)}\n{link}{marker}\n"
            # Never retried: a request that timed out may have worked, and the next run will see that.
            created, _ = self._request("POST", dict, json={"title": title, "body": body})
            yield f"Opened: {title}: {created.get('html_url', '')}"

    def _existing(self, markers: set[str]) -> dict[str, str]:
        """Every issue is read, since search lags behind and labels can be taken off."""
        found: dict[str, str] = {}
        query = f"state=all&per_page={_PAGE}"
        for _ in range(_MOST_PAGES):
            issues, links = self._request("GET", list, params=query)
            for issue in (issue for issue in issues if isinstance(issue, dict) and "pull_request" not in issue):
                found |= {m: issue.get("html_url", "") for m in markers if m in str(issue.get("body"))}
            if "next" not in links or len(found) == len(markers):
                return found
            # GitHub refuses deep page numbers, and gives a cursor. Only the query is taken, so the token stays here.
            query = urlsplit(links["next"]["url"]).query
        raise TransientError("The repository has too many issues to rule out a duplicate, so none was opened.")

    def _request(self, method: str, expected: type, **arguments: Any) -> tuple[Any, dict[str, dict[str, str]]]:
        """The answer, and its ``Link`` header."""

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = self._authorization  # As ``auth``, so that no .netrc replaces it.
            return request

        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        hint = "The reports are written. Repeat the command: no issue will be opened twice."
        try:
            response = requests.request(
                method, self._url, headers=headers, auth=sign, timeout=_SECONDS, allow_redirects=False, **arguments
            )
            if response.status_code not in (200, 201):
                if response.status_code in (301, 401, 403, 404, 410):
                    hint = "Check the repository's name, that it takes issues, and that the token has `issues: write`."
                raise TransientError(
                    f"{method} {self._url} gave {response.status_code}: {one_line(response.text, 200)}", hint
                )
            answer = response.json()
        except requests.RequestException as error:
            raise TransientError(f"{method} {self._url} failed: {one_line(str(error), 300)}", hint) from None
        if not isinstance(answer, expected):
            raise TransientError(f"{method} {self._url} gave an answer that is not GitHub's.", hint)
        return answer, response.links


def _marker(regression: Regression) -> str:
    return f"<!-- bisect-vram:{re.sub(r'[^0-9A-Za-z]', '_', regression.key[:64])} -->"


def _body(matrix: MatrixView, regression: Regression, out: Path) -> str:
    if regression.folder and (path := inside(out, f"{regression.folder}/{ISSUE}")):
        text = scrubber_for(matrix.result)(path.read_text("utf-8", "replace"))
        if len(text.encode()) <= markdown.ISSUE_BYTES + 400:
            return text
    return markdown.render(
        Page("", headline(matrix, regression), [], f"Found by bisect-vram matrix {matrix.info.name}.")
    )
