"""A private Ray cluster on loopback, which ends with this process."""

from __future__ import annotations

import os
import secrets
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...support.errors import Error
from ...support.processes import supervise

REAL_HOME = "BISECT_VRAM_REAL_HOME"  # tasks restore HOME from it, since a private cluster runs with another
_START_SECONDS = 300
_OPTIONS = (
    "--block",
    "--node-ip-address=127.0.0.1",
    "--disable-usage-stats",
    "--dashboard-agent-listen-port=0",
    "--include-log-monitor=false",
    "--min-worker-port=0",
    "--max-worker-port=0",
    f"--object-store-memory={256 << 20}",
)


def is_configured() -> bool:
    """Whether the user has named a cluster, or started one here."""
    base = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    return bool(os.environ.get("RAY_ADDRESS")) or Path(base, "ray", "ray_current_cluster").exists()


def private_variables() -> dict[str, str]:
    """For the nodes and the driver of one private cluster. Ray reads them when it is imported."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray to loopback.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def prepare_home(folder: str) -> None:
    """Without this file in its ``HOME``, a head asks cloud metadata services where it is, even with statistics off."""
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}\n")


@contextmanager
def head() -> Iterator[str]:
    """Yields the cluster's address."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder:
        prepare_home(folder)
        own = ["--head", f"--port={port}", "--include-dashboard=false", "--no-monitor", f"--temp-dir={folder}"]
        with _node(own, {REAL_HOME: str(Path.home()), "HOME": folder}):
            yield f"127.0.0.1:{port}"


@contextmanager
def _node(options: Sequence[str], variables: Mapping[str, str]) -> Iterator[None]:
    """``ray start``. Leaving the block kills the node and all that runs on it."""
    output, settled, stop = bytearray(), threading.Event(), threading.Event()

    def collect(data: bytes, error: bool) -> None:
        if not settled.is_set():
            output.extend(data)
            if b"Ray runtime started" in output:
                settled.set()

    def run() -> None:
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", *_OPTIONS, *options]
        env = {**os.environ, **variables, "PYTHONUNBUFFERED": "1"}
        try:
            supervise(command, env=env, on_output=collect, on_tick=lambda pid: not stop.is_set())
        finally:
            stop.set()
            settled.set()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        if not settled.wait(_START_SECONDS) or stop.is_set():
            raise Error(f"Ray did not start:\n{output[-2000:].decode(errors='replace')}")
        yield
    finally:
        stop.set()
        thread.join()
