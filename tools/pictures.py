"""The manual's pictures. `tools/manual.py --write` remakes them from the reports of the commands that it runs."""

from __future__ import annotations

import shutil
from pathlib import Path

from playwright.sync_api import Locator, Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs/images"
WIDTH = 1040
#: The parts that docs/report.md numbers, in its order.
PARTS = [
    "h1",
    "dl.tiles",
    "figure",
    "p:has-text('Cause:')",
]
NUMBER = """(part, number) => {
    const badge = document.body.appendChild(document.createElement("b"));
    badge.textContent = number;
    badge.style = `position: absolute; left: 14px; top: ${part.getBoundingClientRect().top + scrollY - 2}px;
        width: 30px; border-radius: 50%; background: #6d28d9; color: white; font: bold 17px/30px sans-serif;
        text-align: center`;
}"""


def save(page: Page, last: Locator, name: str) -> None:
    """From the top of the page to the end of ``last``."""
    box = last.bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 10}
    page.screenshot(path=IMAGES / name, full_page=True, clip=clip)


def plain(page: Page) -> None:
    save(page, page.locator("p:has-text('Cause:')").first, "readme.png")


def annotated(page: Page) -> None:
    page.evaluate("document.querySelector('main').style.paddingLeft = '58px'")
    for number, part in enumerate(PARTS, 1):
        page.locator(part).first.evaluate(NUMBER, number)
    save(page, page.locator(PARTS[-1]).first, "annotated.png")


def remake(page_name: str, report: Path) -> None:
    """``report`` is that of the last command on the page of the manual."""
    if take := {"README.md": plain, "tutorial.md": annotated}.get(page_name):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
            page.goto(report.as_uri())
            take(page)
