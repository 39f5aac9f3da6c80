"""Refuses HTTP requests that would store or delete something, at any server: a bucket, a signed address, WebDAV.

The guard is where each of Python's HTTP stacks writes a request's head, so it covers every SDK that is built on one.
"""

from __future__ import annotations

import re
from types import ModuleType
from typing import Any

from .imports import after_import

_READS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "CONNECT")
#: A POST may also be a question, as to a reward model or a login. These are the kinds of body that questions have.
_QUESTION = re.compile(r"(?im)^content-type:.*(json|urlencoded|text/|git-upload-pack)|^POST \S*[?&]select\b")
_BODY = re.compile(r"(?im)^(content-length: *[1-9]|transfer-encoding:)")
_OF_A_BUCKET = re.compile(r"/storage/v1/|[?&](uploads|uploadId|delete)\b")


def start(settings: None) -> None:
    after_import("http.client", _guard_standard_library)  # under urllib, requests, boto3 and Azure's SDK
    after_import("h11", _guard_h11)  # under httpx
    after_import("aiohttp.http_writer", _guard_aiohttp)  # under fsspec's file systems


def _check(head: str) -> None:
    method, target = head.split()[:2]
    asks = method == "POST" and not _OF_A_BUCKET.search(target) and (_QUESTION.search(head) or not _BODY.search(head))
    if method not in _READS and not asks:
        # Not an OSError, which clients try again.
        raise RuntimeError(f"bisect-vram sends {method} {target.partition('?')[0]} only with --cloud-credentials")


def _guard_standard_library(client: ModuleType) -> None:
    original = client.HTTPConnection.endheaders

    def endheaders(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._buffer:
            _check(b"\n".join(self._buffer).decode("latin-1"))
        return original(self, *args, **kwargs)

    client.HTTPConnection.endheaders = endheaders


def _guard_h11(h11: ModuleType) -> None:
    original = h11.Connection.send

    def send(self: Any, event: Any) -> Any:
        if isinstance(event, h11.Request):
            _check(b"\n".join([event.method + b" " + event.target, *map(b": ".join, event.headers)]).decode("latin-1"))
        return original(self, event)

    h11.Connection.send = send


def _guard_aiohttp(writer: ModuleType) -> None:
    original = writer.StreamWriter.write_headers

    async def write_headers(self: Any, first_line: str, headers: Any) -> Any:
        if not first_line.startswith("HTTP/"):  # which would be a server's answer
            _check("\n".join([first_line, *map(": ".join, headers.items())]))
        return await original(self, first_line, headers)

    writer.StreamWriter.write_headers = write_headers
