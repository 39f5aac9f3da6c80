"""What crosses between the harness and a measured process. The harness imports nothing else of ``guest``."""

from __future__ import annotations

import os
from typing import Literal, NamedTuple, TypedDict

FOLDER = os.path.dirname(os.path.abspath(__file__))
SETTINGS_VARIABLE = "BISECT_VRAM_SETTINGS"  # the path of a JSON file that holds ``Settings``

# The files in ``Settings.out``. Each process has its own of those with a ``{}``, which stands for its id.
NOTES_FILE, READS_FILE = "notes.jsonl", "reads.jsonl"
PROBE_FILE, RECORD_FILE, SNAPSHOT_FILE = "probe-{}.json", "record-{}.json", "snapshot-{}.json"

MADE_UP_VALUE = "made-up-value"  # a kind of note, which reports group by place


class Guest(NamedTuple):
    """A module of this package, whose ``start(settings)`` is called in every Python process of a run."""

    name: Literal["bytecode", "reads", "pin_cards", "values", "hub", "probe", "recorder"]
    settings: BytecodeSettings | ReadsSettings | PinSettings | HubSettings | ProbeSettings | RecorderSettings | None


class Settings(TypedDict):
    out: str  # the folder that guests write to
    guests: list[Guest]  # in the order in which they start


class BytecodeSettings(TypedDict):
    cache: str


class ReadsSettings(TypedDict):
    work: str  # the folder of links to the user's files
    not_inputs: list[str]  # folders whose files do not count as inputs


class PinSettings(TypedDict):
    cards: list[str]  # UUIDs


class HubSettings(TypedDict):
    cache: str | None  # for hollow weights; without it weights are real, and only network failures are noted
    read_only: bool  # nothing on the Hub may be changed
    scratch: str  # a download into this folder ends with the run, so it may be hollow


class ProbeSettings(TypedDict):
    script: str  # a path, or empty when there is a ``module``
    module: str | None
    args: list[str]
    import_paths: list[str]
    repeat: int
    processes: int
    stop_after_steps: int | None
    memory_limit: int | None
    modules: dict[str, str]  # module to package, to report the packages that the script never imported


class RecorderSettings(TypedDict, total=False):
    metrics: list[str]  # those to explain, besides the peaks
    remedy_at: str  # record nothing, and try freeing memory at this mark


class NoteLine(NamedTuple):
    """One line of ``NOTES_FILE``."""

    kind: str
    message: str
    cacheable: bool  # false when another try may go differently


class ForkRequest(TypedDict):
    """Asks the fork server for one run."""

    variables: dict[str, str]
    executable: str
    site_packages: tuple[str, str]  # the server's, and the run's
    cwd: str
    refused: str  # a file to write if the run must start cold instead
