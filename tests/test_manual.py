"""The manual against the code. `tools/manual.py` runs its commands, and `zensical build --strict` checks its links."""

import re
import runpy
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import bisect_vram
from bisect_vram import workloads
from bisect_vram.commands.compare import settings
from bisect_vram.commands.matrix import file as matrix_file
from bisect_vram.devices.virtual.cards import CARDS
from bisect_vram.results import metrics
from bisect_vram.support.errors import Exit
from bisect_vram.workloads import repro_file

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
SOURCES = {path: path.read_text() for path in (ROOT / "bisect_vram").rglob("*.py")}
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
#: The harness sets these for its own guests.
PRIVATE_VARIABLES = {"BOOT", "CATCH_RAW_CALLS", "FILES", "IN_SCRIPT", "REAL_HOME", "SENDERS", "SETTINGS"}
VARIABLES = {name for text in SOURCES.values() for name in re.findall(r"\bBISECT_VRAM_([A-Z_]+)", text)}


def test_the_flags_are_those_of_the_parsers():
    flags = runpy.run_path(str(ROOT / "tools/flags.py"))
    assert flags["PAGE"].read_text() == flags["page"](), "Run `python tools/flags.py`."


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", [f"BISECT_VRAM_{name}" for name in sorted(VARIABLES - PRIVATE_VARIABLES)]),
        ("results", bisect_vram.__all__),
        ("action", [*ACTION["inputs"], *ACTION["outputs"]]),
        ("matrix", [*matrix_file._TOP_KEYS, *(path.stem for path in (ROOT / "matrices").glob("*.toml"))]),
        ("scripts", repro_file._Settings.__struct_fields__),
        ("scripts", [part for workload in workloads.catalog() for part in workload.name.split(":")]),
        ("versions", [key for key in settings._KEYS if key != "repros"]),
        ("metrics", [*metrics.PLAIN, metrics.AT_END]),
        ("devices", list(CARDS)),
    ],
)
def test_each_public_name_is_in_the_reference(page, names):
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", (DOCS / f"reference/{page}.md").read_text(), re.DOTALL))
    assert [name for name in names if name not in re.findall(r"[\w@-]+", code)] == []


def test_the_exit_codes_are_listed():
    listed = re.findall(r"^\| (\d+) \|", (DOCS / "reference/commands.md").read_text(), re.MULTILINE)
    assert list(map(int, listed)) == sorted(Exit)


def test_troubleshooting_quotes_real_messages():
    quotes = re.findall(r"^> (.+)", (DOCS / "troubleshooting.md").read_text(), re.MULTILINE)
    strings = [line for text in SOURCES.values() for line in text.splitlines() if '"' in line and '"""' not in line]
    patterns = {quote: re.compile(r"\{.+".join(map(re.escape, quote.strip("… ").split("…")))) for quote in quotes}
    assert quotes and [quote for quote, pattern in patterns.items() if not any(map(pattern.search, strings))] == []


def exists(page: Path, anchor: str) -> bool:
    if not (anchor and page.exists()):
        return page.exists()
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_what_points_into_the_manual_from_outside_finds_its_page():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("reports/*.md"), *ROOT.glob("benchmarks/**/*.md")]
    links = [
        (page.parent / path, anchor)
        for page in pages
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", page.read_text())
    ]
    others = [ROOT / "action.yml", *ROOT.glob("benchmarks/*.py"), *ROOT.glob(".github/*/*"), *ROOT.glob("tools/*.py")]
    for text in [*SOURCES.values(), *(path.read_text() for path in others)]:
        links += [(ROOT / path, anchor) for path, anchor in re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", text)]
    assert links and [link for link in links if not exists(*link)] == []


def test_each_page_is_in_the_sites_menu():
    listed = re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text())
    assert sorted(listed) == sorted(str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md"))


def test_the_readme_sums_up_the_figures_that_were_not_fitted():
    readme, page = (ROOT / "README.md").read_text(), (DOCS / "internals/fidelity.md").read_text()
    rows = re.findall(r"^\| ([\w-]+) \|.*\| [+-]([\d.]+)% \| (?!fitted)", page, re.MULTILINE)
    for cases in ("gpt|octocoder|mistral|qwen3", "qwen-image|stable-diffusion", "conv|cublas|allocator"):
        errors = [float(error) for case, error in rows if re.match(cases, case)]
        assert f"| {len(errors)} | {statistics.median(errors):.2f}% | {max(errors):.2f}% |" in readme
    cnn = re.search(r"\[CNN training\].*? \| (\d+) \| Median ([\d.]+%), worst ([\d.]+%)", page)
    assert "| {} | {} | {} |".format(*cnn.groups()) in readme


@pytest.mark.parametrize(
    ("shown", "passes"),
    [
        (f"$ bisect-vram --version\nbisect-vram {bisect_vram.__version__}\n", True),
        ("$ echo real\nshown\n", False),
        ("$ printf 'a\\n\\nb\\n'\na\n...\n$ false\n$ echo $?\n1\n", True),
        ("$ false\n", False),
    ],
)
def test_the_script_that_runs_the_manual_tells_when_a_page_is_wrong(tmp_path, shown, passes):
    (tmp_path / "page.md").write_text(f"```console\n{shown}```\n")
    done = subprocess.run([sys.executable, ROOT / "tools/manual.py", tmp_path / "page.md"], capture_output=True)
    assert (done.returncode == 0) == passes, done.stdout + done.stderr
