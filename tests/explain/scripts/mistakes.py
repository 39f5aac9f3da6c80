"""The usual mistakes, one after another. Each keeps enough memory to matter beside the others."""

import gc

import torch


def net():
    return torch.nn.Sequential(torch.nn.Linear(4096, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 4096)).cuda()


def rows(count):
    return torch.randn(count, 4096).cuda()


class Copy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, features):
        ctx.result = features.clone()  # the cycle
        return ctx.result


class Trainer:
    def __init__(self, model):
        self.model = model


def free():
    gc.collect()
    torch.cuda.empty_cache()


@torch.no_grad()
def evaluate(model):
    outputs = rows(0)
    for _ in range(8):
        outputs = torch.cat([outputs, model(rows(256))])  # joined


def score(loader, model):
    """The loop is a library's, as far as the probe can tell."""
    library = "def loop():\n kept = []\n for batch in loader: kept.append(model(batch.cuda()).detach())\nloop()"
    exec(compile(library, "/site-packages/library.py", "exec"), {"loader": loader, "model": model})


def sweep():
    results = []
    for _ in range(4):
        tried = net()
        tried(rows(8)).sum().backward()
        results.append(tried)  # every model


def cycles():
    features = rows(1024).requires_grad_()
    for _ in range(8):
        Copy.apply(features)


gc.disable()
sweep()
cycles()
gc.collect()
model = net()
trainer = Trainer(model)  # the trainer
loss = model(rows(1024)).sum()
loss.backward()
del model  # the deletion
free()
second = net()
evaluate(second)
score(torch.utils.data.DataLoader(torch.randn(2048, 4096), batch_size=256), second)
seen = []
hook = second.register_forward_hook(lambda module, inputs, output: seen.append(output))  # the hook
with torch.no_grad():
    for _ in range(8):
        second(rows(256)); rows(1)  # noqa: E702  # fmt: skip
hook.remove()
torch.save(second.state_dict(), "weights.pt")
checkpoint = torch.load("weights.pt")  # the checkpoint
second.load_state_dict(checkpoint)
out = second(rows(4096))  # the test pass
