"""Does a stand-in made from ``config.json`` alone peak like the hollow download? And what does making one cost?

python benchmarks/stand_ins.py [REQUIREMENT...]

It needs the Hub, and exits 1 if a peak is off by more than 0.1%, or if Llama 3.1 8B takes 15 seconds or 1 GiB of RAM.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests

import bisect_vram
from bisect_vram import Options, Progress
from bisect_vram.workloads.stand_ins import checkpoint

MODELS = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google/flan-t5-small",
    "facebook/bart-large-mnli",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
    "google/vit-base-patch16-224",
    "microsoft/resnet-50",
    "openai/whisper-tiny",
]
#: One AdamW step of each model. Text goes through the model's tokenizer, real or made up.
SCRIPT = """
import gc, sys
import torch, transformers

for number, name in enumerate(sys.argv[1:]):
    config = transformers.AutoConfig.from_pretrained(name)
    model = getattr(transformers, config.architectures[0]).from_pretrained(name).cuda().train()
    if model.main_input_name == "input_ids":
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        text = "The cat sat by the door, and then it went to sleep. " * 40
        batch = dict(tokenizer([text] * 4, truncation=True, max_length=256, return_tensors="pt"))
    elif model.main_input_name == "pixel_values":
        batch = {"pixel_values": torch.zeros(4, 3, 224, 224)}
    else:
        batch = {"input_features": torch.zeros(4, 80, 3000)}
    if config.is_encoder_decoder and "Generation" in config.architectures[0]:
        batch["decoder_input_ids"] = torch.ones(4, 64, dtype=torch.long)
    optimizer = torch.optim.AdamW(model.parameters())
    model(**{key: value.cuda() for key, value in batch.items()}).logits.sum().backward()
    optimizer.step()
    del model, optimizer
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.nvtx.mark(f"model{number}")
"""


class Making(Progress):
    """Times the making of a stand-in, and follows the RAM of this process and its children meanwhile."""

    seconds = ram = 0.0

    @contextmanager
    def task(self, title):
        began, done = time.monotonic(), threading.Event()

        def follow():
            while not done.wait(0.02):
                with suppress(psutil.Error):
                    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                    self.ram = max(self.ram, sum(each.memory_info().rss for each in family))

        if is_making := title.startswith("Making a stand-in"):
            threading.Thread(target=follow).start()
        try:
            yield lambda text: None
        finally:
            done.set()
            self.seconds += (time.monotonic() - began) * is_making


def main():
    pins = sys.argv[1:] or ["torch==2.4.0", "transformers==4.46.3"]
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")

    def measure(script, args=(), progress=None, **models):
        options = Options(device="virtual:a100", with_=pins, explain=False, models=models)
        (point,) = bisect_vram.measure(script, args=args, options=options, progress=progress).points
        assert point.status == "ok" and len(point.stand_ins) == len(models), point.log_tail or point.reason
        return point

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("step.py").write_text(SCRIPT)
        configs = {name: f"config-{number}.json" for number, name in enumerate(MODELS)}
        for name, file in configs.items():
            Path(file).write_bytes(requests.get(f"{hub}/{name}/resolve/main/config.json", timeout=60).content)
        hollow, made = measure("step.py", MODELS), measure("step.py", MODELS, **configs)

        print(f"On a virtual a100, with {' '.join(pins)}\n\n| Model | Hollow download | Stand-in | Difference |")
        print("|---|---|---|---|")
        worst = 0.0
        for number, name in enumerate(MODELS):
            real, ours = (point.metrics[f"peak@model{number}"] for point in (hollow, made))
            worst = max(worst, abs(ours / real - 1))
            print(f"| {name} | {real:,} | {ours:,} | {ours / real - 1:.3%} |")

        # A config that no earlier run has seen, so that the stand-in is not in the cache.
        checkpoint.write_configs("llama-3.1-8b", Path("llama"), is_hollow=False)
        Path("llama/unique.txt").write_text(folder)
        Path("ask.py").write_text("import torch, transformers\ntransformers.AutoConfig.from_pretrained('big')")
        (stand_in,) = measure("ask.py", progress=(making := Making()), big="llama").stand_ins
        print(f"\nA stand-in of {stand_in.size} took {making.seconds:.1f} s and {making.ram / 2**20:.0f} MiB of RAM.")
    return int(worst > 0.001 or not 0 < making.seconds < 15 or making.ram >= 2**30)


if __name__ == "__main__":
    sys.exit(main())
