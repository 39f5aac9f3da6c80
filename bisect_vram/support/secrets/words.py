"""Secrets that stand beside a name in any text: a log, a shell line, a configuration file, or a piece of code."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import unescape
from urllib.parse import unquote

from .names import MARKERS, Secret, is_harmless, is_key, is_placeholder, is_secret, is_sure, may_mark

_REACH = 4000  # characters after a name
_MOST_WORDS = 8
#: What may stand between a name and its value, as in ``add_argument("--key", type=str, default=VALUE)``.
_FILLERS = {"basic", "bearer", "default", "field", "false", "is", "none", "optional", "or", "required", "str", "type"}
_NAME_END = re.compile(r"[\w-]{0,60}")
#: YAML may put a value on the next line, and Megatron prints its arguments with dots between.
_SIGN = r""": *[>|]-?\r?\n +|\r?\n +value: *| \.{3,} | *[:=] *| +"""
_GIVEN = re.compile(
    rf"""\\?["']?\]?(?P<sign>{_SIGN})(?P<quote>\\?["'])?(?P<value>[^\s"'\\\0]+(?(quote)(?: \w[^\s"'\\\0]*){{0,7}}))"""
)
#: After a name in XML: its element's text, a ``value`` attribute, or the next element, as in Hadoop's settings.
_IN_XML = re.compile(
    r"""(?:(?: [\w:]+="[^"<>]*")*|</(?:name|key)>\s*<(?:value|string))>\s*(?:<!\[CDATA\[)?"""
    r"""([^<\n]{1,500}?)(?:\]\]>)?\s*</|["']\s+value=["']([^"'\n]+)"""
)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12}")
_WORD = re.compile(r"\w[\w+/.~-]*(?:=+(?![\w\"']))?")
#: Between two words: the end of a statement, or of a line that does not go on.
_BREAK = re.compile(r"[;)\0]|(?<![,(=:\\])\n")
# The second form is a password with an unescaped slash in it; after a colon, digits alone are a port.
USERINFO = r"(?<=://)(?!git@)(?:[^\s/?#\"<>]{1,4096}|[\w.%-]{1,100}:(?!\d+/)[^\s@\"<>]{1,200})(?=@)"
#: A word in the line, and what comes just before the password.
_BY_PLACE = [
    ("curl ", r"""\bcurl .*?(?<!\S)(?:-u|--user)[ =]?["']?[^\s:"']*:"""),
    ("sshpass ", r"\bsshpass -p ?"),
    ("mysql", r"\bmysql\w* .*?(?<!\S)-p"),
    (" login ", r"\b(?:docker|podman) login .*?(?<!\S)-p ?"),
    (" login ", r"\bmachine \S+ login \S+ password "),
    (" login", r"""\becho (?:-n )?(?=\S+ *\| *[\w-]+(?: auth)? login(?![\w.]))"""),
]


def names_in(text: str) -> Iterator[tuple[str, int, int]]:
    """Each name that may mark a secret, with its start and end."""
    lowered, ends = text.encode("ascii", "replace").lower(), set()
    for marker in MARKERS:
        # A search for each literal is many times quicker than one for them all.
        for found in re.finditer(marker.encode() + rb"(?![a-z])", lowered):
            before = _NAME_END.match(text[max(0, found.start() - 60) : found.start()][::-1])
            after = _NAME_END.match(text, found.end())
            assert before and after
            start, end = found.start() - before.end(), after.end()
            if end not in ends and may_mark(text[start:end]):
                ends.add(end)
                yield text[start:end], start, end


def in_words(text: str) -> Iterator[Secret]:
    for name, start, end in names_in(text):
        if (tag := _IN_XML.match(text, end)) and not text.endswith("</", 0, start):
            written = tag[1] or tag[2]
            yield from (Secret(name, each) for each in {written, unescape(written)} if is_secret(name, written))
        if not (is_sure(name) or name.lower() == "pwd" or _LONG_RUN.search(text, end, end + 200)):
            continue
        before, after = text[max(0, start - 40) : start].rpartition("\n")[2], text[end : end + _REACH]
        if not is_sure(name) and is_harmless(re.split(r"[^\w ]", before)[-1].rstrip().rpartition(" ")[2]):
            continue  # such as "cache key"
        if value := _given(name, before, after) or _key_nearby(name, after):
            yield Secret(name, value)


def _given(name: str, before: str, after: str) -> str | None:
    """The value in ``name="VALUE"``, ``NAME=VALUE``, ``name: VALUE`` or ``--name VALUE``."""
    if not (given := _GIVEN.match(after)):
        return None
    sign, value, is_flag = given["sign"], given["value"], name.startswith("--")
    if not sign.strip() and (not is_flag or value.startswith("-")):
        return None
    if given["quote"]:
        is_value = value[0] not in ",)+" and after.startswith(given["quote"], given.end())
    else:
        value = value.partition("&")[0].rstrip(",;)}`.")
        is_value = is_flag or _is_no_code(name, sign, value, alone=not before.strip() and _ends_line(after, given))
    return value if is_value and is_secret(name, value) else None


def _ends_line(text: str, match: re.Match[str]) -> bool:
    return text[match.end() :][:1] in ("", "\r", "\n") and not match[0].endswith((",", ")"))


def _is_no_code(name: str, sign: str, value: str, alone: bool) -> bool:
    """Without quotes, ``password=hunter22`` gives a value, and ``password=args.password`` does not."""
    if len(value) < 6 or re.search(r"[()\[]|^[a-z_]+\.[A-Za-z_]", value):
        return False
    if name.isupper() and sign == "=":
        return True
    if re.fullmatch(r"[A-Za-z_]+", value):
        return alone and sign != " = " and value.isalpha() and value.islower()
    return sign != " = " or not value.isidentifier()


def _key_nearby(name: str, after: str) -> str | None:
    """A random word soon after the name. Any arguments may come between ``login`` and its key."""
    position = 0
    for _ in range(_MOST_WORDS):
        word = _WORD.search(after, position)
        if not word or _BREAK.search(after[position : word.start()].replace("\r", "")):
            break
        value, position = word[0].rstrip("."), word.end()
        if is_key(value) and not is_placeholder(value):
            return value
        if value.lower() not in _FILLERS and (name.lower() != "login" or is_harmless(value)):
            break
    return None


def in_commands(text: str) -> Iterator[Secret]:
    """Passwords that a program knows by their place, with no name beside them."""
    for word, pattern in _BY_PLACE:
        for line in (line for line in text.split("\n") if word in line) if word in text else ():
            for value in re.findall(pattern + r"""["']?([^\s"'$|`\\]{6,})""", line[:_REACH]):
                if not is_placeholder(value):
                    yield Secret("password", value)


def in_addresses(text: str) -> Iterator[Secret]:
    for line in (line for line in text.split("\n") if "://" in line and "@" in line):
        for userinfo in re.findall(USERINFO, line):
            user, _, password = userinfo.partition(":")
            if len(password) >= 6 and not is_placeholder(password):
                yield from (Secret("password", password), Secret("password", unquote(password)))
            if is_key(user):
                yield Secret("token", user)
