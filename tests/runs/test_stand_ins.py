"""Scripts whose model or data cannot be had, with a Hub on loopback that keeps its gates shut."""

import json
import os
from pathlib import Path

import pytest
from support.caches import use_private_cache
from support.hub import LocalHub, safetensors
from support.stated import SCRIPT, publish
from support.versions import LocalIndex

import bisect_vram
from bisect_vram import InputError, Options, cli
from bisect_vram.report.content import verdict
from bisect_vram.support.sizes import GIB, MIB

GATED = "meta-llama/Meta-Llama-3-8B"
TINY = {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"], "torch_dtype": "bfloat16", "vocab_size": 999}
TINY |= {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "tie_word_embeddings": True}
TINY |= {"num_attention_heads": 2, "num_key_value_heads": 2}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = LocalHub()
    for name in (GATED, "acme/secret"):
        hub.repos[name], hub.tokens[name] = {"config.json": b"{}"}, "hf_let_in"
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.chdir(tmp_path)
    yield hub
    hub.close()


def measure(repro, env=None, args=(), **options):
    return bisect_vram.measure(repro, env=env, args=args, options=Options(device="virtual", explain=False, **options))


LORA = f"""
import os, torch, transformers
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

tiny, report = AutoModelForCausalLM.from_pretrained("private", torch_dtype="auto", output_loading_info=True)
assert tiny.dtype == torch.bfloat16 and not any(report.values()), report
assert len(transformers.Qwen2Tokenizer.from_pretrained("private")("hello big world").input_ids) == 3
tiny.save_pretrained("private")

tok = AutoTokenizer.from_pretrained("{GATED}")
model = AutoModelForCausalLM.from_pretrained("{GATED}", torch_dtype=torch.bfloat16, device_map={{"": 0}})
model = get_peft_model(model, LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))
batch = tok(["hello world " * 256], return_tensors="pt").to("cuda")
model(**batch, labels=batch["input_ids"]).loss.backward()

assert (len(tok), batch["input_ids"].shape[1], tok.pad_token) == (128256, 514, None)
assert len(tok.apply_chat_template([{{"role": "user", "content": "Hello, how are you?"}}])) == 12
"""


@pytest.mark.slow
def test_a_gated_model_and_a_private_path_are_stood_in_for(hub, hf_env, tmp_path):
    Path("train.py").write_text(LORA)
    Path("private").mkdir()
    mine = {"config.json": json.dumps(TINY), "model.safetensors": "a pointer to a large file"}
    for name, text in mine.items():
        Path("private", name).write_text(text)

    result = measure("train.py", hf_env, models={"private": "private"})

    (point,) = result.points
    assert point.status == "ok", point.log_tail
    assert 18.4 * GIB < point.metrics["peak"] < 18.7 * GIB
    assert {each.name: each.source for each in result.stand_ins} == {
        GATED: "llama-3-8b",
        "private": f"{tmp_path}/private",
    }
    assert f"{GATED} (shaped as llama-3-8b, 8.03B parameters)" in verdict.sentence(result)
    assert {f"{GATED}=llama-3-8b", "private=private"} <= set(result.command)
    assert len(hub.requests) == 1  # It took no for an answer.
    assert {file.name: file.read_text() for file in Path("private").iterdir()} == mine
    assert sorted(os.listdir()) == ["hf", "private", "train.py"] and not list(Path("hf").rglob("*.json"))


LOAD = """
import core, huggingface_hub as hub, json, sys
with open(hub.hf_hub_download(sys.argv[1], "model.safetensors"), "rb") as file:
    header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
core.MIB = len(header)
"""


@pytest.fixture
def index(monkeypatch, tmp_path):
    use_private_cache(monkeypatch, tmp_path / "cache")
    with LocalIndex() as index:
        publish(index, [0] * 8)
        index.use(monkeypatch, extra=True)
        yield index


@pytest.fixture
def loader(index, hub):
    """``repro`` downloads the model that its argument names. Its environment has no transformers."""
    Path("repro").mkdir()
    Path("repro/repro.toml").write_text('script = "run.py"\nrequirements = ["core", "huggingface-hub==0.26.2"]\n')
    Path("repro/run.py").write_text(LOAD + SCRIPT)
    hub.repos["org/open"] = {"config.json": b"{}", "model.safetensors": safetensors({"w": ("F32", [1], bytes(4))})}
    return lambda name, **options: measure("repro", args=[name], as_of="2024-11-20", **options)


def test_an_unknown_shape_is_not_guessed(loader):
    result = loader("acme/secret")
    assert bisect_vram.exit_code(result) == 125 and result.counts.measurements == 1 and not result.stand_ins
    assert "add --model acme/secret=SOURCE" in verdict.sentence(result)

    options = Options(device="virtual", as_of="2024-11-20")
    search = bisect_vram.run("core", "1.0..1.7", "repro", args=["/no/such/model"], options=options)
    assert "add --model /no/such/model=SOURCE" in verdict.sentence(search) and search.counts.measurements <= 2


def test_a_name_that_is_never_asked_for_is_an_error(loader):
    with pytest.raises(InputError, match="names org/opn, which the script never asked for") as error:
        loader("org/open", data={"org/opn": "text:8"})
    assert error.value.hint == "It asked for org/open."


def test_a_config_that_cannot_be_built_says_so(loader):
    (point,) = loader(GATED).points
    assert f"A stand-in for {GATED} cannot be built from llama-3-8b with no transformers" in point.reason


def test_a_library_that_checks_values_is_answered_with_the_flag(loader):
    Path("repro/run.py").write_text(LOAD + "raise ValueError('Untrained tokens found')")
    assert "--real-weights" in verdict.sentence(loader("org/open"))


#: As much of torch and transformers as building takes. Each release writes another number of tensors.
TORCH = """
from contextlib import nullcontext as device
linspace = None
class Tensor: pass
class cuda: _lazy_call = id
"""
TRANSFORMERS = """
class Tensor:
    shape, detach, is_floating_point, numel = [1], lambda self: self, lambda self: True, lambda self: {parameters}
class AutoConfig:
    from_pretrained = lambda folder, **how: None
class AutoModel:
    from_config = lambda config: AutoModel()
    state_dict = lambda self, keep_vars: dict((str(number), Tensor()) for number in range({tensors}))
    parameters = lambda self: [Tensor()]
"""
WITHOUT_WEIGHTS = """
import os
if not os.path.exists("mine/model.safetensors"):
    raise OSError("Error no file named model.safetensors found in directory mine.")
"""


def test_both_sides_get_the_same_stand_in_until_the_gate_opens(loader, index, hub, monkeypatch):
    for version, tensors, parameters in (("90.0", 10, 8_030_261_248), ("90.1", 99, 8_030_261_248), ("91.0", 1, 5)):
        files = {"torch.py": TORCH, "transformers.py": TRANSFORMERS.format(tensors=tensors, parameters=parameters)}
        index.add("transformers", version, files)

    Path("repro/run.py").write_text("import transformers" + LOAD + SCRIPT)

    def search(name, **options):
        options = Options(device="virtual", explain=False, as_of="2024-11-20", **options)
        return bisect_vram.run("transformers", "90.0,90.1", "repro", args=[name], options=options)

    first = search(GATED)
    assert all(point.stand_ins for point in first.points), first.points[0].reason
    assert [scan.outcome for scan in first.scans] == ["unchanged"], first.scans
    assert search(GATED).counts.cached == 2

    hub.repos[GATED] = hub.repos["org/open"]
    monkeypatch.setenv("HF_TOKEN", "hf_let_in")
    assert not search(GATED).stand_ins

    like_another = search("acme/other", models={"acme/other": "org/open"})
    assert {point.metrics["peak"] for point in like_another.points} == {2 * MIB}
    assert f"org/open={hub.commit}" in like_another.command

    (misread,) = loader("x/y", models={"x/y": "llama-3-8b"}, with_=["transformers==91.0"]).points
    assert "makes 5 parameters, not the published 8,030,261,248" in misread.reason

    Path("mine").mkdir()
    Path("mine/config.json").write_text(json.dumps(TINY))
    Path("load.py").write_text(WITHOUT_WEIGHTS)
    (found,) = measure("load.py", with_=["transformers==90.0"]).stand_ins
    assert (found.name, found.source, found.assumed) == ("mine", os.path.abspath("mine"), True)


READ = """
import core, json
max_length = 100
batch_size = 32
rows = [json.loads(line) for line in open("/no/such/train.jsonl")]
core.MIB = len(rows) + len(rows[0]["text"].split())
"""


def test_text_is_stood_in_for_only_at_a_stated_length(loader):
    Path("repro/repro.toml").write_text('script = "run.py"\nrequirements = ["core"]\n')
    Path("repro/run.py").write_text(READ + SCRIPT)
    result = measure("repro")
    assert result.points[0].status == "ok", result.points[0].reason
    assert result.points[0].metrics["peak"] == (128 + 100) * MIB
    assert "(assumed: 128 rows of 100 tokens), so this holds only for data of that shape" in verdict.sentence(result)
    assert "/no/such/train.jsonl=text:100x128" in result.command and not os.path.exists("/no")
    assert measure("repro").counts.cached == 1

    Path("repro/run.py").write_text(READ + "block_size = 7\n" + SCRIPT)
    assert "add --data /no/such/train.jsonl=text:LENGTH" in verdict.sentence(measure("repro"))
    Path("repro/run.py").write_text(READ.replace("/no/such/", "") + SCRIPT)
    with Path("repro/repro.toml").open("a") as file:
        file.write('[data]\n"train.jsonl" = "text:5x2"\n')
    (point,) = measure("repro").points
    assert point.metrics["peak"] == 7 * MIB and [each.name for each in point.stand_ins] == ["train.jsonl"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--model=org/model", "needs a name and a source"),
        ("--model=org/model=llama-3-9b", "Did you mean llama-3-8b?"),
        ("--model=org/model=sdxl/unt", "Did you mean sdxl/unet?"),
        ("--model=org/model=broken.json", "cannot be read as a model's config"),
        ("--model=org/model=empty", "holds no config.json"),
        ("--model=model.ckpt=sd15", "only safetensors files can be hollow"),
        ("--data=train.jsonl=512", "Write text:512"),
        ("--data=train.parquet=text:512", "Nothing can stand in for train.parquet"),
    ],
)
def test_a_bad_source_is_refused_before_any_run(flag, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("broken.json").write_text("{")
    Path("empty").mkdir()
    assert cli.main(["measure", "tiny-lora", flag]) == 2
    assert message in capsys.readouterr().err


def test_a_matrix_file_names_stand_ins(loader):
    Path("repro/repro.toml").write_text(Path("repro/repro.toml").read_text() + 'args = ["acme/secret"]\n')
    lines = ['repros = ["repro"]', "as_of = 2024-11-20", "[models]", '"acme/secret" = "org/open"']
    Path("night.toml").write_text("\n".join(lines))
    assert cli.main(["matrix", "night.toml", "--device", "virtual", "--no-explain", "--out", "out"]) == 0
    result = bisect_vram.load("out/result.json")
    assert [(each.name, each.source) for each in result.stand_ins] == [("acme/secret", "org/open")]
