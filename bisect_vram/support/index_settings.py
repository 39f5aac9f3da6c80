"""The package indexes that the user has told uv or pip to use."""

from __future__ import annotations

import configparser
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from msgspec import Struct

from . import freshness
from .cache import digest
from .errors import InputError
from .toml import parse_toml

#: Variables that ``uv_env`` replaces.
_UV_VARIABLES = {
    "UV_INDEX_URL": "default",
    "UV_DEFAULT_INDEX": "default",
    "UV_INDEX": "extra",
    "UV_EXTRA_INDEX_URL": "extra",
    "UV_FIND_LINKS": "find_links",
    "UV_INSECURE_HOST": "insecure_hosts",
    "UV_INDEX_STRATEGY": "strategy",
}
_KEYS = {
    "index-url": "default",
    "extra-index-url": "extra",
    "find-links": "find_links",
    "no-index": "no_index",
    "trusted-host": "insecure_hosts",
    "allow-insecure-host": "insecure_hosts",
    "index-strategy": "strategy",
    "keyring-provider": "keyring",
    "cert": "cert",
    "offline": "offline",
    "native-tls": "system_certs",
    "system-certs": "system_certs",
}
_PIP_KEYS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert")
_LISTS = ("extra", "find_links", "insecure_hosts")

#: One source of settings: the values of each field that it sets.
Layer = dict[str, list[str]]


class IndexSettings(Struct, kw_only=True, frozen=True):
    """URLs here may hold credentials: pass them through ``redact`` before showing them."""

    default: str | None = None  # None is the public index
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    strategy: str = "first-index"
    insecure_hosts: tuple[str, ...] = ()
    cert: str | None = None
    system_certs: bool = False
    keyring: str | None = None
    offline: bool = False

    @property
    def key(self) -> str:
        """Changes with where packages come from, and not with a password."""
        places = [[redact(url) for url in urls] for urls in ([self.default or ""], self.extra, self.find_links)]
        return digest(places, self.no_index, self.strategy)

    def uv_args(self) -> list[str]:
        """Options for ``uv pip --no-config``. They hold no URL, so they need ``uv_env`` beside them."""
        return ["--no-index"] if self.no_index else []

    def uv_env(self) -> dict[str, str]:
        """This process's variables, with those about indexes replaced: the whole environment for uv."""
        chosen = {
            "UV_DEFAULT_INDEX": self.default,
            "UV_INDEX": " ".join(self.extra),
            "UV_FIND_LINKS": ",".join(url.replace(",", "%2C") for url in self.find_links),
            "UV_INDEX_STRATEGY": self.strategy,
            "UV_INSECURE_HOST": " ".join(self.insecure_hosts),
            "UV_KEYRING_PROVIDER": self.keyring,
            "UV_OFFLINE": "1" if self.offline else None,
            "UV_SYSTEM_CERTS": "1" if self.system_certs else None,
            "SSL_CERT_FILE": self.cert,
        }
        kept = {name: value for name, value in os.environ.items() if name not in _UV_VARIABLES}
        return kept | {name: value for name, value in chosen.items() if value}


def settings() -> IndexSettings:
    """Every cache key asks for these, so a command reads their files once."""
    return freshness.once(("index settings", os.getcwd(), *os.environ.items()), _read_settings)


def _read_settings() -> IndexSettings:
    """Variables beat files, and uv's beat pip's. Extra indexes and links add up."""
    pip_variables, pip_files = _pip_variables(), _pip_files()
    layers = [_uv_variables(), pip_variables, *_uv_files(), pip_files]

    def first(field: str) -> str | None:
        return next((layer[field][-1] for layer in layers if layer.get(field)), None)

    def every(field: str) -> tuple[str, ...]:
        values = dict.fromkeys(value for layer in layers for value in layer.get(field, ()))
        return tuple(value for value in values if (path := local_path(value)) is None or path.exists())

    extra = every("extra")
    # pip takes the best version from all its indexes; uv stops at the first that knows the name.
    like_pip = any(url in layer.get("extra", ()) for layer in (pip_variables, pip_files) for url in extra)
    cert = os.environ.get("SSL_CERT_FILE") or first("cert") or os.environ.get("REQUESTS_CA_BUNDLE")
    return IndexSettings(
        default=first("default"),
        extra=extra,
        find_links=every("find_links"),
        no_index=_is_on(first("no_index")),
        strategy=first("strategy") or ("unsafe-best-match" if like_pip else "first-index"),
        insecure_hosts=every("insecure_hosts"),
        cert=cert if cert and os.path.isfile(cert) else None,
        system_certs=_is_on(first("system_certs")),
        keyring=first("keyring"),
        offline=_is_on(os.environ.get("UV_OFFLINE") or first("offline")),
    )


