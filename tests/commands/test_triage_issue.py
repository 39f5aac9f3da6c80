"""Reading bug reports. The texts are made up, in the ways that people write real ones."""

import ast

import pytest

from bisect_vram.commands.triage.issue import names, read_claims, read_script, split
from bisect_vram.envfiles import read_text

INFO = """
### System Info

- `transformers` version: 4.46.1
- Platform: Linux-5.15.0-88-generic-x86_64-with-glibc2.31
- Python version: 3.10.12
- Huggingface_hub version: 0.26.2
- Accelerate version: 1.0.1
- PyTorch version (GPU?): 2.4.0+cu121 (True)
- Jax version: 0.4.26
- CUDA version: 12.1
"""
HELD = {"huggingface-hub": "0.26.2", "accelerate": "1.0.1", "torch": "2.4.0"}


def claims(text, used=("torch", "transformers"), home=None):
    return read_claims(split(text), used, home)


@pytest.mark.parametrize(
    "text",
    [
        "It works on transformers 4.45.2 and fails on 4.46.1.",
        "Works on 4.45.2, fails on 4.46.1",
        "# OOM after upgrading from 4.45.2 to 4.46.1",
        "I updated to v4.46.1 from v4.45.2 and now the card fills up.",
        "Downgrading to `transformers==4.45.2` fixes it.",
        "Going back to 4.45.2 resolves the OOM error.",
        "If I downgrade from 4.46.1 to 4.45.2 there is no OOM.",
        "This does not happen with 4.45.2.",
        "No such problem on version 4.45.2!",
        "4.46.1 needs much more memory than 4.45.2",
        "4.45.2 uses less VRAM than 4.46.1",
        "With 4.45.2, it runs fine, with 4.46.1, it crashes.",
        "4.45.2 takes 10.5 GB, but 4.46.1 runs out of memory on my Llama 3.1 8B.",
        "Please fix: upgrading from 4.45.2 to 4.46.1 takes 2 GB extra.",
        "A job that worked before upgrading from 4.45.2 to 4.46.1 now dies.",
        "Regression in 4.46.1 (4.45.2 was ok).",
        "It requires more memory on 4.46.1 than on 4.45.2",
        "## The problem\ntransformers 4.45.2: 10 GB\ntransformers 4.46.1: 12 GB\ntorch 2.4.0",
        "Leak: 4.45.2 -> 4.46.1",
        "1. with version 4.45.2 (all is fine)\n2. with version 4.46.1 (OOM)",
        "Last good: 4.45.2\nFirst bad: 4.46.1",
        "Fine on 4.44.0 and 4.45.2, broken on 4.46.1 and 4.47.0.",
        "4.46 leaks. 4.45.2 doesn't leak.",
        "It leaks on 4.46.1 but not on 4.45.2.",
        "Memory is 9.1 GiB with 4.45.2 and 14.8 GiB with 4.46.1.",
        "It works with torch 2.4.0 and transformers 4.45.2.",
        "| transformers | peak |\n|---|---|\n| 4.45.2 | 9.1 GB |\n| 4.46.1 | OOM |",
        "| Version | OOM? |\n|---|---|\n| 4.44.0 | no |\n| 4.45.2 | no |\n| 4.46.1 | yes |",
        "| | 4.45.2 | 4.46.1 |\n|---|---|---|\n| peak | 9.1 | 14.8 |",
        "| Package | Before | After |\n|---|---|---|\n| transformers | 4.45.2 | 4.46.1 |\n| torch | 2.4.0 | 2.4.0 |",
        "```sh\npip install transformers==4.45.2  # fine\npip install transformers==4.46.1  # OOM\n```",
        "OK with 4.45.2.\n\n```\nFutureWarning: this will be removed in transformers 4.50.0\nloss 4.47\n```",
        "<!-- For example: works on transformers 4.30.0 -->\nIt worked in 4.45.2.",
    ],
)
def test_finds_the_good_and_the_bad_version(text):
    found = claims(f"{text}\n{INFO}")
    assert (found.good, found.bad) == ({"transformers": "4.45.2"}, {"transformers": "4.46.1"})
    assert (found.held, found.python) == (HELD, "3.10")


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("Memory is not released.", None, "4.46.1"),
        ("It has been like this since 4.44.0.", None, "4.44.0"),
        ("torch 2.4.0. transformers<4.46.1 is fine.", None, "4.46.1"),
        ("It is solved by upgrading to 4.46.2.", "4.46.2", "4.46.1"),
        ("Before 4.46 all was fine.", None, "4.46.1"),
        ("Downgrading to 4.45.2 did not help.", None, "4.45.2"),
        ("It fails on 4.45.2 too, with CUDA 11.8 and driver 535.104.05.", None, "4.45.2"),
        ("Upgrading from 4.46.1 to 4.46.2 fixes it.", "4.46.2", "4.46.1"),
        ("It was fine in 4.44.", "4.44", "4.46.1"),
    ],
)
def test_a_version_is_good_only_if_the_text_says_so(text, good, bad):
    found = claims(f"{text}\n{INFO}")
    assert (found.good.get("transformers"), found.bad, found.held) == (good, {"transformers": bad}, HELD)


