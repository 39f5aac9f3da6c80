import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.Linear(1024, 1024, bias=False)
        self.register_buffer("table", torch.zeros(1 << 18))

    def widen(self, hidden):
        wide = hidden.repeat(1, 8)
        scaled = wide * 2
        return scaled.relu()

    def forward(self, batch):
        return self.widen(self.inner(batch))


def score(output):
    return output.sum()


def train(net, optimizer, batch):
    score(net(batch)).backward()
    optimizer.step()
    optimizer.zero_grad()


def prepare(size):
    staging = torch.empty(size, dtype=torch.uint8, device="cuda")
    del staging
    torch.cuda.empty_cache()
    return torch.empty(2 << 20, dtype=torch.uint8, device="cuda")


def evaluate(encoder):
    total = len(encoder)
    del encoder
    torch.cuda.nvtx.mark("evaluating")
    return total


def remember(batch):
    return len(batch)


def describe():
    return "old"
