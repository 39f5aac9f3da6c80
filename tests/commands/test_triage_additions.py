"""Scripts that their reporters cut short. What triage adds is shown before it asks."""

import pytest

import bisect_vram
from bisect_vram import InputError, Options

LOAD = 'model = AutoModelForCausalLM.from_pretrained("owner/model", torch_dtype=torch.bfloat16)\n'
TRAIN = 'Trainer(model, TrainingArguments("out", per_device_train_batch_size=12), train_dataset=train_ds).train()'


def shown(tmp_path, code, words="", fence="python", **options):
    """The question, or else the refusal."""
    (tmp_path / "issue.md").write_text(f"Works on peft 0.11.1, fails on 0.12.0. {words}\n```{fence}\n{code}\n```\n")
    asked = []
    with pytest.raises(InputError) as error:
        bisect_vram.triage(tmp_path / "issue.md", ask=asked.append, options=Options(device="virtual", **options))
    return asked[0] if asked else f"{error.value} {error.value.hint}"


@pytest.mark.parametrize("fence", ["python", ""])
def test_well_known_names_are_imported_and_listed(tmp_path, fence):
    text = shown(tmp_path, f"{LOAD}get_peft_model(model, LoraConfig())\nF.relu(np.zeros(3))", fence=fence)
    assert "Added:    imports of AutoModelForCausalLM, F, LoraConfig, get_peft_model, np, torch\n" in text
    assert "from peft import LoraConfig  # added" in text and "import torch.nn.functional as F  # added" in text
    assert "Installs: numpy, peft, torch, transformers" in text


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (f"{TRAIN}  # 512 tokens per sample", ""),
        (f"train_ds = ...\n{TRAIN}", "The sequence length is 512, at 900 tokens/s."),
    ],
)
def test_a_data_set_of_a_stated_length_is_made_up(tmp_path, code, words):
    text = shown(tmp_path, LOAD + code, words)
    assert "Made up:  'train_ds' as samples of 512 tokens" in text and '"labels": [5] * 512}] * 24  # added' in text


@pytest.mark.parametrize(
    ("code", "words", "lacks"),
    [
        (TRAIN, "", "never defines train_ds"),
        (TRAIN, "Samples have 512 tokens or 2048 tokens.", "never defines train_ds"),
        (f"train_ds.shuffle()\n{TRAIN}", "512 tokens each.", "never defines train_ds"),
        (f"train_ds = ...\n{TRAIN}", "", "in place of a value, on line 2"),
        ("print(time, Dataset)", "", "never defines Dataset, time"),
    ],
)
def test_what_is_not_certain_is_asked_for(tmp_path, code, words, lacks):
    text = shown(tmp_path, LOAD + code, words)
    assert lacks in text and "Imports of AutoModelForCausalLM, " in text


def test_stand_ins_for_files_and_gated_models_are_shown(tmp_path):
    private = LOAD.replace("owner/model", "/models/mine")
    assert "add --model PATH=SOURCE" in shown(tmp_path, private)
    assert "Made up:  '/models/mine' as llama-3-8b" in shown(tmp_path, private, models={"/models/mine": "llama-3-8b"})
    gated = LOAD.replace("owner/model", "meta-llama/Meta-Llama-3-8B")
    text = shown(tmp_path, gated + 'load_dataset("json", data_files="/data/a.jsonl")["text"]', "Rows have 64 tokens.")
    assert "'/data/a.jsonl' as text:64; 'meta-llama/Meta-Llama-3-8B' as llama-3-8b, if the Hub refuses it" in text


def test_an_issue_about_sd_scripts_is_pointed_to_run(tmp_path):
    assert "--package sd-scripts" in shown(tmp_path, 'pretrained_model_name_or_path = "a"', fence="toml")
