"""The log-probabilities of eight answers, as CPO takes them when it evaluates."""

import torch
from trl import CPOTrainer

logits, labels = torch.randn(8, 512, 32000, device="cuda"), torch.randint(0, 32000, (8, 512), device="cuda")
CPOTrainer.get_batch_logps(logits, labels)
