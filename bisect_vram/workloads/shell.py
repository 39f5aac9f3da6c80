"""Reads a command line or a shell script closely enough to see what it starts. Nothing is run."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..support.errors import InputError
from ..support.sizes import MIB
from ..support.text import read_text

LARGEST_SCRIPT = 1 * MIB
SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_MOST_SCRIPTS = 20
_OPERATORS = ";|&()\n"
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?[-=]([^}]*))?\})")
_SUBSTITUTION = re.compile(r"\$\((?:[^()]|\([^()]*\))*\)")
_QUOTE_OR_COMMENT = re.compile(r"""(\\.|'[^']*'|"(?:\\.|[^"\\])*")|(?<!\S)#.*""")
#: Words that come before a program's name, and the options and numbers that they take.
_WRAPPERS = {"env", "export", "exec", "time", "timeout", "nohup", "nice", "stdbuf", "taskset", "numactl", "srun"}
_WRAPPERS |= {"command", "uv", "poetry", "run", "if", "then", "else", "elif", "while", "until", "do", "{", "!"}
_WRAPPERS_WORD = re.compile(r"-.*|[\d.,-]+[smhd]?")


class Call(NamedTuple):
    """One program with its arguments."""

    words: list[str]
    folder: Path  # that it starts in
    variables: dict[str, str]  # those that the command has set by then

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0])

    def path(self, word: str) -> str:
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(word)))


def interpreter_of(path: str) -> list[str]:
    """The shell that runs a file, with its options. Empty if the file is not a shell script."""
    first = ""
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            first = file.readline(200)
    words = first[2:].split() if first.startswith("#!") else []
    start = next((index for index, word in enumerate(words) if os.path.basename(word) in SHELLS), None)
    if start is not None:
        return [os.path.basename(words[start]), *words[start + 1 :]]
    return ["bash"] if path.endswith((".sh", ".bash")) else []


def calls(line: str, folder: Path) -> list[Call]:
    """Those of the shell scripts that it runs are included."""
    return list(_calls(line, folder, {}, [], folder, []))


def _calls(
    text: str, folder: Path, given: dict[str, str], args: Sequence[str], home: Path, seen: list[str]
) -> Iterator[Call]:
    """``home`` is the script's own folder, and ``seen`` the scripts that have been read."""
    variables = given | {str(number): word for number, word in enumerate(args, 1)}

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return variables.get(name) or (str(folder) if name == "PWD" else match[3] or os.environ.get(name, ""))

    def output(match: re.Match[str]) -> str:
        """All that can be known of ``$(...)`` without running it is the idiom for a folder."""
        return str(home) if "dirname" in match[0] else str(folder) if match[0] == "$(pwd)" else match[0]

    for typed in _split(_SUBSTITUTION.sub(output, text.replace("\\\n", " "))):
        words: list[str] = []
        wrapped = False
        for word in (each for one in typed for each in (args if one in ("$@", "${@}", "$*") else [one])):
            expanded = _VARIABLE.sub(value, word)
            if not words and (assigned := _ASSIGNMENT.fullmatch(expanded)):
                variables[assigned[1]] = assigned[2]
            elif not words and (word in _WRAPPERS or (wrapped and _WRAPPERS_WORD.fullmatch(word))):
                wrapped = True
            else:
                words += expanded.split() if _VARIABLE.fullmatch(word) and not os.path.exists(expanded) else [expanded]
        if not words:
            continue
        yield (call := Call(words, folder, dict(variables)))
        by_shell = call.program in (*SHELLS, "source", ".")
        name = next((word for word in words[1:] if not word.startswith("-")), "") if by_shell else words[0]
        rest = words[words.index(name) + 1 :] if name else []
        if call.program == "cd" and rest:
            folder = Path(call.path(rest[-1]))
        elif by_shell and "-c" in words[: len(words) - len(rest)]:
            yield from _calls(name, folder, variables, rest[1:], home, seen)
        elif (by_shell or interpreter_of(call.path(name))) and call.path(name) not in seen:
            seen.append(path := call.path(name))
            script = ""
            with suppress(InputError):  # The command may make the script itself, and otherwise the run says so.
                script = read_text(Path(path), LARGEST_SCRIPT) if os.path.isfile(path) else ""
            if len(seen) <= _MOST_SCRIPTS:
                yield from _calls(script, folder, variables, rest, Path(path).parent, seen)


def _split(text: str) -> Iterator[list[str]]:
    """The words of each simple command, up to a quote that is never closed, as a here-document may have."""
    text = _QUOTE_OR_COMMENT.sub(lambda match: match[1] or "", text)
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.commenters, lexer.whitespace_split = " \t", "", True
    words: list[str] = []
    with suppress(ValueError):
        for word in lexer:
            if word and not word.strip(_OPERATORS):
                yield words
                words = []
            else:
                words.append(word)
    yield words
