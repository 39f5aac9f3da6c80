"""How a measured process starts: its folder, its guests, its variables and its command."""

from __future__ import annotations

import json
import socket
from pathlib import Path

from ..devices.base import Lease
from ..envs.lock import Environment
from ..guest import protocol
from ..guest.protocol import BytecodeSettings, Guest, HubSettings, ProbeSettings, ReadsSettings
from ..support import cache, shipped
from ..workloads.workload import fill
from . import uploads, variables
from .credentials import logged_out
from .job import Job
from .mirror import Mirror, strings_in

_BOOT = Path(protocol.FOLDER, "boot")
_ENTRY, FORK_SERVER = str(_BOOT / "entry" / "run_script.py"), _BOOT / "entry" / "serve_forks.py"
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib", "/run")
_MOST_SIBLINGS_READ = 200
_LOOPBACK = "127.0.0.1"
_LOOPBACK_VARIABLES = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}


def guest_variables(guests: list[Guest], out: Path) -> dict[str, str]:
    """Write the settings file. The variables returned start the guests in any Python, and they write into ``out``."""
    out.mkdir(exist_ok=True)
    file = out.with_name(f"{out.name}-settings.json")
    file.write_text(json.dumps(protocol.Settings(out=str(out), guests=guests)))
    return {"PYTHONPATH": str(_BOOT), protocol.SETTINGS_VARIABLE: str(file)}


def hub_guest(hollow: bool, read_only: bool) -> Guest:
    folder = str(cache.area("hub")) if hollow else None
    return Guest("hub", HubSettings(cache=folder, read_only=read_only, scratch=str(cache.area("scratch"))))


class Launch:
    """One start of a job, laid out in a scratch folder. ``places`` are the folders of its fixtures, by name."""

    def __init__(
        self,
        job: Job,
        environment: Environment,
        lease: Lease,
        script: Path | None,
        scratch: Path,
        places: dict[str, str],
    ) -> None:
        self.job, self.environment, self.lease, self.script, self.scratch = job, environment, lease, script, scratch
        self.out = scratch / "out"
        (scratch / "tmp").mkdir()
        sources = [*filter(None, [script]), *sorted(Path(job.workload.folder).glob("*.py"))[:_MOST_SIBLINGS_READ]]
        texts = [*job.workload.args, *job.workload.user_args, *strings_in(sources if job.workload.data_folders else [])]
        self.mirror = Mirror(scratch / "work", job.workload.data_folders, texts)
        self.work = self.mirror.work
        self.places = places | {"repro": job.workload.folder, "scratch": str(self.work)}
        self.args = [*(fill(word, self.places) for word in job.workload.args), *job.workload.user_args]
        self.import_path = str(script.parent) if script and job.workload.upstream else job.workload.folder
        folders = [*environment.site_packages, cache.root(), cache.root().resolve(), shipped.PACKAGE, *_SYSTEM_FOLDERS]
        folders.append(shipped.folder("repros"))
        self.not_inputs = [str(folder) for folder in folders]

    def command(self) -> list[str]:
        workload, python = self.job.workload, str(self.environment.executable)
        count = workload.processes
        if workload.launcher == "python" and count == 1:
            return [python, _ENTRY]
        with socket.create_server((_LOOPBACK, 0)) as listener:
            port = listener.getsockname()[1]
        if workload.launcher != "accelerate":
            words = ["torch.distributed.run", f"--nproc_per_node={count}"]
            words += [f"--master_addr={_LOOPBACK}", f"--master_port={port}"]
        else:
            config = self.scratch / "accelerate.json"  # A file of our own keeps the user's `accelerate config` out.
            kind = "MULTI_GPU" if count > 1 else "NO"
            settings = {"compute_environment": "LOCAL_MACHINE", "distributed_type": kind, "mixed_precision": "no"}
            config.write_text(json.dumps(settings | {"use_cpu": False, "num_processes": count}))
            words = ["accelerate.commands.launch", f"--config_file={config}", f"--num_processes={count}"]
            words.append("--num_machines=1")
            if count > 1:
                words += ["--multi_gpu", f"--main_process_ip={_LOOPBACK}", f"--main_process_port={port}"]
        return [python, "-m", *words, *(fill(word, self.places) for word in workload.launcher_args), _ENTRY]

    def variables(self) -> dict[str, str]:
        job, workload = self.job, self.job.workload
        own = guest_variables(self._guests(), self.out)
        if len(str(self.scratch / "tmp")) <= 70:  # multiprocessing puts sockets there, whose paths end at 107 bytes.
            own["TMPDIR"] = str(self.scratch / "tmp")
        if job.environment is None:
            own["PYTHONNOUSERSITE"] = "1"
        merged = variables.inherited(self.environment.executable)
        if job.virtual:
            merged = uploads.kept_local(merged)
        declared = {name: fill(value, self.places) for name, value in workload.env.items()}
        loopback = _LOOPBACK_VARIABLES if workload.processes > 1 else {}
        for layer in (loopback, declared, job.variables, self.lease.variables, own):
            merged = variables.overlay(merged, layer)
        return logged_out(merged, self.scratch / "home") if workload.untrusted else merged

    def _guests(self) -> list[Guest]:
        job, workload = self.job, self.job.workload
        probe = ProbeSettings(
            script=str(self.script or ""),
            module=workload.module,
            args=self.args,
            import_paths=[self.import_path],
            repeat=job.repeat,
            processes=workload.processes,
            stop_after_steps=workload.stop_after_steps,
            memory_limit=self.lease.memory_limit,
            modules=self._modules(),
        )
        return [
            Guest("bytecode", BytecodeSettings(cache=str(cache.area("bytecode")))),
            Guest("reads", ReadsSettings(work=str(self.mirror.root), not_inputs=self.not_inputs)),
            *(guest for guest in self.lease.guests if job.value_layer or guest.name != "values"),
            hub_guest(job.hollow_hub, read_only=job.virtual),
            Guest("probe", probe),
            *([job.recorder] if job.recorder else []),
        ]

    def _modules(self) -> dict[str, str]:
        """Packages whose module has their name, so that it is plain whether the script imported them."""
        names = {package.replace("-", "_"): package for package in self.environment.packages}
        folders = self.environment.site_packages
        return {
            name: package
            for name, package in names.items()
            if any((folder / name).is_dir() or (folder / f"{name}.py").is_file() for folder in folders)
        }
