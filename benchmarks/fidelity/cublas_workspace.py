"""One tiny matrix product and its backward pass: a cuBLAS workspace appears for each thread."""

import torch
from support import report

weight = torch.ones(2, 2, device="cuda", requires_grad=True)
figures = {"input": torch.cuda.memory_allocated()}
product = weight @ weight
figures["forward"] = torch.cuda.memory_allocated()
gradient = torch.ones(2, 2, device="cuda")
product.backward(gradient)
report({**figures, "backward": torch.cuda.memory_allocated()})
