"""The manual's pictures. `tools/manual.py --write` remakes them from the reports of the commands that it runs."""

from __future__ import annotations

import shutil
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs/images"
WIDTH = 1040
CAUSE = "p:has-text('Cause:')"
#: The parts that docs/report.md numbers, in its order.
TOP = ["h1", "dl.tiles", "p:has-text('Proved:')", "figure", CAUSE]
DETAILS = ["h3:has-text('What is alive')", "h3:has-text('What helps')", "figure >> nth=1"]
NUMBER = """(part, number) => {
    const badge = document.body.appendChild(document.createElement("b"));
    badge.textContent = number;
    badge.style = `position: absolute; left: 14px; top: ${part.getBoundingClientRect().top + scrollY - 2}px;
        width: 30px; border-radius: 50%; background: #6d28d9; color: white; font: bold 17px/30px sans-serif;
        text-align: center`;
}"""


def save(page: Page, first: str, last: str, name: str) -> None:
    """The page from one part to another."""
    start, end = (page.locator(part).first.bounding_box() for part in (first, last))
    top, bottom = start["y"] - 10, end["y"] + end["height"] + 10
    page.screenshot(path=IMAGES / name, full_page=True, clip={"x": 0, "y": top, "width": WIDTH, "height": bottom - top})


def plain(page: Page) -> None:
    save(page, "header", CAUSE, "readme.png")


def annotated(page: Page) -> None:
    page.add_style_tag(content="pre.diff { display: none }")  # The manual holds no other project's code.
    for number, part in enumerate([*TOP, *DETAILS], 1):
        page.locator(part).first.evaluate(NUMBER, number)
    save(page, "header", TOP[-1], "report-top.png")
    save(page, DETAILS[0], DETAILS[-1], "report-details.png")


def remake(page_name: str, report: Path) -> None:
    """``report`` is that of the last command on the page of the manual."""
    if take := {"README.md": plain, "tutorial.md": annotated}.get(page_name):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
            page.goto(report.as_uri())
            take(page)
