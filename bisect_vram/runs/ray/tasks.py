"""What runs on Ray's workers. Failures come back as values, since our exceptions do not survive pickling."""

from __future__ import annotations

import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from ... import __version__, devices
from ...devices.base import Device
from ...devices.physical.builds import Builds
from ...results.result import DeviceInfo, Measurement
from ...support import cache, errors
from ...support.progress import Progress
from .. import local, variables
from ..inputs import reads, store
from .bundle import Bundle, unpack
from .cluster import REAL_HOME

if TYPE_CHECKING:
    from ...devices.physical.device import PhysicalDevice

_KINDS = (errors.InputError, errors.TransientError, errors.Unresolvable, errors.Error)
_TEXT = (".txt", ".json", ".jsonl")


class Failure(Struct, frozen=True):
    kind: type[errors.Error]
    message: str
    hint: str


class Setting(Struct, frozen=True):
    """What the driver expects of every worker."""

    device: str
    capacity: int | None
    code: str


class Outcome(Struct, frozen=True):
    measurement: Measurement
    read: reads.Inputs | None
    sent: list[str]  # those of ``read.paths`` that stand for the driver's files
    files: dict[str, bytes]


class OtherCard(Struct, frozen=True):
    """Nothing was run. Ray gives some unlike cards one label, such as A100s of 40 and 80 GB."""

    node: str
    info: DeviceInfo


@functools.cache
def code() -> str:
    """Figures are cached as this machine's, so they must come from the same code."""
    return cache.digest(__version__, store.measuring_code())


def call(function: Callable[..., Any], setting: Setting, *args: Any) -> Any:
    if home := os.environ.get(REAL_HOME):
        os.environ["HOME"] = home
    try:
        if setting.code != code():
            raise errors.Error("A Ray worker has another version of bisect-vram.", "Install the same on every node.")
        return function(devices.choose(setting.device, setting.capacity, Progress()), *args)
    except errors.Error as error:
        return Failure(next(kind for kind in _KINDS if isinstance(error, kind)), str(error), error.hint)
    except OSError as error:
        return Failure(errors.TransientError, f"A Ray worker failed: {error}", "The same command resumes.")


def describe(device: PhysicalDevice) -> tuple[DeviceInfo, str, Builds, str]:
    return device.info, device.fingerprint, device.builds, _node()


def _node() -> str:
    import ray

    return str(ray.get_runtime_context().get_node_id())


def measure(device: Device, bundle: Bundle, expected: DeviceInfo) -> Outcome | OtherCard:
    if (device.info.name, device.info.capacity) != (expected.name, expected.capacity):
        return OtherCard(_node(), device.info)
    # Not in the cache, where reads are not counted as a run's inputs.
    with tempfile.TemporaryDirectory(prefix="bisect-vram-") as name:
        root, folder = Path(name).resolve() / "files", Path(name) / "result"
        folder.mkdir()
        measurement = local.execute(unpack(bundle, root), device, folder, Progress())
        read = cache.load(folder / reads.FILE_NAME, reads.Inputs)
        (folder / reads.FILE_NAME).unlink(missing_ok=True)
        files = {
            str(path.relative_to(folder)): path.read_bytes().replace(bytes(root), b"")
            if path.suffix in _TEXT
            else path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file()
        }
    prefix = str(root)
    measurement.reason = measurement.reason and measurement.reason.replace(prefix, "")
    measurement.log_tail = measurement.log_tail and measurement.log_tail.replace(prefix, "")
    measurement.discarded = [path.removeprefix(prefix) for path in measurement.discarded]
    states = read.paths if read else {}
    moved = {name: name[0] + (name[1:].removeprefix(prefix) or "/") for name in states if name[1:].startswith(prefix)}
    sent = list(moved.values())
    read = read and replace(read, paths={moved.get(name, name): states[name] for name in states}, out=bundle.job.out)
    if read:  # How the loader is set up here says nothing of the driver's machine.
        read.variables = {name: state for name, state in read.variables.items() if name not in variables.OF_THE_LOADER}
    return Outcome(measurement, read, sent, files)
