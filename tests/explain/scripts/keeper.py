"""A library with one leak of every sort. Each keeps a different number of MiB."""

import ctypes
import functools
import logging
import threading
import weakref

import torch

REGISTRY = {}
HOOKED = torch.nn.Identity()
LOCAL = threading.local()
BY_OWNER = weakref.WeakKeyDictionary()
HARMLESS = weakref.WeakValueDictionary()
LOSSES = []
ERRORS = []
GENERATORS = []


def mib(count):
    return torch.empty(count << 20, dtype=torch.uint8, device="cuda")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(512, 1024, bias=False, device="cuda") for _ in range(20))

    @property
    @functools.lru_cache  # noqa: B019
    def loss(self):
        return sum


class Singleton:
    _shared = {}

    def __init__(self):
        self.__dict__ = self._shared

    def enter(self, batch):
        self.batch = batch


class Slotted:
    __slots__ = ("payload",)
    latest = None


class Engine:
    def __init__(self):
        self.hooks = []
        self.state = mib(50)


def train():
    engine = Engine()

    def on_save():
        return engine

    engine.hooks.append(on_save)


def add_hook():
    captured = mib(30)
    HOOKED.register_forward_hook(lambda *_: captured)


def fail():
    scratch = mib(26)
    raise ValueError(len(scratch))


def batches():
    buffer = mib(24)
    yield len(buffer)


def leak():
    assert Model().loss
    REGISTRY["weights"] = mib(36)
    Singleton().enter(mib(34))
    Slotted.latest = Slotted()
    Slotted.latest.payload = mib(32)
    add_hook()
    LOCAL.value = mib(28)
    try:
        fail()
    except ValueError as error:
        ERRORS.append(error)
    GENERATORS.append(batches())
    next(GENERATORS[0])
    BY_OWNER[logging.getLogger("keeper")] = HARMLESS["same"] = mib(22)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object([mib(20)]))
    torch.cuda.caching_allocator_alloc(18 << 20)
    LOSSES.append((torch.ones(4 << 20, device="cuda") * torch.ones(1, device="cuda", requires_grad=True)).sum())
    weakref.finalize(HOOKED, print, mib(14)).atexit = False
