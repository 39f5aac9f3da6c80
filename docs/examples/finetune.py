# /// script
# dependencies = ["torch==2.4.0", "transformers==4.46.3", "accelerate==1.1.1", "pyyaml"]
# ///
"""A Llama of 200M parameters, trained on rows of uneven length with the settings in a YAML file."""

import random
import sys

import torch
import yaml
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments


def collate(lengths):
    tokens = torch.ones(len(lengths), max(lengths), dtype=torch.long)
    return {"input_ids": tokens, "labels": tokens}


with open(sys.argv[1]) as file:
    settings = TrainingArguments(**yaml.safe_load(file))
config = LlamaConfig(hidden_size=2048, intermediate_size=2816, num_hidden_layers=2)
lengths = [min(4096, 10 + int(random.lognormvariate(5, 0.7))) for _ in range(40000)]
Trainer(AutoModelForCausalLM.from_config(config), settings, collate, lengths).train()
