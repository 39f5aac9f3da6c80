"""Does the README's command reach its verdict on the machines that people have? Runs it on a stand-in for each.

python benchmarks/machines.py [--pytorch-index] [MACHINE ...] [-- FLAGS FOR THE COMMAND]

bisect-vram finds a stand-in NVML where a driver would be, and takes the physical path. The virtual GPU then does the
card's work, so this shows what is installed and how it is started, and nothing about a real card's figures.
"""

from __future__ import annotations

import argparse
import ctypes
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

import bisect_vram
from bisect_vram import cli
from bisect_vram.devices.physical import discovery
from bisect_vram.devices.physical.device import PhysicalDevice
from bisect_vram.devices.virtual import symbols
from bisect_vram.devices.virtual.cards import CARDS
from bisect_vram.devices.virtual.device import VirtualDevice
from bisect_vram.runs.executor import LocalExecutor
from bisect_vram.support import uv
from bisect_vram.support.compiler import compile_library

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.nvml import Driver, compile_nvml

COMMAND = ["run", "--package", "transformers", "4.46.1..4.46.3"]
TOOLKIT = ("libnvJitLink.so.12", "libcudart.so.12", "libcublas.so.12", "libcusparse.so.12", "libcudnn.so.9")
COLAB = {
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "PYTHONPATH": "/env/python",
    "LIBRARY_PATH": "/usr/local/cuda/lib64/stubs",
    "CUDA_VERSION": "12.5.1",
    "NVIDIA_VISIBLE_DEVICES": "all",
    "UV_SYSTEM_PYTHON": "true",
    "UV_CONSTRAINT": "",
    "COLAB_GPU": "1",
}


class Machine(NamedTuple):
    card: str
    driver: str  # never released, so that nothing is cached for a real machine
    cuda: int
    count: int = 1
    toolkit: bool = False  # of another version than torch's, on LD_LIBRARY_PATH
    variables: dict[str, str] = {}


MACHINES = {
    "h100": Machine("h100", "580.82.99", 13000),
    "rtx4090": Machine("rtx4090", "535.54.99", 12020, toolkit=True),
    "two-rtx4090": Machine("rtx4090", "535.54.99", 12020, count=2, toolkit=True),
    "rtx5090": Machine("rtx5090", "580.82.99", 13000),
    "colab-t4": Machine("t4", "550.54.99", 12040, variables=COLAB),
    "driver-470": Machine("rtx3090", "470.256.99", 11040),
}


def furnish(machine: Machine, folder: Path) -> dict[str, str]:
    """The machine's files, and its variables. Only ``LD_LIBRARY_PATH`` leads to the driver, as on Colab."""
    for name in ("driver", "toolkit", "bin"):
        (folder / name).mkdir()
    compile_nvml(folder / "driver")
    (folder / "empty.c").touch()
    for name in TOOLKIT if machine.toolkit else ():
        compile_library([folder / "empty.c", "-o", folder / "toolkit" / name], bisect_vram.Progress())
    rows = f"echo '{machine.count}, {CARDS[machine.card].title}';" * machine.count
    program = folder / "bin/nvidia-smi"
    program.write_text(f'#!/bin/sh\ncase "$1" in *driver_version) echo {machine.driver};; *) {rows}; esac\n')
    program.chmod(0o755)
    paths = {"LD_LIBRARY_PATH": f"{folder}/toolkit:{folder}/driver", "PATH": f"{folder}/bin:{os.environ['PATH']}"}
    kept = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return kept | paths | machine.variables


