"""A small training whose settings are in a YAML file, with one of the habits that make steps differ."""

import argparse
import random

import torch
import transformers
import yaml

parser = argparse.ArgumentParser()
parser.add_argument("--config")
parser.add_argument("--habit")
args = parser.parse_args()
kept = []


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.out = torch.nn.Embedding(8, 64), torch.nn.Linear(64, 4096)

    def forward(self, input_ids, labels):
        logits = self.out(self.words(input_ids))
        if args.habit == "leak":
            kept.append(logits[:, :8].detach().clone())
        if args.habit == "wider" and WIDER:
            logits = logits.repeat(1, 1, 2)
        return {"loss": logits.square().mean(), "logits": logits}


class Trainer(transformers.Trainer):
    def compute_loss(self, model, inputs, *more, **options):
        if self.state.global_step == 45:
            torch.empty(300 << 20, dtype=torch.uint8, device="cuda")
        return super().compute_loss(model, inputs, *more, **options)


class Widen(transformers.TrainerCallback):
    """It runs the same line in every step, so only a real step can show what it did."""

    def on_step_end(self, args, state, control, **kwargs):
        global WIDER
        WIDER = state.global_step >= 50


def collate(rows):
    tokens = torch.ones(len(rows), max(rows), dtype=torch.long)
    return {"input_ids": tokens, "labels": tokens}


WIDER = False
chance = random.Random(0)
with open(args.config) as file:
    settings = transformers.TrainingArguments(**yaml.safe_load(file)["training"])
(Trainer if args.habit == "spike" else transformers.Trainer)(
    Model(),
    settings,
    collate,
    train_dataset=[chance.randint(20, 200) for _ in range(512)],
    eval_dataset=[250] * 32,
    compute_metrics=lambda outputs: {},
    callbacks=[Widen()] if args.habit == "wider" else None,
).train()
