"""Runs jobs as Ray tasks. Workers build their own environments, and share no disk with the driver."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ... import devices
from ...devices.base import Lease
from ...devices.physical.builds import Builds
from ...results.options import Options
from ...results.result import DeviceInfo, Measurement
from ...support import cache
from ...support.errors import InputError, TransientError, Unresolvable
from ...support.processes import check_cancelled
from ...support.progress import Progress
from ..executor import Executor
from ..inputs import reads
from ..job import Job
from ..records import transient
from . import bundle, cluster, tasks

RETRIES = 3  # of a task whose worker or node is lost
_POLL_SECONDS = 0.2


class WorkerLost(TransientError):
    pass


class NoNode(TransientError):
    pass


class RayExecutor(Executor):
    """``with RayExecutor(options, progress) as executor: Experiment(options, progress, executor)``"""

    def __init__(self, options: Options, progress: Progress | None = None) -> None:
        self._options, self._progress = options, progress or Progress()
        self._stack = ExitStack()
        self._card_type: dict[str, float] = {}
        self._unlike: frozenset[str] = frozenset()  # nodes with that type's label and another card

    def __enter__(self) -> RayExecutor:
        with ExitStack() as stack:
            self._connect(stack)
            self._choose_device()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def slots(self) -> int:
        return max(1, sum(self._nodes("GPU" if self._physical else "CPU")))

    def execute(self, job: Job, folder: Path, progress: Progress) -> Measurement:
        workload = job.workload
        cards = max(job.cards, workload.processes, workload.devices)
        with progress.task(f"{'Tracing' if job.recorder else 'Running'} {job.title} on Ray"):
            try:
                packed = bundle.pack(job)
                outcome = self._measure(packed, cards, workload.processes)
            except (WorkerLost, NoNode) as error:
                return transient("failed", str(error), disturbed=True)
            except Unresolvable as error:
                return transient("unresolved", str(error))
        for name, data in outcome.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        if not outcome.read and packed.left_behind and outcome.measurement.ran:
            unknown = f"{packed.left_behind[0]} was not sent to the Ray worker, and not all that the run read is known"
            return transient("failed", unknown)
        if outcome.read:
            for path in outcome.sent:
                if outcome.read.paths[path] != outcome.read.state_of(path):
                    return transient(
                        "failed", f"it read {path[1:]}, which has changed or was not sent whole to the Ray worker"
                    )
            cache.store(folder / reads.FILE_NAME, outcome.read)
        return outcome.measurement

    def _measure(self, packed: bundle.Bundle, cards: int, cores: int) -> tasks.Outcome:
        """Figures from two kinds of card cannot be compared, so a node that turns out to have another is left out."""
        while not self._physical or cards <= max(self._nodes("GPU"), default=0):
            answer: tasks.Outcome | tasks.OtherCard = self._call(
                tasks.measure, packed, self.device.info, cards=cards, cores=cores
            )
            if isinstance(answer, tasks.Outcome):
                return answer
            self._unlike |= {answer.node}
            self._progress.say(f"A Ray node is left out: its {answer.info} is not like the {self.device.info} in use.")
        raise NoNode(f"it needs {cards} of the {self.device.info} on one machine, and no Ray node has as many")

    def _connect(self, stack: ExitStack) -> None:
        if find_spec("ray") is None:
            raise InputError("--executor ray needs Ray.", "Install bisect-vram with its `ray` extra.")
        address = os.environ.get("RAY_ADDRESS") or "auto"
        # Under `uv run`, Ray would upload the current folder to the cluster, and start its workers through uv there.
        _set(stack, {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"})
        if not (_is_connected() or cluster.is_configured()):
            self._progress.say("RAY_ADDRESS is not set and no cluster is running here, so a private one is started.")
            _set(stack, cluster.private_variables())
            address = stack.enter_context(cluster.head())
        import ray

        if not ray.is_initialized():
            try:
                with self._progress.task("Connecting to Ray"):
                    ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                hint = "Check RAY_ADDRESS and `ray status`; `ray stop` forgets a cluster that has ended."
                raise TransientError(f"The Ray cluster at {address} cannot be joined: {error}", hint) from None
            stack.callback(ray.shutdown)

    def _choose_device(self) -> None:
        import ray

        spec, capacity = self._options.device.lower(), self._options.capacity
        self._physical = spec == "cuda" or (spec == "auto" and any(self._nodes("GPU")))
        if spec.startswith("cuda:"):
            raise InputError("Ray chooses the cards.", "Use --device cuda.")
        if not self._physical:
            if spec == "auto":
                self._progress.say("The Ray cluster has no cards, so the virtual GPU is used.")
                spec = "virtual"
            self.device = devices.choose(spec, capacity, self._progress)
            self._setting = tasks.Setting(spec, capacity, tasks.code())
            return
        if not any(self._nodes("GPU")):
            raise InputError("The Ray cluster has no cards.", "Add a node with one, or use --device virtual.")
        self._setting = tasks.Setting("cuda", capacity, tasks.code())
        info, fingerprint, builds, node = self._call(tasks.describe)
        resources = next(found["Resources"] for found in ray.nodes() if found["NodeID"] == node)
        self._card_type = {name: 0.001 for name in resources if name.startswith("accelerator_type:")}
        self.device = _ClusterCard(info, fingerprint, builds)

    def _nodes(self, resource: str) -> list[int]:
        """How much of it each node has, among those with the kind of card in use."""
        import ray

        alive = (node["Resources"] for node in ray.nodes() if node["Alive"] and node["NodeID"] not in self._unlike)
        return [int(has.get(resource, 0)) for has in alive if self._card_type.keys() <= has.keys()]

    def _call(self, function: Callable[..., Any], *args: Any, cards: int = 1, cores: int = 1) -> Any:
        import ray

        remote = ray.remote(
            num_cpus=max(1, min(cores, max(self._nodes("CPU"), default=1))),
            num_gpus=cards if self._physical else 0,
            resources=self._card_type,
            label_selector={"ray.io/node-id": f"!in({','.join(self._unlike)})"} if self._unlike else None,
            max_retries=RETRIES,
            # A dying worker would kill our supervisor, which could then not end the script.
            runtime_env={"env_vars": {"RAY_kill_child_processes_on_worker_exit": "0"}},
            max_calls=1,  # An idle worker would hold its cache against pruning.
        )
        pending = remote(tasks.call).remote(function, self._setting, *args)
        try:
            while not ray.wait([pending], timeout=_POLL_SECONDS)[0]:
                check_cancelled()
            answer = ray.get(pending)
        except ray.exceptions.RayTaskError as error:
            raise TransientError(f"A Ray task failed: {error.cause!r}") from None
        except ray.exceptions.RaySystemError as error:
            hint = "Install the same bisect-vram on every node."
            raise TransientError(f"Ray could not run a task: {error.client_exc}", hint) from None
        except ray.exceptions.RayError as error:
            raise WorkerLost(f"its Ray worker was lost in every attempt ({type(error).__name__})") from None
        except BaseException:
            ray.cancel(pending)
            raise
        if isinstance(answer, tasks.Failure):
            raise answer.kind(answer.message, answer.hint)
        return answer


class _ClusterCard:
    """The workers' kind of card, as a driver without one sees it."""

    slots = None

    def __init__(self, info: DeviceInfo, fingerprint: str, builds: Builds) -> None:
        self.info, self.fingerprint, self._builds = info, fingerprint, builds

    def torch_backend(self, torch_version: str) -> str | None:
        return self._builds.backend_for(torch_version)

    def lease(self, site_packages: list[Path], cards: int, progress: Progress) -> AbstractContextManager[Lease]:
        raise NotImplementedError("only Ray's workers can use their cards")


def _is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def _set(stack: ExitStack, variables: dict[str, str]) -> None:
    """Until the stack closes. Ray reads them when it is imported."""
    stack.callback(_restore, {name: os.environ.get(name) for name in variables})
    os.environ.update(variables)


def _restore(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
