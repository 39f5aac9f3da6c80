"""Opening an issue for each regression of a matrix, once, and keeping one comment on a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...results.matrix import Regression
from ...results.result import Result
from ...support.errors import InputError
from ...support.github import Api, Refused, own_api, own_token
from ..content import survey
from ..content.pages import page as result_page
from ..content.saved import as_shown
from ..filenames import ISSUE
from ..matrix.page import headline
from ..matrix.view import MatrixView
from ..render import markdown
from ..render.document import Page, Section, address, is_web
from ..render.words import one_line
from .files import inside, scrubber_for

_REPOSITORY = r"\w[\w-]*/(?!\.+(?:$|#))[\w.-]+"
_LONGEST_URL = 1000


class Tracker:
    """A repository's issues."""

    def __init__(self, repository: str, report_url: str | None) -> None:
        if not re.fullmatch(_REPOSITORY, repository, re.ASCII):
            raise InputError(f"--open-issues {repository!r} is not a repository.", "Write it like OWNER/NAME.")
        self._link, self._api = _link(report_url), _api("--open-issues", "issues")
        self._path = f"repos/{repository}/issues"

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
            created, _ = self._api.request("POST", self._path, dict, json={"title": title, "body": body})
            yield f"Opened: {title}: {created.get('html_url', '')}"

    def _existing(self, markers: set[str]) -> dict[str, str]:
        """Every issue is read, since search lags behind and labels can be taken off."""
        found: dict[str, str] = {}
        for issue in self._api.items(self._path, "state=all&"):
            if "pull_request" not in issue:
                found |= {m: issue.get("html_url", "") for m in markers if m in str(issue.get("body"))}
            if len(found) == len(markers):
                break
        return found


class Comment:
    """Our one comment on a pull request. ``name`` tells it from those of other jobs."""

    def __init__(self, pull_request: str, name: str, report_url: str | None) -> None:
        match = re.fullmatch(rf"({_REPOSITORY})#(\d+)", pull_request, re.ASCII)
        if not match:
            raise InputError(f"--comment {pull_request!r} is not a pull request.", "Write it like OWNER/NAME#123.")
        self._link, self._api = _link(report_url), _api("--comment", "pull-requests")
        self._issues, self._number = f"repos/{match[1]}/issues", match[2]
        self._marker = f"<!-- bisect-vram:comment:{name.encode(errors='replace')[:100].hex()} -->\n"

    def post(self, result: Result) -> str:
        """Returns a line that says what was done."""
        result = as_shown(result)
        whole = survey.page(result) if survey.is_survey(result) else result_page(result)
        lead = [block for block in whole.blocks if not isinstance(block, Section)]
        details = Section("Details", [block for block in whole.blocks if isinstance(block, Section)], folded=True)
        text = markdown.render(replace(whole, blocks=[*lead, details]), markdown.ISSUE_BYTES - _LONGEST_URL)
        link = f"\n[The HTML report]({self._link}) has the charts.\n" if self._link else ""
        content, path = {"body": f"{self._marker}\n{text}{link}"}, f"{self._issues}/{self._number}/comments"
        if earlier := next(filter(self._is_ours, self._api.items(path)), None):
            posted, _ = self._api.request("PATCH", f"{self._issues}/comments/{earlier['id']}", dict, json=content)
        else:
            posted, _ = self._api.request("POST", path, dict, json=content)
        return f"{'Updated' if earlier else 'Commented'}: {posted.get('html_url', '')}"

    def _is_ours(self, comment: dict[str, Any]) -> bool:
        """Anyone can paste the marker, and a maintainer's token could edit their comment."""
        if not str(comment.get("body")).startswith(self._marker.rstrip()):
            return False
        author = comment.get("user") or {}
        try:
            return bool(author.get("login") == self._api.request("GET", "user", dict)[0].get("login"))
        except Refused:  # A job's token is no user's.
            return author.get("type") == "Bot"


def _api(flag: str, permission: str) -> Api:
    """``flag`` is what needs the token, and ``permission`` what the token must be allowed to write."""
    if not own_token():
        raise InputError(f"{flag} needs a token.", f"Set GITHUB_TOKEN to one that may write {permission}.")
    return Api(
        own_api(),
        f"Check the repository's name, that it takes {permission}, and that the token has `{permission}: write`.",
        "The reports are written. Repeat the command: nothing will be posted twice.",
    )


def _link(report_url: str | None) -> str | None:
    link = address(report_url)
    if report_url and not (link and is_web(link) and len(link) <= _LONGEST_URL):
        raise InputError(f"--report-url {report_url!r} is not a web address of up to {_LONGEST_URL} characters.")
    return link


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
