import torch
from transformers import LlamaConfig, LlamaForCausalLM

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

config = LlamaConfig(
    vocab_size=4000,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    max_position_embeddings=2048,
)
model = LlamaForCausalLM(config).to(device).eval()
tokens = torch.randint(0, 4000, (2, 64), device=device)
with torch.no_grad():
    logits = model(input_ids=tokens, attention_mask=torch.ones_like(tokens)).logits
print(logits.shape)

del model, tokens, logits
