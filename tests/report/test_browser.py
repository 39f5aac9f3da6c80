"""Reports in headless Chromium."""

import re
import shutil
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support.checkouts import project, write
from support.report import ATTACK, everything, history, matrix, with_text
from support.stated import SCRIPT, publish

import bisect_vram
from bisect_vram import cli, report
from bisect_vram.results import tests
from bisect_vram.results.result import DeviceInfo, Point, Result

pytestmark = pytest.mark.slow

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]
RESULTS = {
    "saved": lambda: report.load(Path(__file__).with_name("format-1.json")),
    "history": history,
    "night": matrix,
    "attacked run": lambda: with_text(everything(), ATTACK),
    "attacked night": lambda: with_text(matrix(), ATTACK),
}
LEAST_CONTRAST = """() => {
    const light = colour => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map(value => (value / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const page = light(getComputedStyle(document.body).backgroundColor);
    return Math.min(...[...document.querySelectorAll("h1, p, span, a, td, text")].map(element => {
        const ink = light(getComputedStyle(element)[element.tagName === "text" ? "fill" : "color"]);
        return Math.max(ink / page, page / ink);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def opened(browser, file, policy=False):
    """Fails on a console error, a request or a planted script. Without the page's own ``policy``, it hides nothing."""
    page, faults = browser.new_page(bypass_csp=not policy), []
    page.on("console", lambda message: faults.append(message.text) if message.type in ("error", "warning") else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request",
        lambda request: faults.append(request.url) if re.split("[?#]", request.url)[0] != file.as_uri() else None,
    )
    page.route("http*://**", lambda route: route.abort())
    try:
        page.goto(file.as_uri())
        yield page
        assert not faults and page.evaluate("window.hit") is None
    finally:
        page.close()


@pytest.mark.parametrize(
    "markup", ["<script>window.hit=1</script>", "<img src=missing.png>", "<svg><path d=x /></svg>"]
)
def test_the_checks_can_fail(browser, tmp_path, markup):
    (tmp_path / "page.html").write_text(markup)
    with pytest.raises(AssertionError), opened(browser, tmp_path / "page.html"):
        pass


