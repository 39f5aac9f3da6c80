"""One file on the Hub, read in pieces through huggingface_hub's own client, with its token, proxy and certificates."""

from __future__ import annotations

import importlib
import inspect
import re
import time
from typing import Any

from .sparse import NotHollowable

_PAUSES = (1, 4)
_TIMEOUT = 60


class RemoteFile:
    def __init__(self, request: dict[str, Any], filename: str) -> None:
        """``request`` holds the arguments of ``hf_hub_download``."""
        files = importlib.import_module("huggingface_hub.file_download")
        self._utils = importlib.import_module("huggingface_hub.utils")
        token = request.get("token")
        given = {**request, "token": request.get("use_auth_token") if token is None else token}
        given.update(filename=filename, subfolder=None)

        metadata = _call(files.get_hf_file_metadata, {**given, "url": _call(files.hf_hub_url, given)})
        self.commit: str = metadata.commit_hash
        if not re.fullmatch(r"[0-9a-f]{40}", self.commit or ""):
            raise NotHollowable("the server does not give its commit")
        self._url = _call(files.hf_hub_url, {**given, "revision": self.commit})
        self._headers = {**_call(self._utils.build_hf_headers, given), "Accept-Encoding": "identity"}
        self.size: int = getattr(metadata, "size", None) or 0
        if not self.size:
            self.read(0, 1)  # Any answer to a range holds the size.

    def read(self, offset: int, length: int) -> bytes:
        for pause in _PAUSES:
            try:
                return self._read(offset, length)
            except NotHollowable:
                raise
            except Exception as error:  # requests and httpx share no base class.
                if is_refusal(error):
                    raise
                time.sleep(pause)
        return self._read(offset, length)

    def _read(self, offset: int, length: int) -> bytes:
        """Both clients drop the token when they follow a redirect to another host."""
        headers = {**self._headers, "Range": f"bytes={offset}-{offset + length - 1}"}
        client = (
            self._utils.get_session() if hasattr(self._utils, "get_session") else importlib.import_module("requests")
        )
        if callable(getattr(client, "stream", None)):
            opened = client.stream("GET", self._url, headers=headers, timeout=_TIMEOUT, follow_redirects=True)
        else:
            opened = client.get(self._url, headers=headers, timeout=_TIMEOUT, stream=True)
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
