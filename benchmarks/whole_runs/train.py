"""A training through transformers' or trl's trainer, on a small model with random weights and rows of uneven length."""

import argparse
import json
import random

import torch
import transformers
from datasets import Dataset
from tokenizers import Tokenizer, models

WORDS = 16000


def arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="llama", choices=["llama", "qwen2", "gpt2", "bert", "masked", "t5"])
    parser.add_argument("--set", type=json.loads, default={}, help="the trainer's arguments")
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--spread", type=float, default=0.5, help="of the lengths, which are all alike at 0")
    parser.add_argument("--long-row", type=int, help="the number of one row of 2,000 tokens")
    parser.add_argument("--lora", action="store_true", help="and through trl")
    parser.add_argument("--leak", action="store_true", help="keep a part of each step's logits")
    parser.add_argument("--unfreeze-at", type=int, help="train only the last layer until this step")
    return parser.parse_args()


def make_model(name):
    sizes = {"vocab_size": WORDS, "hidden_size": 512, "num_hidden_layers": 2, "num_attention_heads": 8}
    if name == "t5":
        config = transformers.T5Config(WORDS, 256, 32, 1024, 1, decoder_start_token_id=0)
        return transformers.T5ForConditionalGeneration(config)
    if name in ("bert", "masked"):
        config = transformers.BertConfig(**sizes, max_position_embeddings=2048)
        return (transformers.BertForMaskedLM if name == "masked" else transformers.BertForSequenceClassification)(
            config
        )
    sizes |= {"max_position_embeddings": 2048, "intermediate_size": 1408, "num_key_value_heads": 4}
    return transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(name, **sizes))


def make_rows(args, count, seed):
    chance = random.Random(seed)

    def tokens(middle):
        return [7] * min(1000, 4 + int(middle * chance.lognormvariate(0, args.spread)))

    rows = [{"input_ids": [7] * 2000 if number == args.long_row else tokens(120)} for number in range(count)]
    for row in rows:
        row |= {"bert": {"labels": 1}, "t5": {"labels": tokens(30)}}.get(args.model, {})
    return Dataset.from_list(rows)


class Unfreeze(transformers.TrainerCallback):
    def __init__(self, step):
        self.step = step

    def on_step_end(self, args, state, control, model, **kwargs):
        if state.global_step == 1:
            model.model.requires_grad_(False)
        if state.global_step == self.step:
            model.requires_grad_(True)


class Leaky(transformers.Trainer):
    kept = []

    def compute_loss(self, model, inputs, return_outputs=False, **kwargs):
        outputs = model(**inputs)
        self.kept.append(outputs.logits[:, :4].detach().clone())
        return (outputs.loss, outputs) if return_outputs else outputs.loss


def main():
    args = arguments()
    vocabulary = {"<pad>": 0, "<eos>": 1, "<mask>": 2} | {f"w{number}": number for number in range(3, 100)}
    special = {"pad_token": "<pad>", "eos_token": "<eos>", "mask_token": "<mask>"}
    words = Tokenizer(models.WordLevel(vocabulary, "w3"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special)
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    settings = {"output_dir": "out", "report_to": [], "disable_tqdm": True, "logging_steps": 100} | args.set
    given = {"model": make_model(args.model), "train_dataset": make_rows(args, args.rows, 0)}
    given |= {"eval_dataset": make_rows(args, 24, 1)}
    if args.lora:
        from peft import LoraConfig
        from trl import SFTConfig, SFTTrainer

        lora = LoraConfig(task_type="CAUSAL_LM")
        trainer = SFTTrainer(args=SFTConfig(**settings), processing_class=tokenizer, peft_config=lora, **given)
    else:
        collator = {
            "bert": transformers.DataCollatorWithPadding(tokenizer),
            "t5": transformers.DataCollatorForSeq2Seq(tokenizer),
        }.get(args.model, transformers.DataCollatorForLanguageModeling(tokenizer, mlm=args.model == "masked"))
        trainer = (Leaky if args.leak else transformers.Trainer)(
            args=transformers.TrainingArguments(**settings),
            data_collator=collator,
            callbacks=[Unfreeze(args.unfreeze_at)] if args.unfreeze_at else None,
            compute_metrics=(lambda outputs: {"rows": len(outputs.label_ids)}) if args.model == "bert" else None,
            **given,
        )
    trainer.train()
    print(f"{torch.cuda.max_memory_allocated():,} bytes at the peak")


if __name__ == "__main__":
    main()
