import torch


class History:
    def __init__(self):
        self.batches = []

    def add(self, batch):
        self.batches.append(batch)


HISTORY = History()


def describe():
    return "new"


def score(output):
    """Now in double precision."""
    precise = output.double()
    return (precise * precise).sum()


def train(net, optimizer, batch):
    # Only this comment is new.
    score(net(batch)).backward()
    optimizer.step()
    optimizer.zero_grad()


def prepare(size):
    staging = torch.empty(size, dtype=torch.uint8, device="cuda")
    del staging
    return torch.empty(2 << 20, dtype=torch.uint8, device="cuda")


def evaluate(encoder):
    total = len(encoder)
    torch.cuda.nvtx.mark("evaluating")
    return total


def remember(batch):
    HISTORY.add(batch)
    return len(batch)
