"""Other people's text stays text, and every output stays within its size."""

import io
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console
from support.report import ATTACK, change, everything, history, matrix, point, run, with_text

from bisect_vram import report
from bisect_vram.report.content import notes
from bisect_vram.report.publish import terminal
from bisect_vram.report.render import markdown
from bisect_vram.report.render.document import Bullets, CodeBlock, Page, Paragraph, Span, Table, code
from bisect_vram.results.result import Note

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"`*_[]()<>!#|\\~&-+=$@:. \n", "a", "1", "1.", "```", "<b>", "&amp;", "http://x", "@me", "---"]


def tokens(text):
    return [token for block in PARSER.parse(text) for token in [block, *(block.children or [])]]


def shown(result, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    terminal.show(result, Console(file=stream, width=100, color_system=None), Path("out"))
    stream.seek(0)
    return stream.read()


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_reads_back_from_markdown(text):
    blocks = [
        Paragraph(text),
        Bullets([text]),
        Table("", ["a", "b"], [[text, code(text)]]),
        Paragraph([text, code(text), text, Span("x", link="https://example.com/)")]),
        CodeBlock(text),
    ]
    parsed = tokens(markdown.render(Page("", "v", blocks, "f")))
    opened = [
        token.type.removesuffix("_open") for token in parsed if token.nesting == 1 and token.type != "paragraph_open"
    ]
    assert " ".join(opened) == "strong bullet_list list_item table thead tr th th tbody tr td td link"
    assert [token.content for token in parsed if token.type == "html_inline"] == ["<sub>", "</sub>"]
    read = "".join(token.content for token in parsed if token.type in ("text", "code_inline", "fence"))
    assert "".join(read.split()) == "v{0}{0}ab{0}{0}{0}{0}{0}x{0}f".format("".join(text.split()))


@pytest.mark.parametrize("make", [everything, matrix])
def test_markup_in_every_string_stays_text(tmp_path, make):
    result = report.write(with_text(make(), ATTACK), tmp_path)
    parsed = tokens((tmp_path / "report.md").read_text())
    assert not [token for token in parsed if token.type in ("link_open", "image")]
    assert not [token for token in parsed if token.type.startswith("html") and "<script" in token.content]
    assert not [
        token for token in parsed if token.type == "text" and ("@octo" in token.content or "#12" in token.content)
    ]
    text = shown(result)
    assert "<script>" in text and not {"\x1b", "\x07", "\x00", "\u202e"} & set(text)
    if result.matrix:
        assert "<script>" in ElementTree.parse(tmp_path / "junit.xml").find(".//error").get("message")


def test_the_terminal_reads_no_markup_and_suits_any_encoding():
    result = everything()
    result.points[-1].reason = "[red]bad[/bold] é"
    assert "1.4: failed. [red]bad[/bold] é" in shown(result)
    assert "lib 1.0 -> 1.1 (yanked)" in shown(result, "ascii")


def test_a_long_scan_is_condensed_around_its_changes():
    result = history()
    text = shown(result)
    assert all(label[:10] in text for found in result.changes for label in (found.before, found.after))
    assert sum(" ok " in line for line in text.splitlines()) < 12


def test_notes_are_said_once():
    result = run([point("1"), point("2"), point("3")])
    for number, each in enumerate(result.points):
        guessed = Note("made-up-value", f"lib/a.py:{number}: a made-up value reached control flow")
        each.notes = [Note("estimate", "Everywhere."), guessed]
    result.points[1].notes.append(Note("unknown-call", "Here."))
    assert notes.gather(result) == [
        "Everywhere.",
        "2: Here.",
        "The virtual GPU runs no kernels, and a placeholder value reached control flow at lib/a.py:0/1/2.",
    ]


def test_a_huge_result_fits_an_issue(tmp_path):
    noise = "<語>`" * 3000
    failed = [point(f"2.{n}", status="failed", reason=f"{n}{noise}", log_tail=noise) for n in range(400)]
    result = run([point("1.0"), point("1.1"), *failed], [change("1.0", "1.1", 0, 1 << 30)])
    result.points[0].timeline = [(n / 1000, n % 977 << 20, 1 << 30) for n in range(50_000)]
    result.repros[0].source = noise * 100
    report.write(result, tmp_path)
    body = (tmp_path / "report.md").read_text()
    assert len(body.encode()) <= 65_536 and "1.00 GiB stays in VRAM" in body and "bisect-vram run" in body
    assert body.count("<details>") == body.count("</details>")
    assert (tmp_path / "report.html").stat().st_size < 25_000_000
    assert report.load(tmp_path) == result
