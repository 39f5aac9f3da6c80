"""Two steps of ZeRO 2, with the optimizer on the host and then on the card. Prints the MiB that each leaves.

The second is in fp16, where a gradient that is too large to compute must not pass for an overflow.
"""

import json

import deepspeed
import torch

left, engines = {}, []
for place, kind, dtype in ("cpu", "bf16", torch.bfloat16), ("none", "fp16", torch.half):
    before = torch.cuda.memory_allocated()
    model = torch.nn.Linear(8192, 4096, bias=False)
    config = {
        kind: {"enabled": True},
        "optimizer": {"type": "AdamW", "params": {}},
        "zero_optimization": {"stage": 2, "offload_optimizer": {"device": place}},
        "train_batch_size": 1,
    }
    engine, *_ = deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)
    for _ in range(2):
        engine.backward(engine(torch.ones(1, 8192, dtype=dtype, device="cuda")).sum())
        engine.step()
    torch._C._cuda_clearCublasWorkspaces()
    left[place] = (torch.cuda.memory_allocated() - before) >> 20
    engines.append(engine)  # Freeing it would lower the next figure.
print(json.dumps(left))
