"""An issue's text, from a file or from GitHub."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...support.errors import InputError
from ...support.github import PUBLIC_API, Api, Refused, own_api
from ...support.sizes import KIB, format_size
from ...support.text import read_text

_LARGEST = 512 * KIB
#: An issue's or a pull request's page, or its address in the API.
_ADDRESS = re.compile(
    r"(?P<site>https?://[\w.:-]+)(?:(?:/api/v3)?/repos)?/(?P<repository>\w[\w-]*/(?!\.+/)(?P<name>[\w.-]+))"
    r"/(?:issues|pulls?)/(?P<number>\d+)/?(?:\?[^#]*)?(?:#(?:issuecomment-(?P<comment>\d+)$)?(?P<place>.*))?",
    re.ASCII,
)


class Issue(NamedTuple):
    #: What the reporter wrote. Before it comes the comment that the address leads to, if there is one.
    texts: list[str]
    home: str | None = None  # the package in whose tracker it is


def read_issue(source: str) -> Issue:
    if not re.match(r"https?://", source):
        return Issue([read_text(Path(source).expanduser(), _LARGEST)])
    address = _ADDRESS.fullmatch(source)
    if not address or re.match(r"discussion_r|pullrequestreview-|r\d", address["place"] or ""):
        hint = "Give https://HOST/OWNER/NAME/issues/N, a link to one of its comments, or a file."
        raise InputError(f"{source} is not the address of a GitHub issue.", hint)
    server = _api_of(address["site"].lower())
    named = "" if server == own_api() else f", which is sent only if GITHUB_API_URL is {server}"
    if_refused = f"Check the address. A private repository needs a valid GITHUB_TOKEN{named}."
    api = Api(server, if_refused, "You can also save the issue's text in a file, and give that.", follow_moves=True)
    path = f"repos/{address['repository']}/issues/{address['number']}"
    try:
        issue, _ = api.request("GET", path, dict)
        comments = list(api.items(f"{path}/comments")) if issue.get("comments") else []
    except Refused as error:
        raise InputError(str(error), if_refused) from None

    posts = [f"# {issue.get('title') or ''}\n\n#", _body(issue)]  # The empty heading ends the title's section.
    # Reporters often add the script when asked. Other people's comments are not their case.
    posts += [f"#\n\n{_body(each)}" for each in comments if _author(each) == _author(issue)]
    linked = [_body(each) for each in comments if str(each.get("id")) == address["comment"]]
    if address["comment"] and not linked:
        raise InputError(f"{source} leads to a comment that the issue does not have.", "It may have been deleted.")
    texts = [*linked, "\n\n".join(posts)]
    if max(map(len, texts)) > _LARGEST:
        raise InputError(f"{source} is larger than the limit of {format_size(_LARGEST)}")
    return Issue(texts, address["name"].lower().replace("_", "-").replace("pytorch", "torch"))


def _api_of(site: str) -> str:
    """An Enterprise server has its API at HOST/api/v3, and GitHub's own hosts have theirs at api.HOST."""
    own = urlsplit(own_api().lower())
    host, own_host = (each.removeprefix("www.").removeprefix("api.") for each in (urlsplit(site).netloc, own.netloc))
    if host == own_host:
        return own_api()
    if host == "github.com":  # Unless it names an Enterprise server, GITHUB_API_URL is a way to github.com's API.
        return PUBLIC_API if own.path.endswith("/api/v3") or own_host.endswith(".ghe.com") else own_api()
    return f"https://api.{host}" if host.endswith(".ghe.com") else f"{site}/api/v3"


def _body(post: dict[str, Any]) -> str:
    return str(post.get("body") or "").replace("\r\n", "\n").replace("\r", "\n")


def _author(post: dict[str, Any]) -> object:
    return user.get("login") if isinstance(user := post.get("user"), dict) else None
