"""Things that look like the usual mistakes, and are none."""

import gc

import torch


def net():
    return torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1024)).cuda()


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, features):
        ctx.spare = torch.cat([features] * 4)
        return features * 2

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2


def report(model):
    torch.cuda.empty_cache()


def main():
    data = []
    for _ in range(8):
        batch = torch.randn(2048, 1024).cuda() / 255
        data.append(batch)
        del batch
    torch.save(data[0].repeat(3, 1), "data.pt")
    data.append(torch.load("data.pt"))
    generator, critic = net(), net()
    for _ in range(2):
        for batch in data:
            fake = generator(batch)
            critic(fake.detach()).mean().backward()
            critic(fake).mean().backward()
            report(generator)
        gc.collect()
    state, states = data[0], []
    for _ in range(8):
        state = generator(state)
        states.append(state)
    Scale.apply(torch.stack(states)).mean().backward()
    latest, predictions = [], []
    with torch.no_grad():
        for _ in range(20):
            latest = [*latest[-4:], generator(data[0])]
            predictions.append(latest[-1][:8].cpu())


main()
