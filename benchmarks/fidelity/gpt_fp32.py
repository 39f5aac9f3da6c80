"""A hand-written 163M GPT in fp32 with AdamW: training, evaluation and sampling.

Names live as long as those of the source's script do, since that decides what is allocated at once.
"""

import torch
from gpt_training import TOKENS, train
from support import report, unfilled
from torch import nn
from torch.nn import functional as F

WIDTH, HEADS, VOCABULARY = 768, 12, 50257


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.shift = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))

    def forward(self, x):
        mean, variance = x.mean(-1, True), x.var(-1, False, True)
        normal = (x - mean) / (variance + 1e-5).sqrt()
        return self.scale * normal + self.shift


class Gelu(nn.Module):
    def forward(self, x):
        return 0.5 * x * (1 + (torch.tensor(0.7979) * (x + 0.044715 * x**3)).tanh())


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        self.out = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("future", torch.ones(TOKENS, TOKENS))

    def forward(self, x):
        batch, tokens, _ = x.shape
        parts = (self.key, self.query, self.value)
        key, query, value = (part(x).view(batch, tokens, HEADS, -1).transpose(1, 2) for part in parts)
        scores = query @ key.mT
        hidden = self.future.bool()[:tokens, :tokens]
        scores.masked_fill_(hidden, -torch.inf)
        weights = (scores / 8).softmax(-1)
        weights = F.dropout(weights, 0.1, self.training)
        mixed = (weights @ value).transpose(1, 2)
        mixed = mixed.reshape(batch, tokens, WIDTH)
        return self.out(mixed)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = Attention()
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), Gelu(), nn.Linear(4 * WIDTH, WIDTH))
        self.norm1, self.norm2 = Norm(), Norm()

    def forward(self, x):
        for norm, block in (self.norm1, self.attention), (self.norm2, self.mlp):
            shortcut = x
            x = norm(x)
            x = block(x)
            x = F.dropout(x, 0.1, self.training)
            x = x + shortcut
        return x


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(TOKENS, WIDTH)
        self.layers = nn.Sequential(*(Layer() for _ in range(12)))
        self.norm, self.head = Norm(), nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, ids):
        tokens = self.tokens(ids)
        positions = self.positions(torch.arange(ids.shape[1], device="cuda"))
        x = tokens + positions
        x = F.dropout(x, 0.1, self.training)
        x = self.layers(x)
        x = self.norm(x)
        return self.head(x)


model = unfilled(Gpt, torch.float32)
report(train(model, torch.optim.AdamW(model.parameters()), batch=8, epochs=2, evaluate_every=15))
