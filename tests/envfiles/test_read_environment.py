import json
import sys

import pytest

from bisect_vram.envfiles import read_environment
from bisect_vram.support.errors import InputError

THREE = {"peft": "0.13.2", "torch": "2.4.0", "transformers": "4.46.1"}
FREEZE = "peft==0.13.2\ntorch==2.4.0\ntransformers==4.46.1\n"
FORMS = {
    "freeze": FREEZE,
    "hashes": "peft==0.13.2 \\\n    --hash=sha256:aa \\\n    --hash=sha256:bb\n    # via x\ntorch == 2.4.0  # why\n"
    "transformers==4.46.1; sys_platform != 'win32'\ntransformers==4.0.0; sys_platform == 'win32'\n",
    "pip list": "Package      Version\n------------ -------\npeft         0.13.2\ntorch        2.4.0+cu121\n"
    "transformers 4.46.1\n\n[notice] A new release of pip is available: 24.0 -> 24.3.1\n",
    "pip list, outdated": "Package Version Latest Type\npeft  0.13.2  0.14.0  wheel\ntorch  2.4.0  2.5.1  wheel\n"
    "transformers  4.46.1  4.47.0  wheel\n",
    "pip show": "".join(f"Name: {n}\nVersion: {v}\nRequires: numpy, tqdm\n---\n" for n, v in THREE.items()),
    "pip's log": "Successfully installed peft-0.13.2 torch-2.4.0 transformers-4.46.1\n",
    "a command": "!pip install -q peft==0.13.2 'torch==2.4.0' transformers==4.46.1\n",
    "conda list": "# packages in environment at /opt/conda:\n#\n# Name   Version   Build  Channel\n"
    "_libgcc_mutex  0.1  main\nzlib  1.2.13  h5eee18b_1\ntzdata  2024b  h04d1e81_0\npeft  0.13.2  pypi_0  pypi\n"
    "pytorch  2.4.0  py3.11_cuda12.1_cudnn9.1.0_0  pytorch\npytorch-cuda  12.1  ha16c6d3_5  pytorch\n"
    "transformers  4.46.1  pyhd8ed1ab_0  conda-forge\n",
    "conda export": "zlib=1.2.13=h5eee18b_1\npeft=0.13.2=pypi_0\npytorch=2.4.0=py3.11_0\ntransformers=4.46.1=pypi_0\n",
    "conda yaml": "name: work\nchannels:\n  - pytorch\n  - nvidia\ndependencies:\n  - zlib=1.2.13=h5eee18b_1\n  - pip\n"
    "  - cudatoolkit>=11\n  - pytorch::pytorch=2.4.0\n  - pip:\n      - peft==0.13.2\n      - transformers==4.46.1\n"
    "prefix: /opt/conda\n",
    "collect_env": "PyTorch version: 2.4.0+cu121\nCUDA used to build PyTorch: 12.1\nOS: Ubuntu 22.04.4 LTS (x86_64)\n"
    "GCC version: (Ubuntu 11.4.0) 11.4.0\nPython platform: Linux-5.15.0-x86_64\nNvidia driver version: 535.104.05\n"
    "/usr/lib/libcudnn.so.8.9.6\nCPU(s):  16\nBogoMIPS:  4400.42\n\nVersions of relevant libraries:\n"
    "[pip3] torch==2.4.0\n[pip3] triton==3.0.0\n[pip3] peft==0.13.2\n[pip3] transformers==4.46.1\n"
    "[conda] mkl  2023.1.0  h213fc3f_46344\n[conda] pytorch  2.3.0  py3.11_0  pytorch\n",
    "bug report": "### System Info\n\n- `transformers` version: 4.46.1\n- Platform: Linux-5.15.0-glibc2.35\n"
    "- PyTorch version (GPU?): 2.4.0+cu121 (True)\n- xFormers version: not installed\n• PEFT version: 0.13.2\n"
    "- Accelerate config: \tnot found\n- Accelerator: NVIDIA A100, 81920 MiB\n",
    "table": "| Library | Version |\n|:--|--:|\n| **PEFT** | `0.13.2` |\n| PyTorch | 2.4.0 |\n| CUDA | 12.1 |\n"
    "| 🤗 Transformers | v4.46.1 |\n",
    "wide table": "| peft | torch | transformers |\n|---|---|---|\n| 0.13.2 | 2.4.0 | 4.46.1 |\n",
    "csv": '"name";"version"\n"peft";"0.13.2"\n"torch";"2.4.0"\n"transformers";"4.46.1"\n',
    "prose": "Ubuntu 22.04, CUDA 12.1, the latest Transformers (v4.46.1), peft=0.13.2 and version 2.4.0 of pytorch.\n",
    "one a line": "peft@0.13.2\ntorch: 2.4.0\ntransformers-4.46.1\n",
    "json": json.dumps([{"name": name, "version": version} for name, version in THREE.items()], indent=1),
    "uv.lock": 'version = 1\nrequires-python = ">=3.9"\n'
    '[[package]]\nname = "mine"\nversion = "0.1.0"\nsource = { editable = "." }\n'
    '[[package]]\nname = "torch"\nversion = "2.2.0"\nresolution-markers = ["sys_platform == \'darwin\'"]\n'
    + "".join(f'[[package]]\nname = "{name}"\nversion = "{version}"\n' for name, version in THREE.items()),
    "pylock.toml": 'lock-version = "1.0"\n[[packages]]\nname = "colorama"\nversion = "0.4.6"\n'
    "marker = \"sys_platform == 'win32'\"\n"
    + "".join(f'[[packages]]\nname = "{name}"\nversion = "{version}"\n' for name, version in THREE.items()),
}
SAVINGS = {
    "clean": lambda text: text.encode(),
    "crlf and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "title": lambda text: f"Environment\n\nMy versions, café\n{text}".encode(),
    "one-word title": lambda text: f"laptop\nRun 2\n{text}".encode(),
    "fenced": lambda text: f"```\n{text}\n```\n".encode(),
    "spaced": lambda text: text.replace("\n", " \n\n").replace("\\ \n\n", "\\\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "env.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_environment(tmp_path / "env.txt")

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer_however_it_is_saved(read, form):
    savings = dict(SAVINGS)
    if form not in ("json", "uv.lock", "pylock.toml", "hashes"):
        savings |= {"upper": lambda text: text.upper().encode(), "lower": lambda text: text.lower().encode()}
    for name, save in savings.items():
        stated = read(save(FORMS[form]))
        assert (stated.packages, stated.requirements, stated.unclear) == (THREE, [], {}), name


@pytest.mark.parametrize(
    "text",
    [
        "transformers 4.46",
        "transformers 4.46.x",
        "transformers: latest",
        "the latest transformers",
        "transformers from source",
        "transformers==4.47.0.dev0",
        "- `transformers` version: 4.47.0.dev0",
        "transformers 4.46.1+a1b2c3d",
        "transformers 4.45.2 -> 4.46.1",
        "transformers 4.46.1 or later",
        "| transformers | 4.45.2 | 4.46.1 |",
        "transformers==4.45.2\ntransformers==4.46.1",
        "tranformers 4.46.1",
        "transformers @ file:///home/me/transformers",
        "# Editable install with no version control (transformers==4.46.1)\n-e /home/me/transformers",
    ],
)
def test_an_ambiguous_version_is_named_and_never_guessed(read, text):
    stated = read(f"peft==0.13.2\n{text}\n")
    assert stated.packages == {"peft": "0.13.2"}
    stated.require_clear(["peft"])
    with pytest.raises(InputError, match=r"(?s)transformers.*line \d|line \d.*transformers"):
        stated.require_clear(["peft", "transformers"])


def test_a_requirements_file_keeps_ranges_extras_urls_and_includes(read, tmp_path):
    (tmp_path / "base.txt").write_text("numpy<2\n-r env.txt\n")
    stated = read(
        "my-helper\n-r base.txt\n--extra-index-url https://me:secret@example.com\ntransformers[torch]==4.46\n"
        "git+https://github.com/huggingface/peft.git@v0.13.2\n-e .\n"
    )
    assert stated.packages == {"transformers": "4.46.0"}
    peft = "peft @ git+https://github.com/huggingface/peft.git@v0.13.2"
    assert [line.replace("peft@ ", "peft @ ") for line in stated.requirements] == [
        "my-helper",
        "numpy<2",
        peft,
        "transformers[torch]",
    ]
    assert not stated.inventory
    assert "secret" not in str(stated.notes)


def test_a_whole_freeze_is_an_inventory_without_what_cannot_be_installed(read):
    noise = (
        "nvidia-cublas-cu12==12.1.3.1\ntriton==3.0.0\npywin32==306\nnumpy @ file:///croot/numpy_1708/work\n-e /src\n"
    )
    stated = read(FREEZE + noise + "tqdm @ file:///wheels/tqdm-4.67.0-py3-none-any.whl\nodd-tool==1.0\n")
    assert stated.packages == {**THREE, "tqdm": "4.67.0", "odd-tool": "1.0"}
    assert stated.inventory and not stated.unclear and not stated.requirements


@pytest.mark.parametrize("text", ["Python 3.10.12", "- Python version: 3.10.12", "python  3.10.4  h955ad1f_0"])
def test_the_python_is_read(read, text):
    stated = read(f"{text}\n{FREEZE}")
    assert (stated.python, stated.packages) == ("3.10", THREE)


def test_condas_file_is_read_as_yaml(read):
    stated = read('dependencies: ["pytorch 2.4.0", "numpy >=1.26, <2", peft=0.13, {pip: ["trl==0.12.0"]}]\n')
    assert stated.packages == {"torch": "2.4.0", "trl": "0.12.0"}
    assert stated.requirements == ["numpy<2,>=1.26", "peft==0.13.*"]


def test_a_virtual_environment_is_read_from_its_metadata():
    for path in (sys.prefix, f"{sys.prefix}/bin/python"):
        stated = read_environment(path)
        assert stated.packages["pytest"] == pytest.__version__
        assert stated.python == "{}.{}".format(*sys.version_info)
        assert stated.inventory


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x7fELF\x02\x01\0\0\0\xff\0\0" * 9, "not a text file|no package versions"),
        ("it used to work last week\n", "no package versions"),
        ('[[package]]\nname = "torch\n', "damaged"),
        ('[{"name": "torch"}]', "a name and a version"),
        ('[{"name": "", "version": "1.0"}]', "not a package name"),
        ("dependencies:\n  - peft\n - [torch\n", "damaged.*line 3"),
        ("-r missing.txt\n", "missing.txt does not exist"),
        ("a" * 30_000, "longer than the limit"),
    ],
)
def test_bad_files_get_a_message(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_folder_that_is_no_environment_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a virtual environment"):
        read_environment(tmp_path)
