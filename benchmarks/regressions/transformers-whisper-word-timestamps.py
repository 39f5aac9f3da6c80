"""Transcribe a few minutes of audio with the Whisper pipeline, in chunks, with a timestamp for each word."""

import numpy as np
import torch
from transformers import pipeline

asr = pipeline("automatic-speech-recognition", model="openai/whisper-tiny", torch_dtype=torch.float16, device="cuda:0")
audio = np.random.default_rng(0).normal(0, 0.1, 16000 * 80).astype("float32")
result = asr(
    audio,
    chunk_length_s=30,
    batch_size=4,
    return_timestamps="word",
    generate_kwargs={"language": "en", "max_new_tokens": 32},
)
print(len(result["chunks"]), "words;", torch.cuda.max_memory_allocated() >> 20, "MiB")
