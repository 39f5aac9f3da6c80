"""Keeping the user's tokens out of a stranger's run. This is no sandbox: the run can read what the user can."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ..support.scrub import Scrubber
from ..support.secrets import REDACTED

#: These hold no secret, but tell a library where one is saved.
_LEADS_TO_A_LOGIN = re.compile(
    r"XDG_\w+_HOME|NETRC|KUBECONFIG|SSH_AUTH_SOCK|\w*ASKPASS|GIT_CONFIG\w*|\w*(TOKENS?|CREDENTIALS?|KEY)_(PATH|FILE)"
)
#: A password that is also a folder's name must not cost the run these.
_NEEDED = re.compile(r"PATH|PYTHONPATH|LD_LIBRARY_PATH|LD_PRELOAD|TMPDIR|BISECT_VRAM_\w+")


def _without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """A variable stays only if a published report could show it."""
    scrub = Scrubber()
    return {
        name: value
        for name, value in variables.items()
        if not _LEADS_TO_A_LOGIN.fullmatch(name)
        if _NEEDED.fullmatch(name) or REDACTED not in scrub(f"{name}={value}")
    }


def logged_out(variables: Mapping[str, str], home: Path) -> dict[str, str]:
    """With the empty ``home``, libraries find no saved Hub login, ``.netrc`` or the like. Downloaded models stay."""
    home.mkdir(exist_ok=True)
    hub = os.getenv("HF_HOME") or os.path.join(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    models = os.getenv("HF_HUB_CACHE") or os.getenv("HUGGINGFACE_HUB_CACHE") or os.path.join(hub, "hub")
    return _without_secrets(variables) | {
        "HOME": str(home),
        "HF_HOME": str(home / "huggingface"),
        "HF_HUB_CACHE": os.path.expanduser(models),
    }
