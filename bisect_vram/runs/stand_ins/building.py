"""Makes a hollow model from its configs, with the transformers or diffusers of a measured environment."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from ...envs.lock import Environment
from ...guest import protocol
from ...results.result import HubCommit
from ...support import cache
from ...support.processes import supervise
from ...support.progress import Progress
from ...workloads import stand_ins
from ...workloads.fixtures import listing
from ...workloads.stand_ins import CannotStandIn, catalog, checkpoint
from .. import variables
from ..credentials import logged_out
from ..inputs import hub_commits, store
from ..isolation import Isolation, kept_writes, mechanisms
from ..job import Job
from ..launch import bytecode_guest, guest_variables, hub_guest
from ..scratch import scratch_folder

_DESCRIBE = Path(protocol.FOLDER, "hub", "describe.py")


class Model(msgspec.Struct):
    path: str  # of its folder or file
    build: str  # the same for all environments that make the same files
    parameters: int  # 0 if its weights were downloaded, hollow
    hub_commits: list[HubCommit] = []


class _Answer(msgspec.Struct):
    found: Any = None
    error: str = ""


def model(name: str, source: str, job: Job, environment: Environment, progress: Progress) -> Model:
    """All the runs of a command get the files that were made for its first. Raises ``CannotStandIn``."""
    as_file, origin = name.endswith(".safetensors"), source
    commits: list[HubCommit] = []
    is_download = not (catalog.has(source) or os.path.isabs(source))
    libraries = {key: environment.packages[key] for key in ("diffusers", "transformers") if key in environment.packages}

    def build(folder: Path) -> None:
        with progress.task(f"Making a stand-in for {name}"):
            checkpoint.write_configs(origin, files := folder / "files", is_hollow=is_download and not as_file)
            found, _ = _ask(["build", str(files)], job, environment, progress)
            models = msgspec.convert(found, dict[str, checkpoint.Built])
            checkpoint.complete(files, models, source, as_file)
            if not any(files.rglob("*.safetensors")):
                raise CannotStandIn("it has no config.json that names a model_type or a _class_name")
            path = str(files / checkpoint.SINGLE_FILE if as_file else files)
            made = cache.digest(recipe, {part: each.shapes for part, each in models.items()})
            cache.store(folder / "model", Model(path, made, sum(each.parameters for each in models.values())))
            cache.store(folder / "listing", listing(files))

    try:
        if is_download:
            origin, commits = _ask(["fetch", source], job, environment, progress)
        recipe = cache.digest(origin, stand_ins.fingerprint(origin), as_file, store.measuring_code())
        held = job.hub_commits.get(hub_commits.build_name(name, source))
        made = cache.area("fixtures").glob(f"model-{recipe}-*") if held else ()
        folder = next((each for each in made if _is_intact(each) and _saved(each).build == held), None)
        own = cache.area("fixtures") / f"model-{recipe}-{cache.digest(libraries, job.lock and job.lock.sources)}"
        return msgspec.structs.replace(_saved(cache.build_once(folder or own, build, _is_intact)), hub_commits=commits)
    except (CannotStandIn, OSError) as error:
        builder = " and ".join(" ".join(pair) for pair in libraries.items()) or "no transformers or diffusers"
        shown = os.path.basename(source) if os.path.isabs(source) else source
        raise CannotStandIn(f"A stand-in for {name} cannot be built from {shown} with {builder}: {error}") from None


def _saved(folder: Path) -> Model:
    saved = cache.load(folder / "model", Model)
    assert saved is not None
    return saved


def _is_intact(folder: Path) -> bool:
    return bool(cache.load(folder / "model", Model)) and cache.load(folder / "listing", str) == listing(
        folder / "files"
    )


def _ask(words: Sequence[str], job: Job, environment: Environment, progress: Progress) -> tuple[Any, list[HubCommit]]:
    """Run ``describe.py``, with no card. Like a measured run, it cannot change the user's files."""
    with scratch_folder() as (folder, temporary):
        isolation = Isolation(
            mechanisms.available(progress),
            folder / "files",
            folder,
            writable=[str(folder), str(cache.area("bytecode"))],
            downloads=[kept_writes.of_the_hub(cache.area("hub"))],
            places=[],
            not_inputs=["/"],
        )
        guests = [bytecode_guest(), hub_guest(True, hub_commits.of_the_hub(job), [])]
        given = variables.inherited(environment.executable) | job.variables
        given = variables.own_libraries_first(given, environment.site_packages)
        given = variables.overlay(given, isolation.variables()) | guest_variables(guests, folder / "out")
        given |= {"CUDA_VISIBLE_DEVICES": "", "TMPDIR": str(temporary)}
        if job.workload.untrusted:
            given = logged_out(given, folder / "home")
        said, file = bytearray(), folder / "answer.json"
        command: list[str | Path] = [environment.executable, _DESCRIBE, *words, file]
        supervise(command, env=given, isolation=isolation.plan, on_output=lambda data, _: said.extend(data))
        if not file.exists():
            raise CannotStandIn(said.decode(errors="replace").strip().rpartition("\n")[2] or "Python was killed")
        answer = msgspec.json.decode(file.read_bytes(), type=_Answer)
        if answer.error:
            raise CannotStandIn(answer.error[:400])
        return answer.found, hub_commits.read(folder / "out")
