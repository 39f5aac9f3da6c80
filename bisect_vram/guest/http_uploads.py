"""Refuses writes to S3 and GCS by a script that brings its own keys. The user's are withheld by ``runs/buckets.py``."""

from __future__ import annotations

import re
from types import ModuleType
from typing import Any

from .imports import after_import

_READS = ("GET", "HEAD")


def start(settings: None) -> None:
    after_import("botocore.endpoint", _guard_botocore)
    after_import("google.auth.transport.requests", _guard_google_storage)
    after_import("gcsfs.core", _guard_gcsfs)


def _refusal(service: str) -> Exception:
    """Not an ``OSError``, which clients try again."""
    return RuntimeError(f"bisect-vram lets a run write to {service} only with --cloud-credentials")


def _guard_botocore(endpoint: ModuleType) -> None:
    """This covers boto3, and aiobotocore and s3fs too."""
    original = endpoint.Endpoint.make_request

    def make_request(self: Any, operation: Any, request: dict[str, Any]) -> Any:
        writes = request["method"] not in _READS and operation.name != "SelectObjectContent"
        if writes and operation.service_model.service_name == "s3":
            raise _refusal("S3")
        return original(self, operation, request)

    endpoint.Endpoint.make_request = make_request


def _guard_google_storage(transport: ModuleType) -> None:
    original = transport.AuthorizedSession.request

    def request(self: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        if method.upper() not in _READS and re.search(r"/storage/v1\b|storage\.googleapis\.com/", url):
            raise _refusal("GCS")
        return original(self, method, url, *args, **kwargs)

    transport.AuthorizedSession.request = request


def _guard_gcsfs(core: ModuleType) -> None:
    original = core.GCSFileSystem._request

    async def request(self: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method.upper() not in _READS:
            raise _refusal("GCS")
        return await original(self, method, *args, **kwargs)

    core.GCSFileSystem._request = request