def test_a_number_without_a_name_goes_to_the_package_that_it_fits():
    assert claims(f"Works with tokenizers 0.19.1, not with 0.20.0.\n{INFO}").bad == {"tokenizers": "0.20.0"}
    assert claims(f"Works on 2.3.1.\n{INFO}").good == {"torch": "2.3.1"}
    found = claims("0.7.4 takes more memory than 0.5.0", ["peft", "trl"], home="trl")
    assert (found.good, found.bad) == ({"trl": "0.5.0"}, {"trl": "0.7.4"})
    assert claims("0.7.4 takes more memory than 0.5.0", ["peft", "trl"]).bad == {}
    found = claims("After upgrading from 4.57.1 to 5.0.0 it leaks.\n\ntransformers 5.0.0")
    assert (found.good, found.bad) == ({"transformers": "4.57.1"}, {"transformers": "5.0.0"})


def test_a_good_version_alone_leaves_the_bad_one_open():
    found = claims("It works on peft 0.11.1, and the latest is broken.", ["peft"])
    assert (found.good, found.bad) == ({"peft": "0.11.1"}, {})


@pytest.mark.parametrize(
    "form",
    [
        "Broken environment:\n```\n{1}```\nWorking environment:\n```\n{0}```",
        "### Before\n\n{0}\n### After\n\n{1}",
        "<details><summary>Old</summary>\n```\n{0}```\n</details>\n<details><summary>New env</summary>\n```\n{1}```",
    ],
)
def test_two_whole_environments(form):
    freeze = "peft=={}\ntransformers=={}\ntorch==2.4.0\nsome-helper=={}\n"
    found = claims(form.format(freeze.format("0.11.1", "4.41.0", "1.0"), freeze.format("0.12.0", "4.43.3", "2.0")))
    assert found.good == {"peft": "0.11.1", "transformers": "4.41.0", "some-helper": "1.0"}
    assert found.bad == {"peft": "0.12.0", "transformers": "4.43.3", "some-helper": "2.0"}
    assert found.held == {"torch": "2.4.0"}


def test_a_listing_opens_no_file(tmp_path):
    (tmp_path / "mine.txt").write_text("peft==0.1.0")
    assert read_text(f"torch==2.4.0\n-r {tmp_path}/mine.txt", "issue").packages == {"torch": "2.4.0"}


CODE = "import torch\nfor n in range(2):\n    x = torch.ones(n)\nprint(x)\n"
NOISE = """
```sh
pip install torch==2.4.0
python train.py
```
```python
Traceback (most recent call last):
  File "train.py", line 1, in <module>
    import torch
torch.OutOfMemoryError: CUDA out of memory.
```
```
tensor([1.])
```
```
peft==0.12
```
"""


def indented(text, by):
    return "".join(by + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize(
    "text",
    [
        f"```python\n{CODE}```",
        f"~~~\n{CODE}~~~",
        f"```shell\n{CODE}```",
        "Run this:\n\n" + indented(CODE, "    "),
        "1. Run this:\n" + indented(f"```py\n{CODE}```\n", "   "),
        indented(f"```py\n{CODE}```\n", "> "),
        f"<details>\n<summary>Code</summary>\n```python\n{CODE}```\n</details>",
        f"<pre><code>{CODE}</code></pre>",
        "```\n>>> import torch\n>>> for n in range(2):\n...     x = torch.ones(n)\n>>> print(x)\ntensor([1.])\n```",
        f"```python\n!pip install -q torch\n%env A=1\n{CODE}```",
        f"```\n$ cat train.py\n{CODE}\nTraceback (most recent call last):\n  File 'x'\nError: no\n```",
        f"```bash\npython - <<'PY'\n{CODE}PY\n```",
        "```python\nimport torch\n```\nthen\n```\nfor n in range(2):\n    x = torch.ones(n)\n```\n```py\nprint(x)\n```",
        f"```python\n{CODE}```\nMy workaround:\n```python\ndel x\n```",
        f"```python\n{CODE}```\nSee this:\n```python\nself.weight = self.weight.float()\n```",
        f"This works:\n```python\nimport torch\ntorch.ones(1)\n```\nThis does not:\n```python\n{CODE}```",
        f"<!--\n```python\nimport os\nos.getcwd()\n```\n-->\n```python\n{CODE}```",
        f"My code is\n\n{CODE}\nThanks\n\nAny idea why?",
    ],
)
def test_finds_the_script(text):
    text = f"{NOISE}\n{text}\n{NOISE}" if "```" in text else text
    assert read_script(split(text), text).text.replace("\n\n", "\n") == CODE


def test_logs_are_no_script_and_broken_code_is_named():
    assert read_script(split(NOISE), NOISE).text == ""
    text = "```python\nimport torch\nmodel = <your model>\n```"
    assert "line 2" in read_script(split(text), text).problem


def test_what_a_script_lacks():
    tree = ast.parse("""
import torch
name = "/data/llama"
def train(model, *rest, size=1):
    try: return [step(model, each) for each in rest]
    except OSError as error: print(error, __file__)
model = Auto.from_pretrained(name, x[..., 0])
Auto.from_pretrained("org/model").save_pretrained("./saved")
Auto.from_pretrained("./saved/checkpoint-1")
load_dataset("json", data_files={"train": "train.jsonl"})
open("log.txt", "w"), load_image("https://example.invalid/a.png")
data = ...
""")
    assert names.undefined_names(tree) == ["Auto", "load_dataset", "load_image", "step", "x"]
    assert names.paths_read(tree) == ["/data/llama", "train.jsonl"]
    assert names.elided_lines(tree) == [12]
