"""One file on the Hub, read in pieces through huggingface_hub's own client, with its token, proxy and certificates."""

from __future__ import annotations

import importlib
import inspect
import re
import time
from functools import partial
from typing import Any, Callable
from urllib.parse import urlsplit

from .sparse import NotHollowable

_PAUSES = (1, 4)
_TIMEOUT = 60
_LONGEST_WAIT = 310  # seconds; the Hub counts requests in windows of five minutes


class RemoteFile:
    def __init__(self, request: dict[str, Any], filename: str) -> None:
        """``request`` holds the arguments of ``hf_hub_download``."""
        files = importlib.import_module("huggingface_hub.file_download")
        self._utils = importlib.import_module("huggingface_hub.utils")
        token = request.get("token")
        given = {**request, "token": request.get("use_auth_token") if token is None else token}
        given.update(filename=filename, subfolder=None)

        located = {**given, "url": _call(files.hf_hub_url, given)}
        # Asked for a Xet file's own details, as huggingface_hub 2.8 asks by default, the Hub does not name its storage.
        located["headers"] = {"Accept": "*/*", **(request.get("headers") or {})}
        metadata = _within_rate_limit(lambda: _call(files.get_hf_file_metadata, located))
        self.commit: str = metadata.commit_hash
        if not re.fullmatch(r"[0-9a-f]{40}", self.commit or ""):
            raise NotHollowable("the server does not give its commit")
        self._url = _call(files.hf_hub_url, {**given, "revision": self.commit})
        self._headers = {**_call(self._utils.build_hf_headers, given), "Accept-Encoding": "identity"}
        # The Hub limits requests to ``resolve``, but not those to the storage that it redirects to.
        location = getattr(metadata, "location", None) or self._url
        self._storage = location if urlsplit(location).netloc != urlsplit(self._url).netloc else None
        self.size: int = getattr(metadata, "size", None) or 0
        if not self.size:
            self.read(0, 1)  # Any answer to a range holds the size.

    def read(self, offset: int, length: int) -> bytes:
        pauses = list(_PAUSES)
        while True:
            storage = self._storage
            try:
                return bytes(_within_rate_limit(partial(self._read, storage, offset, length)))
            except NotHollowable:
                raise
            except Exception as error:  # requests and httpx share no base class.
                if is_refusal(error) and storage:
                    self._storage = None  # Its signature has expired, or was good for one kind of request only.
                elif is_refusal(error) or status_of(error) == 416:
                    raise NotHollowable(f"the server refused a part of it ({status_of(error)})") from error
                elif pauses:
                    time.sleep(pauses.pop(0))
                else:
                    raise

    def _read(self, storage: str | None, offset: int, length: int) -> bytes:
        """The token is not for the storage. Both clients drop it when they follow a redirect to another host."""
        headers = {
            name: value for name, value in self._headers.items() if not storage or name.lower() != "authorization"
        }
        headers["Range"] = f"bytes={offset}-{offset + length - 1}"
        url = storage or self._url
        client = (
            self._utils.get_session() if hasattr(self._utils, "get_session") else importlib.import_module("requests")
        )
        if callable(getattr(client, "stream", None)):
            opened = client.stream("GET", url, headers=headers, timeout=_TIMEOUT, follow_redirects=True)
        else:
            opened = client.get(url, headers=headers, timeout=_TIMEOUT, stream=True)
        with opened as response:
            response.raise_for_status()
            if response.status_code == 206:
                self.size = self.size or int(response.headers["Content-Range"].rpartition("/")[2])
            elif length != self.size:
                raise NotHollowable("the server does not serve parts of files")
            data: bytes = response.read() if hasattr(response, "read") else response.content
        if len(data) != length:
            raise ConnectionError(f"{len(data)} of {length} bytes arrived")
        return data


def _within_rate_limit(request: Callable[[], Any]) -> Any:
    """After a 429, wait as long as the server says, and ask once more."""
    try:
        return request()
    except Exception as error:
        headers = getattr(getattr(error, "response", None), "headers", {})
        said = re.search(r"\bt=(\d+)", headers.get("RateLimit", "")) or re.fullmatch(
            r"(\d+)", headers.get("Retry-After", "")
        )
        if status_of(error) != 429 or not said or int(said[1]) > _LONGEST_WAIT:
            raise
    time.sleep(int(said[1]) + 1)
    return request()


def status_of(error: BaseException) -> int | None:
    """huggingface_hub wraps any status that lacks the Hub's own error header, as a mirror's 404 does."""
    status: int | None = getattr(getattr(error, "response", None), "status_code", None)
    return status_of(error.__cause__) if status is None and error.__cause__ else status


def is_refusal(error: BaseException) -> bool:
    """The server answered, and would answer the same again."""
    return status_of(error) in (400, 401, 403, 404, 410)


def _call(function: Any, arguments: dict[str, Any]) -> Any:
    """Call with those of the arguments that this release knows."""
    known = inspect.signature(function).parameters
    if "token" not in known:
        arguments = {**arguments, "use_auth_token": arguments["token"]}
    return function(**{name: value for name, value in arguments.items() if name in known and value is not None})
