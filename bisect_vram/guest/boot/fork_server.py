"""``serve_forks.py CHANNEL PLAN MODULE...``: import the modules under that isolation, then fork a run for each request.

A ``ServerRequest``, which comes with a new channel, forks a second server instead.
"""

from __future__ import annotations

import array
import ctypes
import importlib
import json
import os
import re
import signal
import site
import socket
import sys
from typing import Callable

from .. import collector, reads
from ..protocol import FILES_VARIABLE, Destination, ForkRequest, ServerRequest
from . import isolate, read_only, start_guests, supervisor
from .handover import Preloaded
from .libraries import Libraries


def _next_request(channel: socket.socket) -> tuple[bytes, list[int]]:
    descriptors = array.array("i")
    message, extras, _, _ = channel.recvmsg(1 << 16, socket.CMSG_LEN(4 * descriptors.itemsize))
    for _, _, data in extras:
        descriptors.frombytes(data)
    return message, list(descriptors)


def _attach() -> None:
    """Have the preloaded library read its variable again."""
    ctypes.CDLL(None).bisect_vram_attach()


def _become(request: ForkRequest, leave: Callable[[], None]) -> None:
    """Take on the environment, variables and folder that a cold start would have had."""
    os.environ.clear()
    _attach()  # With no variables the preloaded library stands aside, as it must while the mounts change under it.
    leave()
    isolate.enter(request["isolation"])
    os.environ.update(request["variables"])
    _attach()
    _move_to(request["destination"])


def _loaded(preloaded: Preloaded) -> set[str]:
    """Top-level names in site-packages. torch loads NVIDIA's libraries without importing their packages."""
    with open("/proc/self/maps", errors="replace") as file:
        return preloaded.loaded | set(re.findall(r"/site-packages/(\w+)", file.read()))


def _move_to(destination: Destination) -> None:
    old, new = destination["site_packages"]
    sys.path[:] = [new if entry == old else entry for entry in sys.path]
    sys.path_importer_cache.clear()
    sys.executable = destination["executable"]
    sys.prefix = sys.exec_prefix = os.path.dirname(os.path.dirname(sys.executable))
    site.PREFIXES[:] = [sys.prefix]
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    for name in ("sysconfig", "pkg_resources"):  # They look at the environment as they are imported.
        if name in sys.modules and old != new:
            importlib.reload(sys.modules[name])


def _serve(
    channel: socket.socket, preloaded: Preloaded, libraries: Libraries | None
) -> tuple[ForkRequest, Libraries | None]:
    """Returns only in a child that is to run a script."""
    collector.freeze()
    channel.send(json.dumps([sorted(_loaded(preloaded)), sorted(preloaded.sought - preloaded.loaded)]).encode())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        message, descriptors = _next_request(channel)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            break
        for descriptor in descriptors:
            os.close(descriptor)
    channel.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if len(descriptors) == 1:
        more: ServerRequest = json.loads(message)
        os.environ[FILES_VARIABLE] = os.path.dirname(more["reads"]["journal"])
        _attach()
        reads.start(more["reads"])
        _move_to(more["destination"])
        preloaded.add(more["stages"])
        if more["libraries"]:
            libraries = Libraries(more["libraries"], more["apart"], preloaded)
        return _serve(socket.socket(fileno=descriptors[0]), preloaded, libraries)
    lifeline, stdout, stderr, status = descriptors
    with open(message, encoding="utf-8") as file:
        request: ForkRequest = json.load(file)
    os.write(status, b"%d\n" % os.getpid())
    supervisor.adopt_orphans()
    child = os.fork()
    if child:
        os.write(status, b"%d" % supervisor.guard(lifeline, child, request["out"]))
        os._exit(0)
    os.setpgid(0, 0)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    for descriptor in descriptors:
        os.close(descriptor)
    return request, libraries


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    entry_folder = sys.path.pop(0)
    leave = read_only.enter(sys.argv[2])
    preloaded = Preloaded(sys.argv[3:])
    request, libraries = _serve(channel, preloaded, None)
    _become(request, leave)
    preloaded.hide(request["refused"], request["reached"])
    sys.path.insert(0, entry_folder)  # The script's folder takes this place.
    start_guests()
    if libraries:
        libraries.hand_over()
    importlib.import_module("..probe.script", __package__).main()  # Only now, so that the probe's state is this run's.
