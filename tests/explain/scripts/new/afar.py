"""Each part takes less memory than in the other version, and also has a harmless edit beside the allocation."""

import torch


def block(mib, dtype=torch.uint8):
    return torch.empty(mib << 20, dtype=dtype, device="cuda")


class Fused:
    def __call__(self, size):
        return len(block(size))


class Plain:
    def __call__(self, size: float, scale=1) -> int:
        scores: torch.Tensor = block(8 * size)
        return scale * len(scores)


class Attention:
    def __init__(self):
        self.processor = Fused()

    def reset(self):
        self.processor = Plain()

    def unload(self):
        # The processor that the layer began with
        # comes back.
        self.processor = Fused()

    def forward(self, size):
        self.label = "layer"
        return self.processor(size)


class Table:
    def __init__(self):
        self.precision = torch.uint8

    def build(self):
        return self.fill(self.precision)

    def fill(self, dtype):
        rows = block(16, dtype)
        return len(rows) + 2


def lookup(known):
    if known:
        return 0
    return expand(len(known))


def expand(count):
    return count + len(block(64))


class Gradients:
    def __init__(self):
        self.blocks = [block(16)]

    def zero(self, drop=None):
        if drop is None:
            drop = True
        if drop:
            self.blocks.clear()

    def use(self):
        return len(block(80)) + 2


class Saver:
    def forward(self, inputs):
        self.name = "keeper"
        self.kept = (None, 1)


def scores(size):
    return len(block(size))


class Model:
    has_narrow = True

    def __init__(self):
        self.settings = {"kernel": self.pick()}

    def pick(self):
        if not self.has_narrow:
            return "wide"
        return "narrow"

    def run(self):
        return globals()[self.settings["kernel"]](8)


def wide(key):
    return len(torch.empty(8 * key << 20, dtype=torch.uint8, device="cuda"))


def narrow(key):
    return len(torch.empty(key << 20, dtype=torch.uint8, device="cuda"))


NEEDS = {"torch": "2"}
ORDER = sorted([], key=int)
