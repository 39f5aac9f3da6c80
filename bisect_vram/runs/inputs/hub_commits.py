"""Within one command, a branch on the Hub stands for one commit: in its runs, and in those from the cache.

Which repositories a script uses is known only once it has run. ``guest/hub/commits.py`` lists them.
"""

from __future__ import annotations

import os
import re
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from ...guest.protocol import HUB_COMMITS_FILE
from ...results.result import HubCommit, Measurement
from ...support import freshness
from ..job import Job

_PATIENCE = 3  # seconds, for a Hub that does not answer
_TRIES = 3
_asking = threading.Lock()


def _of_this_command() -> dict[str, str]:
    with _asking:
        return freshness.once("the commits of Hub branches", dict)


def read(folder: Path) -> list[HubCommit]:
    """What the processes of a run got."""
    seen = []
    with suppress(FileNotFoundError):
        for line in sorted(set((folder / HUB_COMMITS_FILE).read_bytes().splitlines())):
            with suppress(msgspec.DecodeError):  # A process was killed as it wrote.
                seen.append(msgspec.json.decode(line, type=HubCommit))
    asked = {(each.name, each.commit) for each in seen if each.endpoint}
    return [each for each in seen if each.endpoint or (each.name, each.commit) not in asked]


def held(job: Job, folder: Path, run: Callable[[Job], Measurement]) -> Measurement:
    """Run the job at this command's commits, into ``folder``.

    The first runs go side by side. If a branch moves between them, the one that ends later is made again.
    """
    commits = _of_this_command()
    for _ in range(_TRIES):
        measurement = run(replace(job, hub_commits=commits | job.hub_commits))
        if not (moved := _at_other_commits(measurement, job)):
            return measurement
        shutil.rmtree(folder)
        folder.mkdir()
    return Measurement(status="failed", reason=f"{moved[0]} kept changing on the Hub", cacheable=False)


def are_current(saved: Measurement, job: Job) -> bool:
    """Whether a cached measurement has this command's commits. While the Hub cannot be reached, its own will do."""
    commits = _of_this_command()
    for each in saved.hub_commits:
        if each.endpoint and each.name not in commits | job.hub_commits:
            with _asking:
                answer = freshness.once(("hub", each.name, each.endpoint), partial(_ask, each))
            if answer == "":
                return False  # Only a run can tell, perhaps with a token of the script's own.
            if answer:
                commits.setdefault(each.name, answer)
    return not _at_other_commits(saved, job)


def _at_other_commits(measurement: Measurement, job: Job) -> list[str]:
    commits = _of_this_command()
    return [
        each.name
        for each in measurement.hub_commits
        if each.commit != (job.hub_commits.get(each.name) or commits.setdefault(each.name, each.commit))
    ]


def _ask(seen: HubCommit) -> str | None:
    """Its commit today. The answer is empty if the Hub will not say, and None if the Hub cannot be reached."""
    unreachable: set[str] = freshness.once("Hubs that did not answer", set)
    if seen.endpoint in unreachable:
        return None
    import requests  # It is slow to import, and most commands never get here.

    repo, _, branch = seen.name.partition("@")
    path = repo if re.match(r"(datasets|spaces|kernels)/", repo) else f"models/{repo}"
    url = f"{seen.endpoint}/api/{path}/revision/{quote(branch or 'main', safe='')}"
    try:
        response = requests.get(url, headers=_login(seen.endpoint), timeout=_PATIENCE)
        if response.status_code >= 500 or response.status_code == 429:
            return None
        commit = response.json()["sha"] if response.ok else ""
    except (ValueError, LookupError, TypeError):
        return ""
    except requests.RequestException:
        unreachable.add(seen.endpoint)
        return None
    return commit if re.fullmatch(r"[0-9a-f]{40}", str(commit)) else ""


def _login(endpoint: str) -> dict[str, str]:
    """The user's token, found as huggingface_hub finds it. It is for their own Hub, not one that a script chose."""
    if endpoint != os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/"):
        return {}
    home = os.getenv("HF_HOME") or os.path.join(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    token = os.getenv("HF_TOKEN") or os.getenv("HUGGING_FACE_HUB_TOKEN") or ""
    with suppress(OSError, UnicodeError):
        token = token or Path(os.getenv("HF_TOKEN_PATH") or f"{home}/token").expanduser().read_text()
    return {"Authorization": f"Bearer {token.strip()}"} if token.strip() else {}
