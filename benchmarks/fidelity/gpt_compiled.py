"""The GPT of gpt_fp32.py in bf16, made of PyTorch's own layers and compiled: one epoch of training, then sampling.

python gpt_compiled.py VOCABULARY BATCH

Names live as long as those of the source's script do, since that decides what is allocated at once.
"""

import sys

import torch
from gpt_training import TOKENS, train
from support import report, unfilled
from torch import nn
from torch.nn import functional as F

VOCABULARY, BATCH = map(int, sys.argv[1:])
WIDTH, HEADS = 768, 12


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.packed, self.out = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        parts = self.packed(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(*parts, dropout_p=0.1 if self.training else 0.0, is_causal=True)
        return self.out(mixed.transpose(1, 2).contiguous().flatten(2))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = Attention()
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH))
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x):
        for norm, block in (self.norm1, self.attention), (self.norm2, self.mlp):
            x = F.dropout(block(norm(x)), 0.1, self.training) + x
        return x


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(TOKENS, WIDTH)
        self.layers = nn.Sequential(*(Layer() for _ in range(12)))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, ids):
        x = self.tokens(ids) + self.positions(torch.arange(ids.shape[1], device="cuda"))
        return self.head(self.norm(self.layers(F.dropout(x, 0.1, self.training))))


torch.set_float32_matmul_precision("high")
# The source moves the model in fp32 and casts it on the card, which leaves the fp32 weights' memory reserved.
model = torch.compile(unfilled(Gpt, torch.float32)).to(torch.bfloat16)
report(train(model, torch.optim.AdamW(model.parameters(), fused=True), BATCH, epochs=1, evaluate_every=10))
