"""Stands in for ``git`` in a measured run: a push is skipped with a note, and any other command is the real git's.

It runs as a script, ``python -I -S git.py STAND_IN ARGUMENTS``, so it imports nothing of ours.
"""

from __future__ import annotations

import json
import os
import sys

_TAKE_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


def _pushes(words: list[str]) -> bool:
    while words and words[0].startswith("-"):
        words = words[2:] if words[0] in _TAKE_A_VALUE else words[1:]
    return words[:1] in (["push"], ["send-pack"]) or words[:2] in (["lfs", "push"], ["subtree", "push"])


def main(stand_in: str, words: list[str]) -> None:
    if not _pushes(words):
        path = os.pathsep.join(each for each in os.get_exec_path() if os.path.join(each, "git") != stand_in)
        os.execvpe("git", ["git", *words], {**os.environ, "PATH": path})
    if settings := os.environ.get("BISECT_VRAM_SETTINGS"):
        with open(settings, "rb") as file, open(os.path.join(json.load(file)["out"], "notes.jsonl"), "a") as notes:
            print(
                json.dumps(["hub-upload", "`git push` was skipped: a measured run uploads nothing.", True]), file=notes
            )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
