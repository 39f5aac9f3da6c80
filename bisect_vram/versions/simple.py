"""Asking indexes for a project's files. Slow to import, so it is loaded only when the cache will not do."""

from __future__ import annotations

import hashlib
import io
import re
import warnings
import zipfile
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
import requests
from packaging.metadata import parse_email
from packaging.version import Version
from pypi_simple import ACCEPT_JSON_PREFERRED, PYPI_SIMPLE_ENDPOINT, Link, RepositoryPage
from pypi_simple import DistributionPackage as File
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import ReadTimeoutError

from ..support.errors import Error, InputError, TransientError
from ..support.index_settings import IndexSettings, local_path, redact
from .packages import release_of

_BUSY = (408, 429, *range(500, 600))
_RETRY = Retry(2, backoff_factor=0.5, status_forcelist=_BUSY, raise_on_status=False, retry_after_max=5)
_TIMEOUT = (10.0, 30.0)  # to connect, and between two reads
_LARGEST_WHEEL = 50 << 20  # bytes; a larger wheel is not downloaded just to read its metadata
_HINT = "Check the network, and the index in your uv or pip settings; then run the same command again."


def project_files(package: str, settings: IndexSettings) -> dict[Version, list[File]]:
    """The files that uv would choose among, by version."""
    found: dict[Version, list[File]] = {}

    def add(files: list[File]) -> None:
        for file in files:
            if (release := release_of(file.filename)) and release[0] == package:
                found.setdefault(release[1], []).append(file)

    refusal = None
    for index in () if settings.no_index else (*settings.extra, settings.default or PYPI_SIMPLE_ENDPOINT):
        address = urlsplit(index)
        try:
            add(list_files(address._replace(path=f"{address.path.rstrip('/')}/{package}/").geturl(), settings))
        except _Forbidden as error:  # Some indexes answer so for a name that they lack.
            refusal = error
        if found and settings.strategy == "first-index":
            break
    for place in settings.find_links:
        add(list_files(place, settings))
    if refusal and not found:
        raise refusal
    return found


def project_urls(package: str, settings: IndexSettings) -> list[str]:
    """The links in the newest wheel's metadata, those labelled as its source first."""
    files = project_files(package, settings)
    wheels = (file for version in sorted(files, reverse=True) for file in files[version])
    wheel = next((file for file in wheels if file.filename.endswith(".whl")), None)
    metadata, _ = parse_email(_wheel_metadata(wheel, settings) if wheel else b"")
    links = [*metadata.get("project_urls", {}).items(), ("", metadata.get("home_page", ""))]
    links.sort(key=lambda link: not any(word in link[0].lower() for word in ("source", "repo", "code", "git")))
    return [url.strip() for label, url in links if not any(word in label.lower() for word in ("fund", "sponsor"))]


class _Forbidden(InputError):
    pass


def fingerprint(url: str, settings: IndexSettings) -> str:
    """Changes with the file at a URL: its checksum if it is small and has no ETag, else what the server says of it."""
    head = _get(url, settings, "HEAD")
    said = [head.headers.get(name, "") if head else "" for name in ("ETag", "Content-Length", "Last-Modified")]
    if said[0] or (said[1].isdigit() and int(said[1]) > _LARGEST_WHEEL):
        return " ".join(said)
    response = _get(url, settings)
    return hashlib.sha256(response.content).hexdigest() if response else ""


def list_files(url: str, settings: IndexSettings) -> list[File]:
    if path := local_path(url):
        return _list_folder(path)
    response = _get(url, settings)
    if response is None:
        return []
    if "json" in response.headers.get("content-type", ""):
        with suppress(ValueError, LookupError, TypeError):
            return [File.from_json_data(file, base_url=response.url) for file in response.json()["files"]]
    elif _is_whole_listing(response, files := _links(response.content, response.url)):
        return files
    raise TransientError(f"The index at {redact(url)} did not answer with a list of files.", _HINT)


