import torch
from diffusers import UNet2DConditionModel

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

unet = (
    UNet2DConditionModel(
        sample_size=48,
        block_out_channels=(32, 64),
        layers_per_block=1,
        cross_attention_dim=32,
        attention_head_dim=2,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    )
    .to(device)
    .eval()
)
unet.set_attention_slice(1)
latents = torch.randn(1, 4, 48, 48, device=device)
prompt = torch.randn(1, 8, 32, device=device)
with torch.no_grad():
    noise = unet(latents, 10, encoder_hidden_states=prompt).sample
print(noise.shape)

del unet, latents, prompt, noise
