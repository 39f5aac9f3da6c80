"""Keeps what a run makes on this machine: from remotes, trackers and servers. For the Hub, see ``guest/hub``."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ..guest import protocol
from ..guest.protocol import Guest
from ..support import cache
from . import buckets

#: The values with which a tracker sends nothing, though a script can still call it. Any other becomes the first.
_LOCAL_MODES = {
    "WANDB_MODE": ("disabled", "offline", "dryrun"),
    "WANDB_ERROR_REPORTING": ("false",),
    "MLFLOW_DISABLE_TELEMETRY": ("true",),
    "SWANLAB_MODE": ("disabled", "offline", "local"),
    "NEPTUNE_MODE": ("debug", "offline", "read-only"),
    "COMET_START_ONLINE": ("0",),
    "COMET_AUTO_LOG_DISABLE": ("1",),
    "CLEARML_OFFLINE_MODE": ("1",),
    "DVC_STUDIO_OFFLINE": ("true",),
    "CODECARBON_SAVE_TO_API": ("false",),
}
#: Without these, their trackers write to local files.
_TRACKER_SERVERS = (
    "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID",
    "TRACKIO_SPACE_ID", "TRACKIO_SERVER_URL", "TRACKIO_DATASET_ID", "TRACKIO_BUCKET_ID", "TRACKIO_WEBHOOK_URL",
)  # fmt: skip
_REMOTES = ("https://", "http://", "ssh://", "git://", "git@")
#: ``guest/senders.py`` tells their uploads from their downloads.
_SENDERS = ("git", "curl", "wget", "scp", "sftp", "ssh", "rsync", "rclone", "azcopy")


def guests(declared: Mapping[str, str], cloud_credentials: bool) -> list[Guest]:
    """For what a script sets up by itself. A repro may have ``declared`` variables that ask for a tracker's server."""
    wants_a_tracker = not declared.items() <= _without_trackers(declared).items()
    return [Guest("trackers", None)] * (not wants_a_tracker) + [Guest("http_uploads", None)] * (not cloud_credentials)


def _without_trackers(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in variables.items() if name not in _TRACKER_SERVERS}
    return kept | {name: modes[0] for name, modes in _LOCAL_MODES.items() if kept.get(name) not in modes}


def kept_local(inherited: Mapping[str, str], cloud_credentials: bool = False) -> dict[str, str]:
    """The user's variables, changed so that nothing is pushed or logged to a server."""
    kept = _without_trackers(inherited if cloud_credentials else buckets.withheld(inherited))
    path = kept.get("PATH", os.defpath)
    if installed := [name for name in (["git"] if cloud_credentials else _SENDERS) if shutil.which(name, path=path)]:
        folder = str(_stand_ins(installed))
        kept |= {"PATH": os.pathsep.join([folder, path]), "BISECT_VRAM_SENDERS": folder}
    # A push that gets round the stand-in, as by an alias, fails for want of this transport.
    first = int(kept.get("GIT_CONFIG_COUNT") or 0)
    for number, prefix in enumerate(_REMOTES, first):
        kept[f"GIT_CONFIG_KEY_{number}"] = "url.no-push-from-a-measured-run://.pushInsteadOf"
        kept[f"GIT_CONFIG_VALUE_{number}"] = prefix
    return kept | {"GIT_CONFIG_COUNT": str(first + len(_REMOTES))}


def _stand_ins(programs: list[str]) -> Path:
    """A folder for ``PATH``. It is the same for every run, since runs with equal variables share a fork server."""
    command = shlex.join([sys.executable, "-I", "-S", os.path.join(protocol.FOLDER, "senders.py")])

    def build(folder: Path) -> None:
        for name in programs:
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$0" "$@"\n')
            (folder / name).chmod(0o755)

    return cache.build_once(cache.area("virtual") / f"senders-{cache.digest(command, programs)}", build)
