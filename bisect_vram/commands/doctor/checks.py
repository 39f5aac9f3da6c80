"""Each check tries the real thing, and says what depends on it."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from typing import Literal

import psutil
from msgspec import Struct

from ... import devices
from ...devices.base import Device
from ...envs.lock import Environment
from ...experiment.experiment import Experiment
from ...results.options import Options
from ...runs.isolation import card, mechanisms
from ...runs.variables import overlay, own_libraries_first
from ...support import cache, uv
from ...support.errors import Error, Unresolvable
from ...support.progress import Progress
from ...support.sizes import GIB, MIB, format_size
from ...support.tools import ToolError, run_tool
from ...versions import index
from .compare import measure_workload

Status = Literal["ok", "warning", "unavailable"]

_DISK_FOR_TWO_TORCHES = 15 * GIB
_RAM_FOR_ONE_RUN = 3 * GIB
_TORCH_RELEASES = [f"2.{minor}" for minor in range(17)]
_ALLOCATE = f"""
import ctypes
cuda, pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
before, after, total = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_size_t()
cuda.cudaMemGetInfo(ctypes.byref(before), ctypes.byref(total))
cuda.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t({2 * MIB}))
cuda.cudaMemGetInfo(ctypes.byref(after), ctypes.byref(total))
assert before.value - after.value == {2 * MIB}, "an allocation was not charged"
"""
_USE_TORCH = """
import torch
assert torch.version.cuda, f"torch {torch.__version__} is not a CUDA build"
torch.ones(8, device="cuda").sum().item()
"""


class Check(Struct, frozen=True):
    name: str
    status: Status
    detail: str


def examine(environment: Environment | None, progress: Progress) -> list[Check]:
    """With an environment, the devices are tried with its torch and the network is left alone."""
    checks: dict[str, Callable[[], tuple[Status, str]]] = {
        "virtual GPU": lambda: _virtual(environment, progress),
        "physical card": lambda: _physical(environment, progress),
        "your files": lambda: _files(progress),
        "uv": lambda: ("ok", uv.run("--version").strip()),
        "git": _git,
        "cache": _cache,
        "memory": _memory,
    }
    if environment is None:
        checks["package index"] = _index
    return [_attempt(name, check) for name, check in checks.items()]


def can_measure(checks: list[Check]) -> bool:
    return any(check.status != "unavailable" for check in checks if check.name in ("virtual GPU", "physical card"))


def _attempt(name: str, check: Callable[[], tuple[Status, str]]) -> Check:
    try:
        return Check(name, *check())
    except Error as error:
        return Check(name, "unavailable", f"{error} {error.hint}".strip())
    except OSError as error:
        return Check(name, "unavailable", str(error))


def _run_on(device: Device, environment: Environment | None, code: str, progress: Progress) -> None:
    python, packages = (environment.executable, environment.site_packages) if environment else (sys.executable, [])
    with device.lease(packages, 1, progress) as lease, progress.task(f"Trying the {device.info}"):
        variables = overlay(own_libraries_first(os.environ, packages), lease.variables)
        try:
            run_tool([python, "-I", "-B", "-c", code], env=variables, timeout=600)
        except ToolError as error:
            last_line = (error.output.strip().splitlines() or ["it crashed"])[-1]
            raise Error(f"A first allocation failed: {last_line}") from None


def _virtual(environment: Environment | None, progress: Progress) -> tuple[Status, str]:
    _run_on(devices.choose("virtual", None, progress), environment, _USE_TORCH if environment else _ALLOCATE, progress)
    return "ok", f"It runs torch {environment.packages.get('torch')}." if environment else "It compiles and allocates."


def _physical(environment: Environment | None, progress: Progress) -> tuple[Status, str]:
    device = devices.choose("cuda", None, progress)

    from ...devices.physical.caps import is_needed
    from ...devices.physical.discovery import discover
    from ...devices.physical.usage import other_users

    info, cards = device.info, discover().cards
    names = ", ".join(f"cuda:{number} {each.name} ({format_size(each.memory)})" for number, each in enumerate(cards))
    sentences = [f"{names}; driver {info.driver or 'unknown'}."]
    usable = [release for release in _TORCH_RELEASES if _has_build(device, release)]
    with device.lease([], 1, progress) as lease:
        protection = card.protection_for(device, lease, progress)
        if failure := card.why_cuda_fails(protection if protection.guards_all else None, lease):
            raise Error(f"{sentences[0]} CUDA does not start on it: {failure}.")
    sentences += filter(None, [protection.detour])
    if is_needed(cards[0]):
        sentences.append(f"Runs are capped at {format_size(info.capacity)}, since it would not refuse more.")
    if environment:
        _measure_on_the_card(environment, progress)
        sentences.append(f"It runs torch {environment.packages.get('torch')}.")
    elif usable:
        sentences.append(f"torch {usable[0]} to {usable[-1]} have builds for it.")
    else:
        raise Error(f"{sentences[0]} No build of torch 2 runs on it.", "Update the driver, or use --device virtual.")
    busy = list(dict.fromkeys(filter(None, map(other_users, cards))))
    return "warning" if busy or protection.detour else "ok", " ".join([*sentences, *busy])


def _measure_on_the_card(environment: Environment, progress: Progress) -> None:
    point = measure_workload(Experiment(Options(device="cuda"), progress), "context", environment)
    if point.status != "ok":
        raise Error(f"A first run failed: {point.reason}")


def _has_build(device: Device, release: str) -> bool:
    try:
        device.torch_backend(release)
    except Unresolvable:
        return False
    return True


def _files(progress: Progress) -> tuple[Status, str]:
    protection = mechanisms.available(progress)
    if not protection.guards_all:
        return "unavailable", "With no overlays, no Landlock and no C compiler, a run needs --writable /."
    guards = {
        "overlay": "Overlay mounts take a run's writes.",
        "landlock": "Landlock guards them, and writes go to copies.",
        "redirect": "Writes go to copies, and a static program that tries one is stopped.",
    }
    sentences = [guards[protection.mechanism]]
    if protection.library is None:
        sentences.append("Without a C compiler no run is cached, and a write that cannot be discarded fails.")
    return "ok" if protection.library else "warning", " ".join(sentences)


def _git() -> tuple[Status, str]:
    if not shutil.which("git"):
        return "unavailable", "Not installed. Releases can be bisected; commits and upstream scripts need git."
    return "ok", run_tool(["git", "--version"]).decode().strip()


def _cache() -> tuple[Status, str]:
    with tempfile.TemporaryFile(dir=cache.area("scratch")) as file:
        file.truncate(16 * MIB)
        sparse = os.fstat(file.fileno()).st_blocks * 512 < MIB
    free = shutil.disk_usage(cache.root()).free
    problems = ["Each torch takes 5 to 7 GiB."] * (free < _DISK_FOR_TWO_TORCHES)
    problems += ["This disk has no sparse files, so empty checkpoints take their full size."] * (not sparse)
    advice = ["BISECT_VRAM_CACHE moves it."] if problems else []
    sentences = [f"{cache.root()}, {format_size(free)} free.", *problems, *advice]
    return "warning" if problems else "ok", " ".join(sentences)


def _memory() -> tuple[Status, str]:
    available = psutil.virtual_memory().available
    if available < _RAM_FOR_ONE_RUN:
        return "warning", f"{format_size(available)} of RAM available; a full-size repro takes up to 3 GiB a process."
    return "ok", f"{format_size(available)} of RAM available."


def _index() -> tuple[Status, str]:
    try:
        index.fetch("torch")
    except Error as error:
        return "unavailable", f"{error} Only --env and cached environments will work."
    return "ok", "It lists torch."
