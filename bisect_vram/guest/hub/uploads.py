"""Keeps a run from changing anything on the Hub: no version that is tried may replace the user's model.

The guard is in the HTTP clients, where every request that is not a read is answered with success and never sent.
hf_xet uploads from native code, so it is kept from its token. For git, see ``guest/senders.py``.
"""

from __future__ import annotations

import io
import json
import os
import re
import sys
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..imports import after_import
from ..output import note

#: These would hash every file, or hand it to hf_xet, before they came to a request. Not every release has them all.
SKIPPED = (
    "create_commit", "upload_file", "upload_folder", "upload_large_folder", "preupload_lfs_files", "_batch_bucket_files"
)  # fmt: skip
_HUB_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")
_READS_BY_POST = re.compile(r"/api/\w+/[^/]+(/[^/]+)?/paths-info(/[^/]+)?$|/oauth/token$|\.git/git-upload-pack$")
_WHY = "a measured run uploads nothing"
_NO_COMMIT = "0" * 40
_NO_OWNER = "not-uploaded"
_created: set[str] = set()  # the repositories that the script believes it has made, without their owners


class _Answer(NamedTuple):
    status: int
    body: object
    error_code: str = ""

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": "application/json", **({"X-Error-Code": self.error_code} if self.error_code else {})}


def start() -> None:
    after_import("requests.adapters", _guard_requests)
    for name in ("httpx", "httpx2"):
        after_import(name, _guard_httpx)
    after_import("huggingface_hub.utils._xet", _guard_xet)


def _is_for_hub(request: Any) -> bool:
    url = urlsplit(str(request.url))
    constants = sys.modules.get("huggingface_hub.constants")
    endpoint = getattr(constants, "ENDPOINT", None) or os.environ.get("HF_ENDPOINT", "")
    # ``HfApi(endpoint=...)`` may name any server.
    from_library = "hf_hub/" in request.headers.get("user-agent", "") and re.match(r"/api/|.*\.git/", url.path)
    return url.hostname in _HUB_HOSTS or url.netloc == urlsplit(endpoint).netloc or bool(from_library)


def _instead_of(request: Any) -> _Answer | None:
    """The answer to a request that must not be sent."""
    url = urlsplit(str(request.url))
    reads = request.method in ("GET", "HEAD", "OPTIONS") or _READS_BY_POST.search(url.path)
    if (reads and "/xet-write-token" not in url.path) or not _is_for_hub(request):
        return None
    if not url.path.endswith("/validate-yaml"):  # A model card is checked before it is uploaded.
        note("hub-upload", f"A change to the Hub was skipped ({request.method} {url.path}): {_WHY}.")
    address = f"{url.scheme}://{url.netloc}"
    if url.path.endswith("/api/repos/create"):
        asked = json.loads(request.body if hasattr(request, "body") else request.read())
        kind = "" if asked.get("type") in (None, "model") else f"/{asked['type']}s"
        address += f"{kind}/{asked.get('organization') or _NO_OWNER}/{asked['name']}"
        _created.add(asked["name"])
    elif bucket := re.search(r"/api/buckets/([^/]+/[^/]+)$", url.path):
        address += f"/buckets/{bucket[1]}"
    return _Answer(200, {"url": address, "commitUrl": address, "commitOid": _NO_COMMIT})


def _as_if_created(request: Any, status: int) -> _Answer | None:
    """Libraries read a repository that they have just created. If the Hub does not know it, it is shown as empty."""
    if status not in (401, 404) or not _created or not _is_for_hub(request):
        return None
    path = urlsplit(str(request.url)).path
    found = re.search(rf"/([^/]+/(?:{'|'.join(map(re.escape, _created))}))(?:/([\w-]+)(?:/.*)?)?$", path)
    if found and found[2] == "resolve":
        return _Answer(404, {}, "EntryNotFound")
    if found and found[2] in ("tree", "paths-info", "commits"):
        return _Answer(200, [])
    if found and found[2] in (None, "revision"):
        return _Answer(200, {"id": found[1], "sha": _NO_COMMIT, "siblings": [], "private": True})
    return None


def _guard_requests(adapters: ModuleType) -> None:
    original = adapters.HTTPAdapter.send

    def send(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        answer = _instead_of(request)
        if answer is None:
            real = original(self, request, *args, **kwargs)
            answer = _as_if_created(request, real.status_code)
            if answer is None:
                return real
            real.close()
        response = adapters.Response()
        response.status_code, response.url, response.request = answer.status, request.url, request
        response.raw = io.BytesIO(json.dumps(answer.body).encode())
        response.headers.update(answer.headers)
        return response

    adapters.HTTPAdapter.send = send


def _guard_httpx(httpx: ModuleType) -> None:
    original, original_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    def respond(answer: _Answer) -> Any:
        return httpx.Response(answer.status, headers=answer.headers, json=answer.body)

    def handle(self: Any, request: Any) -> Any:
        answer = _instead_of(request)
        if answer is None:
            real = original(self, request)
            answer = _as_if_created(request, real.status_code)
            if answer is None:
                return real
            real.close()
        return respond(answer)

    async def handle_async(self: Any, request: Any) -> Any:
        answer = _instead_of(request)
        return respond(answer) if answer else await original_async(self, request)

    httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request = handle, handle_async


def _guard_xet(xet: Any) -> None:
    """Recent releases give hf_xet the address of its token, and it fetches that by itself."""
    original = getattr(xet, "xet_connection_info_refresh_url", None)

    def address(**arguments: Any) -> Any:
        if arguments["token_type"] == xet.XetTokenType.WRITE:
            raise PermissionError("bisect-vram lets nothing be uploaded to the Hub from a measured run")
        return original(**arguments)  # type: ignore[misc]

    if original:
        xet.xet_connection_info_refresh_url = address


class _NotUploaded(str):
    """Stands in for ``CommitInfo``, which is also a string."""

    commit_url = commit_message = commit_description = oid = repo_url = ""
    pr_url = pr_revision = pr_num = None


def skip(original: Any, request: dict[str, Any]) -> Any:
    target = request.get("repo_id") or request.get("bucket_id")
    note("hub-upload", f"An upload to {target} was skipped: {_WHY}.")
    if not request.get("run_as_future"):
        return _NotUploaded()
    from concurrent.futures import Future  # It imports logging, and this module is in every process of a run.

    future: Future[str] = Future()
    future.set_result(_NotUploaded())
    return future
