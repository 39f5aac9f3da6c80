"""How a measured process starts: its folder, its guests, its variables and its command."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import socket
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ..devices.base import Lease
from ..envs.lock import Environment
from ..guest import protocol
from ..guest.protocol import BytecodeSettings, Guest, HubSettings, ProbeSettings
from ..support import cache, shipped
from ..workloads import launchers
from ..workloads.stand_ins import catalog
from ..workloads.workload import fill
from . import uploads, variables
from .checkouts import cache_without_copies
from .credentials import logged_out
from .inputs import hub_commits
from .isolation import Isolation, kept_writes
from .isolation.mechanisms import Protection
from .job import Job
from .scratch import Scratch

_BOOT = Path(protocol.FOLDER, "boot")
_ENTRY, FORK_SERVER = str(_BOOT / "entry" / "run_script.py"), _BOOT / "entry" / "serve_forks.py"
COMPILER = _BOOT / "entry" / "compile_imports.py"
#: The virtual GPU's ledger, and its library with Triton's cache. No overlay may cover the library: to a forked run it
#: would be another file, and opening it by another of its names would load a second copy.
_DEVICE_FOLDERS = ("VIRTUAL_GPU_FOLDER", "TRITON_LIBCUDA_PATH")
_LOOPBACK = "127.0.0.1"
_LOOPBACK_VARIABLES = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}


def guest_variables(guests: list[Guest], out: Path) -> dict[str, str]:
    """Write the settings file. The variables returned start the guests in any Python, and they write into ``out``."""
    out.mkdir(exist_ok=True)
    file = out.with_name(f"{out.name}-settings.json")
    file.write_text(json.dumps(protocol.Settings(out=str(out), guests=guests)))
    return {"PYTHONPATH": str(_BOOT), protocol.SETTINGS_VARIABLE: str(file)}


def asking_for(packages: Sequence[str], guests: list[Guest]) -> list[Guest]:
    """A device's guests, where those that have stand-ins for these packages will supply them."""
    settings = protocol.StandInSettings(asked=sorted(packages))
    return [guest._replace(settings=settings) if guest.name == "standins" else guest for guest in guests]


def bytecode_guest() -> Guest:
    return Guest("bytecode", BytecodeSettings(cache=str(cache.area("bytecode"))))


def hub_guest(
    hollow: bool,
    commits: dict[str, str],
    lasting: Sequence[str],
    downloads: str | None = None,
    stand_ins: dict[str, str] | None = None,
) -> Guest:
    """Unless ``stand_ins`` is given, even empty, a model that cannot be had gets none."""
    settings = HubSettings(
        cache=str(cache.area("hub")) if hollow else None,
        commits=commits,
        lasting=list(lasting),
        downloads=downloads,
        stand_ins=stand_ins or {},
        known=list(catalog.ids()) if hollow and stand_ins is not None else [],
    )
    return Guest("hub", settings)