@pytest.mark.parametrize("name", RESULTS)
def test_reports_are_inert_and_readable(browser, tmp_path, name):
    report.write(RESULTS[name](), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    with opened(browser, tmp_path / "report.html") as page:
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.locator("main script, img, iframe, [onerror], a[href^='javascript']").count() == 0
        assert page.locator("main > footer").count() == 1
        if name.startswith("attacked"):
            assert "<script>window.hit=1</script>" in " ".join(page.locator("pre").all_inner_texts())
        backgrounds = set()
        for scheme, width, height in (("light", 1280, 720), ("dark", 390, 844)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": height})
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(LEAST_CONTRAST) >= 4.5
            charts = page.locator("figure > svg:visible")
            assert charts.count() == page.locator("figure").count() > 0
            if not name.startswith("attacked"):
                assert all("virtual a100" in text for text in page.locator("figure").all_text_contents())
            if name == "night":  # It opens with its findings, which need no scrolling sideways.
                findings = page.locator(".scroll").first
                assert "lib 1.0 → 1.1" in findings.inner_text() and findings.bounding_box()["y"] < height
                assert findings.evaluate("table => table.scrollWidth <= table.clientWidth")
            if name in ("saved", "history"):
                chart = charts.first.bounding_box()
                assert chart["y"] + chart["height"] <= height
                assert page.locator("svg:visible text").first.bounding_box()["height"] >= 11
                assert "virtual a100" in page.locator("h1").inner_text()
                assert "−5.70 GiB" in page.locator(".tiles").inner_text()
        assert len(backgrounds) == 2


BROKEN_LINKS = """() => [...document.querySelectorAll("a")].map(link => link.getAttribute("href"))
    .filter(href => !/^https?:/.test(href) && !(href[0] == "#" && document.getElementById(href.slice(1))))"""
LEAST_TEXT = """() => Math.min(...[...document.querySelectorAll("figure text")]
    .map(text => text.getBoundingClientRect().height).filter(height => height))"""
OUR_WORDS = """() => {
    const main = document.querySelector("main").cloneNode(true);
    main.querySelectorAll("pre, style").forEach(each => each.remove());
    return main.textContent;
}"""
UNCLEAR = (
    "unlikely to bear|do not bear|would settle|among the packages of|which part the package|counts from|Also moved"
    r"|Fix in |segments of \d|ran again and agreed|matrix has proofs|--repo '|gets .* back, against"
    r"|(?i:\b(?:cells?|sides?|points?|hunks?|recordings?|mended|made-up|the mark|the survey finds|bear on)\b)"
)


def read(page, file):
    """All its text, once it is seen to have no dead link, no unclear words and nothing too wide or too small."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert all((file.parent / link).stat().st_size for link in page.evaluate(BROKEN_LINKS))
    for width in (390, 640, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(LEAST_TEXT) >= 12
    assert re.findall(UNCLEAR, page.evaluate(OUR_WORDS)) == []
    return page.locator("main").inner_text()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Real results of real libraries."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("released-results.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / f"{Path(member.name).parent.name}.json").write_bytes(archive.extractfile(member).read())
    shutil.unpack_archive(Path(__file__).with_name("first-night.tar.xz"), folder)
    return folder


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("sd3-te-deletion", ["368 of 394 commits were not", "Not looked at: 368 of 394", "compute capability 8.6"]),
        (
            "sdxl-finetune",
            ["is in sd-scripts v0.7.1", "on two cards", "0a52b83c6a is a merge that brings in db84530074"],
        ),
        (
            "sdxl-finetune-reported",
            ["the card's 14.75 GiB must also have room for the CUDA context", "In place of {model}"],
        ),
        ("sdxl-lora", ["uv tool install", "not counting cuBLAS's workspace"]),
    ],
)
def test_real_results_read_plainly(browser, released, tmp_path, name, phrases):
    report.write(report.load(released / f"{name}.json"), tmp_path)
    with opened(browser, tmp_path / "report.html", policy=True) as page:
        text = read(page, tmp_path / "report.html")
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_a_real_nightly_stands_alone_and_its_history_can_be_browsed(browser, released, tmp_path):
    assert cli.main(["report", str(released / "nightly"), "--out", str(tmp_path)]) == 0
    with opened(browser, tmp_path / "report.html", policy=True) as page:
        assert all(link.startswith("bisections/") for link in page.evaluate(BROKEN_LINKS))
        assert "7 new regressions (1 proved by a patch)" in page.locator("h1").inner_text()
        rows = page.locator("tr[data-tags]").all_text_contents()
        assert (sum("▲" in row for row in rows), sum("▼" in row for row in rows)) == (7, 24)
        assert ["a drift" in row for row in rows if "generate-qwen3_vl" in row] == [True]
        assert ["needs a check on a real GPU" in row for row in rows if "generate-mixtral" in row] == [True]
        text = page.locator("main").text_content()
        assert "accounts for 8.25 GiB more" in text and "could hide a smaller change" in text
        assert "trl-dpo-lora: ▼ peak from 13.86 GiB on trl 1.14.1 to 2.93 GiB" in text
        assert "66.2 MiB of it is there by 5.2.0" in text
        assert "Not compared: 4 scenarios" in text and "made with --redact-source" in text
        assert re.findall(UNCLEAR, page.evaluate(OUR_WORDS)) == []

    assert "Not looked at: 38 of 55" in (tmp_path / "bisections/5928ec503fe1/report.html").read_text()

    bisect_vram.history(tmp_path / "result.json", out=tmp_path / "site")
    with opened(browser, tmp_path / "site/index.html", policy=True) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        rows = page.locator("tr[data-tags]:visible")
        for kind, word, first in (
            ("model", "mixtral", "+1.99"),
            ("method", "dora", "+112.0"),
            ("package", "trl", "+296.0"),
        ):
            page.select_option(f"[name={kind}]", word)
            assert first in rows.first.inner_text() and page.url.endswith(f"?{kind}={word}")
            page.select_option(f"[name={kind}]", "")
        page.focus("[name=package]")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        finding = page.locator("details:target[open]")
        assert "eager_attention_forward" in finding.inner_text() and "Proved" in finding.inner_text()
        finding.get_by_role("link", name="generate-gemma2").click()
        page.locator("details:target[open]", has_text="by transformers version").locator("svg a").click()
        finding.get_by_role("button", name="Copy").first.click()
        finding.get_by_text(re.compile("Copied|Selected")).wait_for()


BATCH = """\
import sys
import core
from _bisect_vram.probe import meter, process
size = core.MIB * int(sys.argv[1]) << 20
if size > 1 << 30:
    raise type("OutOfMemoryError", (RuntimeError,), {})("CUDA out of memory. Tried to allocate 2.00 GiB")
process.meter._peaks[0] = meter.Counters(size, size)
"""


def test_each_command_from_real_runs_with_a_failure_and_a_fix(browser, stated, tmp_path, monkeypatch):
    publish(stated, [100, 300, "1 / 0", 100])
    for name, version in ("good", "1.0"), ("bad", "1.1"):
        Path(name).write_text(f"core=={version}")
    for name, versions in ("mon", '"1.1"\nsince.core = "1.0"'), ("tue", '"1.1..1.3"'):
        Path(f"{name}.toml").write_text(f'repros = ["./repro"]\nversions.core = {versions}')
    quick = ["--device=virtual", "--no-explain"]
    for name in ("torch", "numpy", "setuptools"):  # A script is given these.
        stated.add(name, "2.4.0")
    Path("issue.md").write_text(f"More memory. Works on core 1.0, fails on core 1.1.\n```python\n{SCRIPT}```\n")
    Path("batch.py").write_text(BATCH)
    work = project(tmp_path / "work")
    write(work, {"src/core/__init__.py": "MIB = 300"})
    commands = {
        "run": (["run", "--package=core", "1.0..1.3", "--repro=./repro", *quick], "1.3 .*fixes it.*ZeroDivision"),
        "measure": (["measure", "./repro", "--with=core==1.1", *quick], "peaks at 300.0 MiB"),
        "blame": (["blame", "good", "bad", "--repro=./repro", *quick], "Peak memory rose"),
        "fit": (
            [
                "fit",
                "batch.py",
                "--vary=n=1..9",
                "--package",
                "core",
                "1.0..1.3",
                "--capacity=1GiB",
                *quick,
                "--",
                "{n}",
            ],
            "1.0 fits n 9.*1.1 fits 3.*no answer for 1.2.*ZeroDivision",
        ),
        "compare": (["compare", f"--repro={tmp_path}/repro", *quick], r"200.0 MiB higher on core .*working tree"),
        "triage": (["triage", "issue.md", "--yes", *quick], r"Reproduced.*core 1.3 fixes it.*pip install core==1.3"),
        "mon": (["matrix", "mon.toml", *quick], r"core 1.0 → 1.1: peak of repro \(new; confirmed\)"),
        "tue": (["matrix", "tue.toml", "--baseline=mon", *quick], "fixed in core 1.3.*ZeroDivision"),
        "site": (["history", "mon", "tue"], r"fixed in core 1.3.*No figure on 1.2 \(failed\)"),
    }
    for name, (words, said) in commands.items():
        monkeypatch.chdir(work.path if name == "compare" else tmp_path)
        cli.main([words[0], f"--out={tmp_path / name}", *words[1:]])
        file = tmp_path / name / ("index.html" if name == "site" else "report.html")
        with opened(browser, file, policy=True) as page:
            assert re.search(said, read(page, file), re.DOTALL)
            if name == "run":  # Its widest table keeps the version in sight, and says that there is more.
                page.set_viewport_size({"width": 390, "height": 800})
                table = page.locator(".scroll.cut").first
                table.evaluate("table => table.scrollLeft = 1000")
                assert table.locator("td").first.bounding_box()["x"] > 0
    [bisection] = (tmp_path / "mon").glob("bisections/*/report.html")
    assert 'href="../../report.html"' in bisection.read_text()


def test_five_thousand_tests_can_be_searched_and_sorted(browser, tmp_path):
    names = [f"tests/test_a.py::test_{number}[<b>]" for number in range(5000)]
    metrics = {"peak": 1 << 40} | {f"peak@{name}": number << 20 for number, name in enumerate(names)}
    own = [tests.Test(id=name, outcome="passed") for name in names]
    point = Point(status="ok", repro="tests", label="tests", used_device=True, metrics=metrics, tests=own)
    report.write(Result(kind="measure", device=DeviceInfo(kind="virtual", name="a100"), points=[point]), tmp_path)
    with opened(browser, tmp_path / "report.html", policy=True) as page:
        page.get_by_text("Every test of tests").click()
        shown = page.locator("table.searchable tbody tr:not([hidden]) td:first-child")
        assert (shown.count(), shown.first.text_content()) == (5000, names[-1])
        page.get_by_role("searchbox").fill("TEST_100")
        for _ in range(2):
            page.locator("table.searchable th button", has_text="peak").click()
        assert shown.all_text_contents() == [names[100], *names[1000:1010]]