def redact(text: str) -> str:
    """Text with the user names, passwords and queries taken out of its URLs."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"`]*", r"\1", text)


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def _is_on(value: str | None) -> bool:
    return (value or "").lower() in ("1", "true", "yes", "on", "y", "t")


def _add(layer: Layer, field: str, values: list[str], base: Path | None = None) -> None:
    values = [value.strip() for value in values if value.strip()]
    if field in ("default", "extra", "find_links"):
        values = [_as_url(value, base or Path.cwd()) for value in values]
    layer.setdefault(field, []).extend(values)


def _as_url(place: str, base: Path) -> str:
    if not re.match(r"file:|[A-Za-z][\w+.-]*://", place):
        return (base / os.path.expanduser(place)).absolute().as_uri()
    try:
        urlsplit(place).port  # noqa: B018 (reading the port validates it)
    except ValueError:
        raise InputError(f"The index {redact(place)} is not a valid URL.", "Check your uv and pip settings.") from None
    return place.replace(" ", "%20")


def _signed_in(name: str, url: str) -> str:
    """uv takes a named index's credentials from variables."""
    prefix = "UV_INDEX_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
    user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return redact(url).replace("://", f"://{user}:{password}@", 1) if name and (user or password) else url


def _uv_variables() -> Layer:
    layer: Layer = {}
    for variable, field in _UV_VARIABLES.items():
        text = os.environ.get(variable, "")
        values = text.split(",") if field == "find_links" else text.split() if field in _LISTS else [text]
        named = [re.fullmatch(r"(?:([\w.-]+)=)?(.*)", value, re.DOTALL) for value in values]
        _add(layer, field, [_signed_in(match[1] or "", match[2]) for match in named if match])
    return layer


def _pip_layer(values: dict[str, str]) -> Layer:
    layer: Layer = {}
    for key in _PIP_KEYS:
        text = values.get(key, "")
        _add(layer, _KEYS[key], text.split() if _KEYS[key] in _LISTS else [text])
    return layer


def _pip_variables() -> Layer:
    return _pip_layer({key: os.environ.get("PIP_" + key.upper().replace("-", "_"), "") for key in _PIP_KEYS})


def _system_folders() -> list[Path]:
    return [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep) if folder]


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _pip_files() -> Layer:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return {}
    paths = [*(folder / "pip" / "pip.conf" for folder in _system_folders()), Path("/etc/pip.conf")]
    if not (named and os.path.exists(named)):
        paths += [Path(os.path.expanduser("~/.pip/pip.conf")), _user_folder() / "pip" / "pip.conf"]
    paths += [Path(sys.prefix) / "pip.conf", *([Path(named)] if named else [])]
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):  # Their text quotes the line, which may hold a password.
            raise InputError(f"pip's settings in {path} cannot be read.", "`pip config list` shows why.") from None
    sections = [parser[name] for name in ("global", "install") if name in parser]
    return _pip_layer({key.replace("_", "-").lstrip("-"): text for part in sections for key, text in part.items()})


def _uv_files() -> Iterator[Layer]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(named)]
    elif _is_on(os.environ.get("UV_NO_CONFIG")):
        return
    else:
        here = Path.cwd()
        nearby = (folder / name for folder in (here, *here.parents) for name in ("uv.toml", "pyproject.toml"))
        project = next(([path] for path in nearby if _uv_table(path) is not None), [])
        paths = project + [folder / "uv" / "uv.toml" for folder in (_user_folder(), *_system_folders(), Path("/etc"))]
    for path in paths:
        table = _uv_table(path) or {}
        try:
            yield from (_uv_layer(part, path.parent) for part in (table.get("pip", {}), table) if part)
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"The index settings in {path} are not in a form that uv accepts.") from None


def _uv_table(path: Path) -> dict[str, Any] | None:
    shared = path.name == "pyproject.toml"
    try:
        table = parse_toml(path.read_text(encoding="utf-8-sig"))
        return dict(table["tool"]["uv"]) if shared else table
    except (OSError, KeyError, TypeError):
        return None
    except ValueError as error:
        if shared:  # uv, too, goes on past a broken project file.
            return None
        raise InputError(f"uv's settings in {path} cannot be read: {error}") from None


def _uv_layer(table: dict[str, Any], base: Path) -> Layer:
    layer: Layer = {}
    for key, field in _KEYS.items():
        value = table.get(key, [])
        _add(layer, field, [str(item) for item in (value if isinstance(value, list) else [value])], base)
    for index in table.get("index", []):
        if not index.get("explicit"):
            field = "find_links" if index.get("format") == "flat" else "default" if index.get("default") else "extra"
            _add(layer, field, [_signed_in(index.get("name", ""), index["url"])], base)
    return layer
