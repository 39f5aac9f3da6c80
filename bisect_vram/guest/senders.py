"""Stands in for programs that can upload. An upload is skipped with a note, and anything else is the real program's.

It runs as a script, ``python -I -S senders.py STAND_IN ARGUMENTS``, so it imports nothing of ours.
"""

from __future__ import annotations

import getopt
import json
import os
import re
import signal
import sys

_GIT_VALUES = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
#: Searched for in the arguments, each of which follows a zero byte. Short options may be joined, as in ``-sST FILE``.
_SHORT = r"\0-[#0-9aBfgGiIjJkLnNOqRsSvZ]*"
_CHANGE = r"[\0=]?(?i:PUT|PATCH|DELETE|MOVE|COPY|MKCOL)\b"
_SENDING = {
    "curl": rf"{_SHORT}[TFQ]|\0--(upload-file|form|quote)|({_SHORT}X|\0--request){_CHANGE}"
    rf"|({_SHORT}d|\0--data(-ascii|-binary|-urlencode)?|\0--json)[\0=]?\w*@",
    "wget": rf"\0--(post|body)-file|\0--method{_CHANGE}",
}
_SSH_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"
_REMOTE = re.compile(r"(?!-)[^/]*:")
#: What only reads, among the commands of rclone, azcopy and sftp, and those that ssh is given.
_LOOKS = re.compile(r"l?ls\w*|list\w*|cat|size|tree|check|\w+sum|test|hostname|nvidia-smi")
_SFTP_READS = re.compile(r"[-@]*(m?get|reget|l?cd|l?ls|l?pwd|lmkdir|bye|quit|exit|#.*)")


def _pushes(words: list[str]) -> bool:
    while words and words[0].startswith("-"):
        words = words[2:] if words[0] in _GIT_VALUES else words[1:]
    return words[:1] in (["push"], ["send-pack"]) or words[:2] in (["lfs", "push"], ["subtree", "push"])


def _changes_a_remote(words: list[str]) -> bool:
    """For a program that copies. In a download, a local place follows the last remote one."""
    remotes = [index for index, word in enumerate(words) if _REMOTE.match(word)]
    if not remotes:
        return False
    takes_away = {"move", "moveto", "bisync", "mount", "--remove-source-files"} & set(words)
    following = words[remotes[-1] + 1 :] or ["-"]
    return bool(takes_away) or following[0].startswith("-")


def _sftp_writes(words: list[str]) -> bool:
    batch = words[words.index("-b") + 1] if "-b" in words[:-1] else "-"
    with open(0 if batch == "-" else batch, "rb", closefd=batch != "-") as file:
        commands = file.read()
    if batch == "-":  # The real program is to read them too.
        import tempfile

        with tempfile.TemporaryFile() as copy:
            os.pwrite(copy.fileno(), commands, 0)
            os.dup2(copy.fileno(), 0)
    lines = filter(None, map(str.split, os.fsdecode(commands).splitlines()))
    return not all(_SFTP_READS.fullmatch(line[0]) for line in lines)


def _ssh_only_reads(words: list[str]) -> bool:
    options, rest = getopt.getopt(words, _SSH_OPTIONS)
    command = " ".join(getopt.getopt(rest[1:], _SSH_OPTIONS)[1])
    if not command:
        return any(name in ("-V", "-G", "-N") for name, _ in options)
    return bool(_LOOKS.fullmatch(command.partition(" ")[0])) and not re.search("[>;|&`$\n]", command)


def _uploads(program: str, words: list[str]) -> bool:
    if program in _SENDING:
        return bool(re.search(_SENDING[program], "\0".join(["", *words])))
    if program == "git":
        return _pushes(words)
    if program == "sftp":
        return _sftp_writes(words)
    if program == "ssh":
        if not _ssh_only_reads(words):  # Skipping it could leave the script without its input.
            sys.exit("bisect-vram runs this command over ssh only with --cloud-credentials")
        return False
    looks = program in ("rclone", "azcopy") and words and _LOOKS.fullmatch(words[0])
    return not looks and _changes_a_remote(words)


def main(stand_in: str, words: list[str]) -> None:
    folder, program = os.path.split(stand_in)
    if not _uploads(program, words):
        os.environ.pop("BISECT_VRAM_SENDERS", None)  # It would lead the preloaded library back here.
        os.environ["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != folder)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
        os.execvp(program, [program, *words])
    while program != "git" and {"-", "@-"} & set(words) and os.read(0, 1 << 16):
        pass  # A program that pipes the data here must not fail.
    if settings := os.environ.get("BISECT_VRAM_SETTINGS"):
        what = "`git push`" if program == "git" else f"An upload by `{program}`"
        with open(settings, "rb") as file, open(os.path.join(json.load(file)["out"], "notes.jsonl"), "a") as notes:
            print(json.dumps(["hub-upload", f"{what} was skipped: a measured run uploads nothing.", True]), file=notes)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
