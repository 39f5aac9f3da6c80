"""Reports in headless Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support.report import ATTACK, everything, history, matrix, with_text

from bisect_vram import report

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
def opened(browser, file):
    """Fails on a console error, a request or a script that ran. The page's own policy is off, so it hides nothing."""
    page, faults = browser.new_page(bypass_csp=True), []
    page.on("console", lambda message: faults.append(message.text) if message.type in ("error", "warning") else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: faults.append(request.url) if request.url != file.as_uri() else None)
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
        assert page.locator("script, img, iframe, [onerror], a[href^='javascript']").count() == 0
        assert page.locator("main > footer").count() == 1
        if name.startswith("attacked"):
            assert "<script>window.hit=1</script>" in page.locator("pre").first.inner_text()
        backgrounds = set()
        for scheme, width, height in (("light", 1280, 720), ("dark", 390, 844)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": height})
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(LEAST_CONTRAST) >= 4.5
            charts = page.locator("figure svg:visible")
            assert charts.count() == page.locator("figure").count() > 0
            if not name.startswith("attacked"):
                assert all("virtual a100" in text for text in charts.all_text_contents())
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
