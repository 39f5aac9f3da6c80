"""The variables that keep a virtual run's made-up results on this machine: from git's remotes, and from trackers."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ..guest import protocol
from ..support import cache

#: Without these, their trackers write to local files. Aim does so unless the script itself names a server.
_TRACKER_SERVERS = (
    "MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID",
    "TRACKIO_SPACE_ID", "TRACKIO_SERVER_URL", "TRACKIO_DATASET_ID", "TRACKIO_BUCKET_ID", "TRACKIO_WEBHOOK_URL",
)  # fmt: skip
_REMOTES = ("https://", "http://", "ssh://", "git://", "git@")


def kept_local(inherited: Mapping[str, str]) -> dict[str, str]:
    """The user's variables, changed so that nothing is pushed or logged to a server."""
    kept = {name: value for name, value in inherited.items() if name not in _TRACKER_SERVERS}
    if shutil.which("git", path=kept.get("PATH")):
        kept["PATH"] = os.pathsep.join([str(_git_stand_in()), kept.get("PATH", os.defpath)])
    # A push that gets round the stand-in, by an alias or by git's full path, fails for want of this transport.
    first = int(kept.get("GIT_CONFIG_COUNT") or 0)
    for number, prefix in enumerate(_REMOTES, first):
        kept[f"GIT_CONFIG_KEY_{number}"] = "url.no-push-from-a-virtual-gpu://.pushInsteadOf"
        kept[f"GIT_CONFIG_VALUE_{number}"] = prefix
    return kept | {"GIT_CONFIG_COUNT": str(first + len(_REMOTES))}


def _git_stand_in() -> Path:
    """A folder for ``PATH``. It is the same for every run, since runs with equal variables share a fork server."""
    command = shlex.join([sys.executable, "-I", "-S", os.path.join(protocol.FOLDER, "hub", "git.py")])

    def build(folder: Path) -> None:
        (folder / "git").write_text(f'#!/bin/sh\nexec {command} "$0" "$@"\n')
        (folder / "git").chmod(0o755)

    return cache.build_once(cache.area("virtual") / f"git-{cache.digest(command)}", build)
