import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

name = "/models/support-bot"
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForCausalLM.from_pretrained(name, torch_dtype=torch.bfloat16).cuda()
batch = tokenizer(["hello world " * 256], return_tensors="pt").to("cuda")
model(**batch, labels=batch["input_ids"]).loss.backward()
