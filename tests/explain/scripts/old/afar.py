"""Each part takes more memory than in the other version, for a reason that lies away from the allocation."""

import torch


def block(mib, dtype=torch.uint8):
    return torch.empty(mib << 20, dtype=dtype, device="cuda")


class Fused:
    def __call__(self, size):
        return len(block(size))


class Plain:
    def __call__(self, size: int, scale=1):
        scores = block(8 * size)
        return len(scores) * scale


class Attention:
    def __init__(self):
        self.processor = Fused()

    def reset(self):
        self.processor = Plain()

    def unload(self):
        self.reset()

    def forward(self, size):
        self.label = "attention"
        return self.processor(size)


class Table:
    def __init__(self):
        self.precision = torch.float32

    def build(self):
        return self.fill(self.precision)

    def fill(self, dtype):
        rows = block(16, dtype)
        return len(rows) + 1


def lookup(known):
    return expand(len(known))


def expand(count):
    return len(block(64)) + count


class Gradients:
    def __init__(self):
        self.blocks = [block(16)]

    def zero(self, drop=None):
        if drop is None:
            drop = False
        if drop:
            self.blocks.clear()

    def use(self):
        return len(block(80)) + 1


class Saver:
    def forward(self, inputs):
        self.name = "saver"
        self.kept = (inputs, 1)


def scores(size):
    return len(block(8 * size))


class Model:
    has_narrow = False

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


NEEDS = {"torch": "1"}
ORDER = sorted([], key=abs)