class Launch:
    """One start of a job, laid out in a scratch folder. ``places`` are the folders of its fixtures, by name."""

    def __init__(
        self,
        job: Job,
        environment: Environment,
        lease: Lease,
        script: Path | None,
        scratch: Scratch,
        places: dict[str, str],
        protection: Protection,
    ) -> None:
        self.job, self.environment, self.lease, self.script = job, environment, lease, script
        self.scratch, self.temporary, self.out = scratch.folder, scratch.temporary, scratch.folder / "out"
        workload, work = job.workload, scratch.folder / "work"
        work.mkdir()
        self.cwd = Path(workload.data_folders[0]) if workload.data_folders else work
        self.places = places | {"repro": workload.folder, "scratch": str(work)}
        self.args = [*(fill(word, self.places) for word in workload.args), *workload.user_args]
        self.import_path = str(script.parent) if script and workload.upstream else workload.folder
        self.declared = {name: fill(value, self.places) for name, value in workload.env.items()}
        self.downloads = kept_writes.downloads({**os.environ, **self.declared}, environment.packages, self.cwd)
        shared = kept_writes.shared()
        self.kept = [*kept_writes.chosen(job.writable, "--writable"), *shared]
        library = environment.executable.resolve().parents[1] / "lib" / environment.site_packages[0].parent.name
        folders = [
            *environment.site_packages,
            library,
            *cache_without_copies(job),
            *(Path(each.folder, ".locks") for each in self.downloads),  # Another run may touch one at any time.
            shipped.PACKAGE,
            shipped.folder("repros"),
            *shared,
        ]
        self.not_inputs = sorted({name for each in folders for name in (str(each), os.path.realpath(str(each)))})
        self.stand_ins: dict[str, str] = {}  # as in ``HubSettings``
        self.isolation = self._isolation(protection)
        for path, text in workload.edits.items():
            (edited := self.scratch / "edited").write_bytes(text.encode())
            self.isolation.show(edited, environment.site_packages[0] / path)

    def _isolation(self, protection: Protection) -> Isolation:
        ours = [self.scratch, cache.area("bytecode")]
        ours += [Path(self.lease.variables[name]) for name in _DEVICE_FOLDERS if name in self.lease.variables]
        for folder in ours:
            folder.mkdir(exist_ok=True)
        named = [os.path.join(self.cwd, word.rpartition("=")[2]) for word in self.args]
        return Isolation(
            protection,
            self.scratch / "files",
            self.cwd,
            writable=[*map(str, ours), *self.kept],
            downloads=[*self.downloads, *([kept_writes.of_the_hub(cache.area("hub"))] if self.job.hollow_hub else [])],
            places=[self.import_path, os.path.expanduser("~"), *filter(os.path.isdir, named)],
            not_inputs=[*self.not_inputs, str(self.temporary)],
        )

    def command(self) -> list[str]:
        workload, python = self.job.workload, str(self.environment.executable)
        count = workload.processes
        if workload.command:
            return [shutil.which("bash") or "/bin/sh", "-c", " ".join([workload.command, *map(shlex.quote, self.args)])]
        if workload.launcher == "python" and count == 1:
            return [python, _ENTRY]
        with socket.create_server((_LOOPBACK, 0)) as listener:
            port = listener.getsockname()[1]
        given = [fill(word, self.places) for word in workload.launcher_args]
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
                words += [f"--main_process_ip={_LOOPBACK}", f"--main_process_port={port}"]
                # The repro's own arguments come last and win. This flag would set aside its file's FSDP or DeepSpeed.
                words += ["--multi_gpu"] * (launchers.config_named(given).get("distributed_type") == "NO")
        return [python, "-m", *words, *given, _ENTRY]

    @cached_property
    def variables(self) -> dict[str, str]:
        """They name the guests' settings, which are written now. So the stand-ins must be in place."""
        job, workload = self.job, self.job.workload
        own = guest_variables(self._guests(), self.out)
        own[protocol.BOOT_VARIABLE] = str(_BOOT)
        own["TMPDIR"] = str(self.temporary)
        if job.environment is None:
            own["PYTHONNOUSERSITE"] = "1"
        merged = variables.inherited(self.environment.executable)
        merged = variables.own_libraries_first(merged, self.environment.site_packages)
        merged = uploads.kept_local(merged, job.cloud_credentials)
        loopback = _LOOPBACK_VARIABLES if workload.processes > 1 else {}
        ours = self.isolation.variables(), self.lease.variables, own
        for layer in (loopback, self.declared, job.variables, workload.variables, *ours):
            merged = variables.overlay(merged, layer)
        return logged_out(merged, self.scratch / "home") if workload.untrusted else merged

    def _guests(self) -> list[Guest]:
        job, workload = self.job, self.job.workload
        probe = ProbeSettings(
            script=str(self.script or ""),
            module=workload.module,
            command_prefix=self._prefix() if workload.command else None,
            args=self.args,
            import_paths=[self.import_path],
            repeat=job.repeat,
            processes=workload.processes,
            stop_after_steps=workload.stop_after_steps,
            tests=workload.tests,
            modules=self._modules(),
        )
        of_device = asking_for(job.stand_ins, self.lease.guests)
        return [
            bytecode_guest(),
            *self.isolation.guests(),
            *(guest for guest in of_device if job.value_layer or guest.name != "values"),
            self._hub_guest(),
            *uploads.guests(self.declared, job.cloud_credentials),
            Guest("min_version", None),
            *self._sd_scripts_guests(),
            Guest("probe", probe),
            *([Guest("whole_run", job.whole_run)] if job.whole_run else []),
            *([job.recorder] if job.recorder else []),
        ]

    def _sd_scripts_guests(self) -> list[Guest]:
        if not (settings := self.job.workload.sd_scripts):
            return []
        filled = {key: fill(value, self.places) for key, value in settings["values"].items() if isinstance(value, str)}
        return [Guest("sd_scripts", {**settings, "values": settings["values"] | filled})]

    def _prefix(self) -> str:
        folder = self.environment.executable.parents[1]
        return str(folder if (folder / "pyvenv.cfg").exists() else self.environment.executable.resolve().parents[1])

    def _hub_guest(self) -> Guest:
        kept = [*self.kept, *(each.folder for each in self.downloads)]
        hub = next((each.folder for each in self.downloads if each.names == kept_writes.HUB_NAMES), None)
        return hub_guest(self.job.hollow_hub, hub_commits.of_the_hub(self.job), kept, hub, self.stand_ins)

    def _modules(self) -> dict[str, str]:
        """Packages whose module has their name, so that it is plain whether the script imported them."""
        names = {package.replace("-", "_"): package for package in self.environment.packages}
        folders = self.environment.site_packages
        return {
            name: package
            for name, package in names.items()
            if any((folder / name).is_dir() or (folder / f"{name}.py").is_file() for folder in folders)
        }
