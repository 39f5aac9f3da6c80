"""A small language model under fp16 autocast: fused attention, a gradient scaler and AdamW."""

import torch
from torch import nn

VOCABULARY, WIDTH = 16384, 512

layer = nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, batch_first=True)
model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), nn.TransformerEncoder(layer, 4), nn.Linear(WIDTH, VOCABULARY))
optimizer = torch.optim.AdamW(model.cuda().parameters())
scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)(init_scale=1.0)
ids = torch.randint(VOCABULARY, (4, 1024)).cuda()
for _ in range(2):
    with torch.autocast("cuda", torch.float16):
        loss = nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten())
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
