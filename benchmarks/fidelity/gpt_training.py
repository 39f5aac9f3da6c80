"""The training loop of the GPT cases.

Names live as long as those of the source's script do, since that decides what is allocated at once.
"""

import torch
from torch.nn import functional as F

TOKENS = 1024


def loss_of(model, batch):
    ids, targets = (torch.zeros(batch, TOKENS, dtype=torch.long).cuda() for _ in range(2))
    scores = model(ids)
    return F.cross_entropy(scores.flatten(0, 1), targets.flatten())


@torch.no_grad()
def evaluate(model, batch):
    for _ in range(2):
        loss = loss_of(model, batch)
        loss.item()


@torch.no_grad()
def sample(model):
    ids = torch.zeros(1, 4, dtype=torch.long).cuda()
    for _ in range(50):
        scores = model(ids[:, -TOKENS:])[:, -1]
        ids = torch.cat([ids, scores.argmax(-1, True)], 1)


def train(model, optimizer, batch, epochs, evaluate_every):
    """Returns what the source prints after the last epoch."""
    steps_per_epoch = 52 * 8 // batch
    for step in range(epochs * steps_per_epoch):
        optimizer.zero_grad()
        loss = loss_of(model.train(), batch)
        loss.backward()
        optimizer.step()
        if step % evaluate_every == 0:
            evaluate(model.eval(), batch)
        if (step + 1) % steps_per_epoch == 0:
            sample(model.eval())
    return {"allocated": torch.cuda.memory_allocated(), "reserved": torch.cuda.memory_reserved()}
