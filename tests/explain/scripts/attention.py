"""As ``new``, attention runs in single precision, as it came to inside torch."""

import fit
import torch

dtype = torch.float32 if fit.steps.describe() == "new" else torch.float16
query = torch.empty(1, 4096, 8, dtype=dtype, device="cuda")
torch.nn.functional.scaled_dot_product_attention(query, query, query)
