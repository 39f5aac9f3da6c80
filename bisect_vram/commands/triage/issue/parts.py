"""An issue's Markdown as a flat list of paragraphs, tables and code blocks, each with the words that introduce it."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec import Struct

_LONGEST_LINE = 2000  # of prose; beyond it a line is pasted data
#: Without a blank line after these tags, Markdown takes a fence that follows for HTML.
_FOLDING = re.compile(r"(?im)^ {0,3}(?:</?(?:details|p|div)(?: [^<>\n]*)?> *|<summary>(.*?)</summary> *)+")
_PRE = re.compile(r"(?is)<pre[^<>]*>(?:\s*<code[^<>]*>)?(.*?)(?:(?:</code>\s*)?</pre>|\Z)")
#: A comment is the template's advice, which readers of the issue never see.
_MARKUP = re.compile(r"(?s)<!--.*?(?:-->|\Z)|</?[a-zA-Z][^<>]*>")


class Part(Struct, frozen=True):
    kind: Literal["heading", "prose", "table", "code"]
    text: str = ""
    language: str = ""
    rows: list[list[str]] = []
    heading: str = ""  # the nearest one above
    lead: str = ""  # the last line of the paragraph just before


def split(text: str) -> list[Part]:
    text = _FOLDING.sub(lambda tags: f"\n{tags[1] or ''}\n\n", text)
    parts: list[Part] = []
    heading = lead = ""
    for part in _parts(SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(text))):
        heading = part.text if part.kind == "heading" else heading
        parts.append(Part(part.kind, part.text, part.language, part.rows, heading, lead))
        lead = part.text.rpartition("\n")[2] if part.kind == "prose" else ""
    return parts


def _parts(node: SyntaxTreeNode) -> Iterator[Part]:
    if node.type in ("fence", "code_block"):
        yield Part("code", node.content, language=node.info.strip().lower().partition(" ")[0])
    elif node.type == "table":
        rows = [row for section in node.children for row in section.children]
        yield Part("table", rows=[[_words(cell) for cell in row.children] for row in rows])
    elif node.type in ("heading", "paragraph"):
        yield Part("heading" if node.type == "heading" else "prose", _words(node))
    elif node.type == "html_block" and not node.content.lstrip().startswith("<!--"):
        for index, piece in enumerate(_PRE.split(node.content)):
            if index % 2:
                yield Part("code", html.unescape(piece))
            elif words := _plain(piece):
                yield Part("prose", words)
    elif node.type in ("bullet_list", "ordered_list"):  # Its items share the line that introduces the list.
        waiting: list[str] = []
        for part in (part for item in node.children for part in _parts(item)):
            if part.kind == "prose":
                waiting.append(part.text)
                continue
            yield from [Part("prose", "\n".join(waiting)), part] if waiting else [part]
            waiting = []
        yield from [Part("prose", "\n".join(waiting))] if waiting else []
    else:
        for child in node.children:
            yield from _parts(child)


def _words(node: SyntaxTreeNode) -> str:
    return _plain("".join(child.content for child in node.children))


def _plain(text: str) -> str:
    text = "\n".join(line[:_LONGEST_LINE] for line in text.split("\n"))
    text = re.sub(r"!?\[([^\[\]]*)\]\([^()\s]*\)|https?://\S+", lambda link: link[1] or "", _MARKUP.sub(" ", text))
    return html.unescape(re.sub(r"`|\*\*", "", text)).replace("’", "'").replace("\xa0", " ").strip()
