"""Within one command, a branch on the Hub stands for one commit: in its runs, and in those from the cache.

Which repositories a script uses is known only once it has run. ``guest/hub/commits.py`` lists them.
Stand-ins are held in the same way, so that no run gets the real model, or another build, while others get the stand-in.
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
from ...workloads.stand_ins import HUB_ID
from ..job import Job

STOOD_IN = "stand-in"  # in place of a commit
_PATIENCE = 3  # seconds, for a Hub that does not answer
_TRIES = 3
_asking = threading.Lock()


def _of_this_command() -> dict[str, str]:
    with _asking:
        return freshness.once("the commits of Hub branches", dict)


def build_name(name: str, source: str) -> str:
    """Under this name, the build of a stand-in is held like a commit."""
    return f"{STOOD_IN} {name}={source}"


def of_the_hub(job: Job) -> dict[str, str]:
    """Its true commits."""
    return {name: commit for name, commit in job.hub_commits.items() if re.fullmatch(r"[0-9a-f]{40}", commit)}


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
    for name in _refused(saved, job):
        if not job.workload.untrusted and freshness.once(("readable", name), partial(_is_readable, name)):
            return False
    return not _at_other_commits(saved, job)


def _refused(measurement: Measurement, job: Job) -> list[str]:
    """The Hub ids that got a stand-in because the Hub would not give them."""
    found = (each for each in measurement.stand_ins if each.name not in job.workload.stand_ins)
    of_the_hub = (each for each in found if HUB_ID.fullmatch(each.name) and not os.path.isabs(each.source))
    return ["datasets/" * (each.kind == "data") + each.name for each in of_the_hub]


def _at_other_commits(measurement: Measurement, job: Job) -> list[str]:
    commits = _of_this_command()
    seen = [(each.name, each.commit) for each in measurement.hub_commits]
    seen += [(name, STOOD_IN) for name in _refused(measurement, job)]
    seen += [(build_name(each.name, each.source), each.build) for each in measurement.stand_ins if each.build]
    return [name for name, commit in seen if commit != (job.hub_commits.get(name) or commits.setdefault(name, commit))]


def _is_readable(repo: str) -> bool:
    """Whether the user has been let in since."""
    import requests

    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    for file in (
        () if os.environ.get("HF_HUB_OFFLINE", "0") != "0" else ("config.json", "model_index.json", ".gitattributes")
    ):
        try:
            answer = requests.head(
                f"{endpoint}/{repo}/resolve/main/{file}", headers=_login(endpoint), timeout=_PATIENCE
            )
        except requests.RequestException:
            return False
        if answer.status_code != 404:
            return answer.ok
    return False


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
