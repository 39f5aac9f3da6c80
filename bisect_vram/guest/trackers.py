"""Keeps experiment trackers on this machine when the script itself names a server or an online mode.

Those that go by variables are kept local by ``runs/uploads.py``.
"""

from __future__ import annotations

import functools
import os
import re
from types import ModuleType
from typing import Any, Callable

from .imports import after_import
from .output import note

#: By module: the function that starts logging, the variable for its mode, and the modes that send nothing.
_MODES = {
    "wandb": ("init", "WANDB_MODE", ("disabled", "offline", "dryrun")),
    "swanlab": ("init", "SWANLAB_MODE", ("disabled", "offline", "local")),
    "neptune": ("Run.__init__", "NEPTUNE_MODE", ("debug", "offline", "read-only")),
}
#: By module: the function that starts logging, and its arguments that may name a server.
_SERVERS = {
    "trackio": ("init", ("space_id", "server_url", "dataset_id", "bucket_id", "webhook_url")),
    "aim": ("Run.__init__", ("repo",)),
}
_MLFLOW_STORES = {
    "mlflow.tracking._tracking_service.registry": "TrackingStoreRegistry._get_store_with_resolved_uri",
    "mlflow.tracking._model_registry.registry": "ModelRegistryStoreRegistry._get_store_with_resolved_uri",
}


def start(settings: None) -> None:
    for name, (function, *_) in _MODES.items():
        after_import(name, functools.partial(_wrap, function, _in_a_local_mode))
    for name, (function, _) in _SERVERS.items():
        after_import(name, functools.partial(_wrap, function, _without_a_server))
    for name, function in _MLFLOW_STORES.items():
        after_import(name, functools.partial(_wrap, function, _with_a_local_store))


def _wrap(path: str, handler: Callable[..., Any], module: ModuleType) -> None:
    """A script's own ``aim.py``, say, has no such function, and is left alone."""
    kind, _, name = path.rpartition(".")
    owner = getattr(module, kind, None) if kind else module
    original = getattr(owner, name, None)
    if owner is None or original is None:
        return

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return handler(module.__name__, original, args, kwargs)

    setattr(owner, name, wrapper)


def _tell(module: str) -> None:
    note("tracker", f"Nothing was sent to the server of {module.partition('.')[0]}: a measured run uploads nothing.")


def _in_a_local_mode(module: str, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    _, variable, local = _MODES[module]
    mode = kwargs.get("mode") or os.environ.get(variable)
    if mode not in local:
        _tell(module)
    return original(*args, **{**kwargs, "mode": mode if mode in local else local[0]})


def _without_a_server(module: str, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for name in _SERVERS[module][1]:
        if kwargs.get(name) and (module != "aim" or str(kwargs[name]).startswith("aim://")):
            _tell(module)
            del kwargs[name]
    return original(*args, **kwargs)


def _with_a_local_store(module: str, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def local(address: Any) -> Any:
        if not isinstance(address, str) or not re.match(r"databricks|uc:|arn:|(?!file:|sqlite)[\w+-]+://", address):
            return address
        _tell(module)
        os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"  # The other local store needs SQLAlchemy.
        return f"file://{os.environ.get('TMPDIR', '/tmp')}/mlruns"

    return original(*map(local, args), **{name: local(value) for name, value in kwargs.items()})
