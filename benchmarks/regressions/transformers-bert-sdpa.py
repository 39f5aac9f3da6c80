"""One training pass of two layers of BERT, on 16 texts of 512 tokens."""

import torch
from transformers import AutoModel, BertConfig

with torch.device("cuda"):
    model = AutoModel.from_config(BertConfig(num_hidden_layers=2)).train()
model(torch.randint(0, 30000, (16, 512), device="cuda")).last_hidden_state.sum().backward()
