"""A server calls Qwen-Image's transformer (1 of 60 blocks) for 225 different picture sizes."""

import torch
from diffusers import QwenImageTransformer2DModel

model = QwenImageTransformer2DModel(num_layers=1).to("cuda", torch.bfloat16)
like = {"device": "cuda", "dtype": torch.bfloat16}
text = torch.randn(1, 32, 3584, **like)
with torch.no_grad():
    for height in range(50, 80, 2):
        for width in range(50, 80, 2):
            model(
                hidden_states=torch.randn(1, height * width, 64, **like),
                encoder_hidden_states=text,
                encoder_hidden_states_mask=torch.ones(1, 32, dtype=torch.long, device="cuda"),
                timestep=torch.ones(1, **like),
                img_shapes=[(1, height, width)],
                txt_seq_lens=[32],
            )
