"""Reading an issue from GitHub, against mocks of its API on loopback."""

import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from support.report import matrix, save

from bisect_vram import cli

CODE = "```python\nimport peft\nprint({})\n```\n"
ISSUE = "/api/v3/repos/org/peft/issues/7"


def post(author, body, number=0):
    return {"id": number, "user": {"login": author}, "body": body}


class Enterprise(BaseHTTPRequestHandler):
    """The reporter added the script on the second page of comments."""

    comments = [
        post("other", "Here too, but peft 0.5.0 is fine and 0.6.0 leaks.", 1),
        post("other", CODE.format("'theirs'"), 2),
        *[post("other", "+1")] * 100,
        post("reporter", CODE.format("'late'").replace("\n", "\r\n")),
    ]

    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        address = urlsplit(self.path)
        page = int(dict(parse_qsl(address.query)).get("page", 1))
        answers = {
            ISSUE: post("reporter", None) | {"title": "OOM since v0.3.0", "comments": len(self.comments)},
            f"{ISSUE}/comments": self.comments[(page - 1) * 100 : page * 100],
        }
        # Only the query of a link may be followed: this host is not the token's.
        link = {"Link": '<http://127.0.0.1:1/comments?per_page=100&page=2>; rel="next"'} if page == 1 else {}
        usual = 200 if address.path in answers else 404, link, answers.get(address.path)
        status, headers, body = self.server.refusal or usual
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def servers(stated, monkeypatch):
    """The token is for the first."""
    with ExitStack() as stack:
        both = [stack.enter_context(HTTPServer(("127.0.0.1", 0), Enterprise)) for _ in range(2)]
        for server in both:
            server.tokens, server.refusal, server.site = [], None, f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
        monkeypatch.setenv("GITHUB_API_URL", f"{both[0].site}/api/v3")
        monkeypatch.setenv("GITHUB_TOKEN", "made-up-value")
        yield both


@pytest.fixture
def shown(capsys):
    """Without --yes, triage shows what it read and stops."""

    def triage(address, code=2):
        assert cli.main(["triage", address]) == code
        return " ".join(capsys.readouterr().err.split())

    return triage


@pytest.mark.parametrize("path", ["/org/peft/issues/7#top", ISSUE])
def test_an_address_gives_the_title_and_the_reporters_comments_on_every_page(servers, shown, path):
    text = shown(servers[0].site + path)
    assert "print('late')" in text and "Bad: peft 0.3.0" in text and "theirs" not in text
    assert servers[0].tokens == ["Bearer made-up-value"] * 3


def test_a_linked_comment_comes_first_and_the_issue_gives_the_rest(servers, shown):
    link = f"{servers[0].site}/org/peft/issues/7#issuecomment-"
    text = shown(f"{link}1")
    assert "print('late')" in text and "Symptom: a leak Good: peft 0.5.0 Bad: peft 0.6.0" in text
    text = shown(f"{link}2")
    assert "print('theirs')" in text and "Bad: peft 0.3.0" in text and "running out of memory" in text
    assert "a comment that the issue does not have" in shown(f"{link}3")


def test_the_token_goes_only_to_its_own_server(servers, shown, monkeypatch):
    own, other = servers
    assert "print('late')" in shown(f"{other.site}/org/peft/issues/7")
    assert f"only if GITHUB_API_URL is {other.site}/api/v3" in shown(f"{other.site}/org/peft/issues/8")
    # On an Enterprise runner, a link to github.com is not the Enterprise's issue of that name.
    monkeypatch.setattr("bisect_vram.commands.triage.source.PUBLIC_API", f"{other.site}/api/v3")
    assert "print('late')" in shown("https://github.com/org/peft/issues/7")
    assert own.tokens == []
    own.refusal = 301, {"Location": other.site + ISSUE}, None  # The issue was moved.
    assert "gave an answer that is not GitHub's" in shown(f"{own.site}/org/peft/issues/7", 125)
    assert set(other.tokens) == {None}


@pytest.mark.parametrize("path", ["wiki", "pull/7#discussion_r1"])
def test_other_addresses_are_refused(servers, shown, path):
    assert "not the address of a GitHub issue" in shown(f"{servers[0].site}/org/peft/{path}")


@pytest.mark.parametrize(
    ("status", "headers", "message", "when"),
    [
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "3600"}, "", "after 01:00:00 UTC"),
        (403, {}, "You have exceeded a secondary rate limit", "in a few minutes"),
        (429, {"Retry-After": "60"}, "", "in 60 seconds"),
    ],
)
def test_the_rate_limit_is_named_and_not_blamed_on_the_token(
    servers, shown, capsys, tmp_path, status, headers, message, when
):
    servers[0].refusal = status, headers, {"message": message}
    save(matrix(), tmp_path / "night")
    assert cli.main(["report", "night", "--open-issues=o/r"]) == 125
    for text in (capsys.readouterr().err, shown(f"{servers[0].site}/org/peft/issues/7", 125)):
        assert "GitHub's rate limit was reached" in text and f"Try again {when}" in text and "token" not in text.lower()