def plug_in(machine: Machine) -> None:
    """Fill in the driver, and have the virtual GPU do the work of each leased card, if the card could."""
    card, driver = CARDS[machine.card], Driver(ctypes.CDLL(discovery.NVML))
    driver.install(machine.driver, machine.cuda, card.architecture)
    numbers = {f"GPU-stand-in-{number}": number for number in range(machine.count)}
    for uuid in numbers:
        driver.add(uuid, f"Stand-in {card.title}", card.memory)
    lease, execute = PhysicalDevice.lease, LocalExecutor.execute

    @contextmanager
    def working(self: PhysicalDevice, site_packages: list[Path], *rest: Any) -> Iterator[Any]:
        built_for = symbols.cuda_version(site_packages)
        assert built_for and built_for // 1000 <= machine.cuda // 1000, f"the driver cannot run CUDA {built_for}"
        assert card.runs_build(built_for), f"CUDA {built_for} has no kernels for the card"
        with lease(self, site_packages, *rest) as real, VirtualDevice(machine.card).lease(site_packages, *rest) as work:
            real.variables, real.guests = work.variables | real.variables, [*real.guests, *work.guests]
            yield real

    discovery.numbers_by_bus = lambda: numbers
    PhysicalDevice.lease = working
    LocalExecutor.execute = lambda self, job, *rest: execute(self, replace(job, value_layer=True), *rest)


def cut_off_pytorchs_index(refusing: socket.socket) -> None:
    refusing.bind(("127.0.0.1", 0))
    proxy, run = {"HTTPS_PROXY": f"http://127.0.0.1:{refusing.getsockname()[1]}"}, uv.run

    def cut_off(*words: Any, **options: Any) -> str:
        needs_it = any(str(word).startswith("--torch-backend") for word in words)
        return run(*words, **(options | {"env": proxy} if needs_it else options))

    uv.run = cut_off


def judge(name: str, out: Path) -> bool:
    if not (out / "report.html").exists():
        print(f"FAILED {name}: no report")
        return False
    result = bisect_vram.load(out / "result.json")
    found = [change for change in result.changes if (change.after, change.direction) == ("4.46.2", "fix")]
    told = [note for holder in (result, *result.points) for note in holder.notes]
    reasons = dict.fromkeys(note.message for note in told if note.kind in ("device", "for-the-card"))
    passed = bool(found and found[0].confirmed and (result.device.kind == "physical" or reasons))
    packages = result.points[-1].packages
    print(f"{'passed' if passed else 'FAILED'} {name}: on the {result.device} ({result.device.kind})", end=", ")
    print(f"torch {packages.get('torch')}, bitsandbytes {packages.get('bitsandbytes')}", end="")
    print("".join(f", {change.before_bytes:,} -> {change.after_bytes:,} bytes" for change in found))
    print("".join(f"    {reason}\n" for reason in reasons), end="", flush=True)
    return passed


def main() -> int:
    words = [*sys.argv[1:], "--"]
    words, flags = words[: words.index("--")], words[words.index("--") + 1 : -1]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="MACHINE", help=", ".join(MACHINES))
    parser.add_argument("--pytorch-index", action="store_true", help="let uv reach PyTorch's own index")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args(words)
    if unknown := set(args.names) - MACHINES.keys():
        parser.error(f"there is no machine {min(unknown)}; choose from {', '.join(MACHINES)}")
    if args.inside:
        plug_in(MACHINES[args.names[0]])
        with socket.socket() as refusing:
            if not args.pytorch_index:
                cut_off_pytorchs_index(refusing)
            return cli.main([*COMMAND, *flags])
    outcomes = []
    for name in args.names or MACHINES:
        with tempfile.TemporaryDirectory(prefix="machine-") as place:
            variables, out = furnish(MACHINES[name], Path(place)), Path(place, "out")
            # The loader reads LD_LIBRARY_PATH as a process starts. Our sys.path goes along, whatever PYTHONPATH is.
            start = f"import runpy, sys; sys.path[:] = {sys.path!r}; runpy.run_path({__file__!r}, run_name='__main__')"
            own = ["--inside", name, *["--pytorch-index"] * args.pytorch_index, "--", f"--out={out}", *flags]
            code = subprocess.run([sys.executable, "-c", start, *own], env=variables, stdout=sys.stderr).returncode
            outcomes.append(judge(name, out) and code == 0)
    print(f"{sum(outcomes)} of {len(outcomes)} machines reach the verdict")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
