# /// script
# dependencies = ["torch==2.4.0", "bvtest-moments"]
# ///
"""Each mark ends a stretch in which the two releases of the package differ in one way."""

import bvtest_moments as library
import torch

staging = library.block(200)  # The earlier release's peak.
del staging
torch.cuda.nvtx.mark("loaded")

model = library.Model().cuda()
library.merge(model)
torch.cuda.nvtx.mark("merged")
del model
torch.cuda.nvtx.mark("dropped")

kept = library.prepare()
torch.cuda.nvtx.mark("prepared")
del kept
library.cache.clear()

attention = library.Attention(heads=4)
with torch.no_grad():
    attention(torch.empty(1, 4, 4096, 64, dtype=torch.float16, device="cuda"))
