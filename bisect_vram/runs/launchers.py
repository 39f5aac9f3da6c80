"""The command that starts a run's processes."""

from __future__ import annotations

import json
import socket
from pathlib import Path

from ..support.shipped import PACKAGE
from ..workloads.workload import Workload

_ENTRY = str(PACKAGE / "guest" / "boot" / "entry" / "run_script.py")
_LOOPBACK = "127.0.0.1"
LOOPBACK_VARIABLES = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((_LOOPBACK, 0))
        return int(listener.getsockname()[1])


def command(workload: Workload, python: Path, launcher_args: list[str], scratch: Path) -> list[str]:
    count = workload.processes
    if workload.launcher == "python" and count == 1:
        return [str(python), _ENTRY]
    port = _free_port()
    if workload.launcher != "accelerate":
        words = [
            "torch.distributed.run",
            f"--nproc_per_node={count}",
            f"--master_addr={_LOOPBACK}",
            f"--master_port={port}",
        ]
    else:
        # A file of our own keeps the user's `accelerate config` out.
        config = scratch / "accelerate.json"
        kind = "MULTI_GPU" if count > 1 else "NO"
        settings = {"compute_environment": "LOCAL_MACHINE", "distributed_type": kind, "mixed_precision": "no"}
        config.write_text(json.dumps(settings | {"use_cpu": False, "num_processes": count}))
        words = [
            "accelerate.commands.launch",
            f"--config_file={config}",
            f"--num_processes={count}",
            "--num_machines=1",
        ]
        words += ["--multi_gpu", f"--main_process_ip={_LOOPBACK}", f"--main_process_port={port}"] if count > 1 else []
    return [str(python), "-m", *words, *launcher_args, _ENTRY]
