"""How a step talks to GitHub's runner, and runs the command line."""

from __future__ import annotations

import base64
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..results.saved import RESULT


def home() -> Path:
    """The Action's own folder, in which bisect-vram is installed."""
    return Path(os.environ["RUNNER_TEMP"], "bisect-vram")


def out() -> Path:
    return home() / "report"


def has_result() -> bool:
    return (out() / RESULT).is_file()


def is_true(name: str) -> bool:
    return os.environ[name] == "true"


def lines(name: str) -> list[str]:
    """An input that has one word a line."""
    return list(filter(None, map(str.strip, os.environ[name].split("\n"))))


def set_outputs(**values: object) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as stream:
        for name, value in values.items():
            print(f"{name}={str(value).lower() if isinstance(value, bool) else value}", file=stream)


def announce(level: str, message: str) -> None:
    """On one line, since a second could be a command to the runner."""
    print(f"::{level}::{' '.join(message.split()).replace('%', '%25')}", flush=True)


def git_login() -> dict[str, str]:
    """The token is in no file and no command line. GIT_CONFIG_COUNT would need a newer git than some images have."""
    key = f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader"
    login = base64.b64encode(f"x-access-token:{os.environ['TOKEN']}".encode()).decode()
    # The empty value drops any header that the checkout left.
    return {"GIT_CONFIG_PARAMETERS": f"'{key}=' '{key}=AUTHORIZATION: basic {login}'"}


def bisect_vram(*words: str | Path, folder: str | None = None, variables: Mapping[str, str] | None = None) -> int:
    """Its exit code, as a shell would give it. Both of its streams go to standard output, so they stay in order."""
    command = [home() / "bin/bisect-vram", *words]
    code = subprocess.run(command, cwd=folder, env=variables, stderr=subprocess.STDOUT).returncode
    return code if code >= 0 else 128 - code


def post(*flags: str) -> int:
    """Take the report to GitHub. The step summary is written already, and the log has the verdict."""
    variables = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
    words = ["report", str(out()), *flags, f"--report-url={os.environ['URL']}"]
    return subprocess.run([home() / "bin/bisect-vram", *words], env=variables, stdout=subprocess.DEVNULL).returncode
