"""The first step: refuse inputs that do not go together, and name what the later steps save."""

from __future__ import annotations

import os
import re

from ..support import cache
from ..support.errors import InputError
from . import night, runner


def check() -> None:
    mode, name, shard = (os.environ[each] for each in ("MODE", "NAME", "SHARD"))
    if mode not in ("matrix", "pull-request"):
        raise InputError("mode is matrix or pull-request.")
    if not (re.fullmatch(r"[A-Za-z0-9_-]+", name) and re.fullmatch(r"([0-9]+/[0-9]+)?", shard)):
        raise InputError("name takes letters, digits, - and _, and shard is written I/N.")
    if mode == "matrix":
        if not re.fullmatch(r"([A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*)?", os.environ["BRANCH"]):
            raise InputError("history-branch takes letters, digits, -, _ and /.")
        night.clear_state()
        part = shard and f".shard-{shard.replace('/', '-of-')}"
    else:
        if shard or runner.is_true("MERGE") or runner.is_true("ISSUES"):
            raise InputError("shard, merge and open-issues are for a matrix.")
        if os.environ["GITHUB_EVENT_NAME"] != "pull_request":
            raise InputError(
                "This mode runs the pull request's code, so it is for the pull_request event alone.",
                "Other events hold secrets.",
            )
        part = ".pull-request"
    runner.set_outputs(out=runner.out(), label=f"bisect-vram.{name}{part}", cache=cache.root())