def _is_whole_listing(response: requests.Response, files: list[File]) -> bool:
    """A maintenance or login page comes with status 200 too. An index's own page for no files has such a title."""
    page = response.content.lower()
    lists_files = any(release_of(file.filename) for file in files) or re.search(rb"links for|index of|listing", page)
    has_length = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    return bool(lists_files) and (has_length or b"<html" not in page or b"</html>" in page)


def _list_folder(path: Path) -> list[File]:
    page = path / "index.html" if path.is_dir() else path
    try:
        if page.is_file():
            return _links(page.read_bytes(), page.as_uri())
        return [_file(Link("", entry.as_uri(), {})) for entry in path.iterdir()] if path.is_dir() else []
    except OSError as error:
        raise Error(f"The index in {path} cannot be read: {error.strerror}.") from None


def _links(html: bytes, url: str) -> list[File]:
    return [_file(link) for link in RepositoryPage.from_html(html, base_url=url).links]


def _file(link: Link) -> File:
    """pypi-simple's own page reader drops the upload times of an HTML index, which date our environments."""
    file = File.from_link(Link(unquote(urlsplit(link.url).path.rpartition("/")[2]), link.url, link.attrs))
    with suppress(msgspec.ValidationError):
        file.upload_time = msgspec.convert(link.get_str_attrib("data-upload-time"), datetime)
    return file


def uploaded(file: File) -> datetime | None:
    moment = file.upload_time
    return moment and moment.replace(tzinfo=moment.tzinfo or timezone.utc)


def _wheel_metadata(wheel: File, settings: IndexSettings) -> bytes:
    archive: Path | io.BytesIO | None = local_path(wheel.url)
    if archive is None:
        if response := _get(wheel.metadata_url, settings):
            return response.content
        if (wheel.size or 0) > _LARGEST_WHEEL or not (response := _get(wheel.url, settings)):
            return b""
        archive = io.BytesIO(response.content)
    try:
        with zipfile.ZipFile(archive) as opened:
            return next((opened.read(name) for name in opened.namelist() if name.endswith(".dist-info/METADATA")), b"")
    except (OSError, zipfile.BadZipFile):
        return b""


def _get(url: str, settings: IndexSettings, method: str = "GET") -> requests.Response | None:
    """None if nothing is there. A busy or failing server is tried again, briefly."""
    shown, address = redact(url), urlsplit(url)
    if settings.offline:
        raise TransientError(f"The index at {shown} is needed, but uv is set to work offline.", "Unset UV_OFFLINE.")
    insecure = {redact(host).rpartition("://")[2].strip("/") for host in settings.insecure_hosts}
    trusted = bool(insecure & {address.hostname, f"{address.hostname}:{address.port}"})
    verify: bool | str = False if trusted else settings.cert or True
    try:
        with requests.Session() as session, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
            session.mount(f"{address.scheme}://", HTTPAdapter(max_retries=_RETRY))
            accept = {"Accept": ACCEPT_JSON_PREFERRED}
            response = session.request(method, url, headers=accept, timeout=_TIMEOUT, verify=verify)
    except requests.RequestException as error:
        raise TransientError(f"The index at {shown} cannot be reached: {_describe(error)}.", _HINT) from None
    status = response.status_code
    if status in (401, 403):
        hint = "Put its credentials in the index's URL, or in ~/.netrc."
        kind = _Forbidden if status == 403 else InputError
        raise kind(f"The index at {shown} refused access: it answered {status}.", hint)
    if not response.ok and status not in (404, 410):
        raise TransientError(f"The index at {shown} cannot be reached: it answered {status}.", _HINT)
    return response if response.ok else None


def _describe(error: requests.RequestException) -> str:
    """Never the exception's own text, which may hold the URL's credentials."""
    if error.args and isinstance(getattr(error.args[0], "reason", None), ReadTimeoutError):
        return "it timed out"
    kinds = (
        (requests.Timeout, "it timed out"),
        (requests.exceptions.SSLError, "its certificate is not trusted"),
        (requests.exceptions.ProxyError, "the proxy failed"),
        (requests.ConnectionError, "the connection failed"),
        (ValueError, "its URL is not valid"),
    )
    return next((text for kind, text in kinds if isinstance(error, kind)), "its answer was cut short")
