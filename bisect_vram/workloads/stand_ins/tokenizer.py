"""A tokenizer for a config that has none beside it. Text comes out about as long as under a real vocabulary."""

from __future__ import annotations

import itertools
import string
from pathlib import Path

from ...guest.protocol import MADE_UP_TOKENIZER
from ..fixtures.files import write_json
from ..fixtures.tokenizers import write_clip, write_pipeline
from .catalog import Config

#: One token each: a marker such as ``<|eot_id|>``, up to ten letters, three digits, two signs, or any other character.
_TOKEN = r"<\|?\w+\|?>| ?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,4}|\d{1,3}| ?[!-/:-@\[-`{-~]{1,2}|\n+|\s+(?!\S)|\s|."
_ANY_WORD = " word"
_CHAT_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}<|start|>{{ message['role'] }}<|text|>\n\n"
    "{% if message['content'] is string %}{{ message['content'] }}{% else %}{% for part in message['content'] or [] %}"
    "{{ part['text'] or boi_token }}{% endfor %}{% endif %}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant<|text|>\n\n{% endif %}"
)


def write(folder: Path, text: Config, stated: Config) -> None:
    """``text`` is the text model's config, with its defaults. ``stated`` is what we know of the real tokenizer."""
    if text["model_type"] == "clip_text_model":
        return write_clip(folder)
    size, is_encoder = text["vocab_size"], "bert" in text["model_type"] or "type_vocab_size" in text
    ids: dict[str, int] = {}
    for role in ("eos", "bos", "pad"):
        given = text.get(f"{role}_token_id")
        number = given[0] if isinstance(given, list) and given else given
        if isinstance(number, int) and 0 <= number < size:
            ids[role] = number
    free = (number for number in range(size) if number not in ids.values())
    for role in ("eos", "unk", "pad", *["bos", "mask"] * is_encoder):
        if role not in ids:
            ids[role] = next(free)
    special = {number: f"<{role}>" for role, number in reversed(ids.items())}
    settings: Config = {f"{role}_token": special[number] for role, number in ids.items()}
    special |= {int(number): token for number, token in stated.get("special", {}).items()}

    letters = ("".join(word) for word in itertools.product(string.ascii_lowercase, repeat=4))
    words = itertools.chain([_ANY_WORD], string.printable, (f" {word}" for word in letters if word != "word"))
    vocabulary = {special.get(number) or next(words, f"<{number}>"): number for number in range(size)}
    # GPT-2's and Qwen's tokenizers add nothing, though their configs name a first token.
    opens = is_encoder or (ids.get("bos", ids["eos"]) != ids["eos"] and "qwen" not in text["model_type"])
    closes = is_encoder or bool(text.get("is_encoder_decoder")) or text["model_type"].endswith("t5")
    write_pipeline(
        folder,
        special,
        {"type": "WordLevel", "vocab": vocabulary, "unk_token": _ANY_WORD},
        {"type": "Split", "pattern": {"Regex": _TOKEN}, "behavior": "Isolated", "invert": False},
        template=[*[settings.get("bos_token", "")] * opens, "$", *[settings["eos_token"]] * closes],
        decoder={"type": "Fuse"},
    )
    settings |= {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "chat_template": _CHAT_TEMPLATE,
        "model_input_names": ["input_ids", *["token_type_ids"] * (text.get("type_vocab_size") == 2), "attention_mask"],
    }
    if is_encoder:
        settings |= {"cls_token": settings["bos_token"], "sep_token": settings["eos_token"]}
    if longest := text.get("n_positions") or (closes and text.get("max_position_embeddings")):
        settings["model_max_length"] = longest - longest % 8  # RoBERTa has two positions more than it takes.
    write_json(folder / "tokenizer_config.json", settings | {key: stated[key] for key in stated.keys() - {"special"}})
    if (folder / "preprocessor_config.json").exists() and not any(folder.glob("chat_template.*")):
        write_json(folder / "chat_template.json", {"chat_template": _CHAT_TEMPLATE})  # Processors have their own.
    (folder / MADE_UP_TOKENIZER).touch()
