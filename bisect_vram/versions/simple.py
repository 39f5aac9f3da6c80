"""Asking indexes for a project's files. Slow to import, so it is loaded only when the cache will not do."""

from __future__ import annotations

import io
import time
import warnings
import zipfile
from datetime import datetime, timezone
from email.parser import BytesHeaderParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import msgspec
import requests
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ..support.errors import Error, InputError, TransientError
from ..support.index_settings import Settings, local_path, redact

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.5, text/html;q=0.1"
_PAUSES = (0.3, 1.0)  # between attempts
_LONGEST_PAUSE = 5.0
_TIMEOUT = (10.0, 30.0)  # to connect, and between two reads
_LARGEST_WHEEL = 50 << 20  # that is downloaded for its metadata
_HINT = "Check the network, and the index in your uv or pip settings; then run the same command again."


class File(msgspec.Struct, rename="kebab"):
    """One wheel or source archive, as the JSON form of the simple API has it."""

    filename: str
    url: str = ""
    requires_python: str | None = None
    yanked: bool | str | None = False
    upload_time: str | None = None
    size: int | None = None

    @property
    def uploaded(self) -> datetime | None:
        try:
            moment = msgspec.convert(self.upload_time, datetime)
        except msgspec.ValidationError:
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


class _Page(msgspec.Struct):
    files: list[File]


def project_files(package: str, settings: Settings) -> dict[Version, list[File]]:
    """The files that uv would choose among, by version."""
    found: dict[Version, list[File]] = {}

    def add(files: list[File]) -> None:
        for file in files:
            if version := _version_of(file.filename, package):
                found.setdefault(version, []).append(file)

    refusal = None
    for index in () if settings.no_index else (*settings.extra, settings.default or _public_index()):
        address = urlsplit(index)
        try:
            add(_list(address._replace(path=f"{address.path.rstrip('/')}/{package}/").geturl(), settings))
        except _Forbidden as error:  # Some indexes answer so for a name that they lack.
            refusal = error
        if found and settings.strategy == "first-index":
            break
    for place in settings.find_links:
        add(_list(place, settings))
    if refusal and not found:
        raise refusal
    return found


def project_urls(package: str, settings: Settings) -> list[str]:
    """The links in the newest wheel's metadata, those labelled as its source first."""
    files = project_files(package, settings)
    wheels = (file for version in sorted(files, reverse=True) for file in files[version])
    wheel = next((file for file in wheels if file.filename.endswith(".whl")), None)
    headers = BytesHeaderParser().parsebytes(_wheel_metadata(wheel, settings) if wheel else b"")
    links = [str(entry).partition(",")[::2] for entry in headers.get_all("Project-URL", [])]
    links += [("", str(entry)) for entry in headers.get_all("Home-page", [])]
    links.sort(key=lambda link: not any(word in link[0].lower() for word in ("source", "repo", "code", "git")))
    return [url.strip() for label, url in links if not any(word in label.lower() for word in ("fund", "sponsor"))]


class _Forbidden(InputError):
    pass


def _public_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT


def _version_of(filename: str, package: str) -> Version | None:
    try:
        name, version = (parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename)(filename)[:2]
    except ValueError:
        return None
    return version if canonicalize_name(name) == package else None


def _list(url: str, settings: Settings) -> list[File]:
    if path := local_path(url):
        return _list_folder(path)
    response = _get(url, settings)
    if response is None:
        return []
    if "json" not in response.headers.get("content-type", ""):
        return _links(response.content, response.url)
    try:
        files = msgspec.json.decode(response.content, type=_Page).files
    except (msgspec.DecodeError, UnicodeError):
        raise TransientError(f"The index at {redact(url)} did not answer with a list of files.", _HINT) from None
    return [msgspec.structs.replace(file, url=urljoin(response.url, file.url)) for file in files]


def _list_folder(path: Path) -> list[File]:
    page = path / "index.html" if path.is_dir() else path
    try:
        if page.is_file():
            return _links(page.read_bytes(), page.as_uri())
        return [File(entry.name, entry.as_uri()) for entry in path.iterdir()] if path.is_dir() else []
    except OSError as error:
        raise Error(f"The index in {path} cannot be read: {error.strerror}.") from None


def _links(html: bytes, url: str) -> list[File]:
    from pypi_simple import RepositoryPage

    return [
        File(
            filename=unquote(urlsplit(link.url).path.rpartition("/")[2]),
            url=link.url,
            requires_python=link.get_str_attrib("data-requires-python"),
            yanked="data-yanked" in link.attrs,
            upload_time=link.get_str_attrib("data-upload-time"),
        )
        for link in RepositoryPage.from_html(html, base_url=url).links
    ]


def _wheel_metadata(wheel: File, settings: Settings) -> bytes:
    url = urldefrag(wheel.url).url
    archive: Path | io.BytesIO | None = local_path(url)
    if archive is None:
        if response := _get(url + ".metadata", settings):
            return response.content
        if (wheel.size or 0) > _LARGEST_WHEEL or not (response := _get(url, settings)):
            return b""
        archive = io.BytesIO(response.content)
    try:
        with zipfile.ZipFile(archive) as opened:
            return next((opened.read(name) for name in opened.namelist() if name.endswith(".dist-info/METADATA")), b"")
    except (OSError, zipfile.BadZipFile):
        return b""


def _get(url: str, settings: Settings) -> requests.Response | None:
    """None if nothing is there. A busy or failing server is tried again, briefly."""
    shown, address = redact(url), urlsplit(url)
    if settings.offline:
        raise TransientError(f"The index at {shown} is needed, but uv is set to work offline.", "Unset UV_OFFLINE.")
    insecure = {redact(host).rpartition("://")[2].strip("/") for host in settings.insecure_hosts}
    trusted = bool(insecure & {address.hostname, f"{address.hostname}:{address.port}"})
    verify: bool | str = False if trusted else settings.cert or True
    for pause in (*_PAUSES, 0.0):
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Unverified HTTPS request")
                response = requests.get(url, headers={"Accept": _ACCEPT}, timeout=_TIMEOUT, verify=verify)
        except requests.RequestException as error:
            problem = _describe(error)
        else:
            if response.ok:
                return response
            if response.status_code in (404, 410):
                return None
            problem = f"it answered {response.status_code}"
            if response.status_code in (401, 403):
                kind = _Forbidden if response.status_code == 403 else InputError
                hint = "Put its credentials in the index's URL, or in ~/.netrc."
                raise kind(f"The index at {shown} refused access: {problem}.", hint)
            asked = response.headers.get("Retry-After", "")
            if pause and asked.isdecimal():
                pause = min(float(asked), _LONGEST_PAUSE)
        time.sleep(pause)
    raise TransientError(f"The index at {shown} cannot be reached: {problem}.", _HINT)


def _describe(error: requests.RequestException) -> str:
    """Never the exception's own text, which may hold the URL's credentials."""
    kinds = (
        (requests.Timeout, "it timed out"),
        (requests.exceptions.SSLError, "its certificate is not trusted"),
        (requests.exceptions.ProxyError, "the proxy failed"),
        (requests.ConnectionError, "the connection failed"),
        (ValueError, "its URL is not valid"),
    )
    return next((text for kind, text in kinds if isinstance(error, kind)), "its answer was cut short")
