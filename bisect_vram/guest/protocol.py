"""What crosses between the harness and a measured process. The harness imports nothing else of ``guest``."""

from __future__ import annotations

import functools
import os
import re
from typing import Literal, NamedTuple, TypedDict

FOLDER = os.path.dirname(os.path.abspath(__file__))
SETTINGS_VARIABLE = "BISECT_VRAM_SETTINGS"  # the path of a JSON file that holds ``Settings``

BOOT_VARIABLE = "BISECT_VRAM_BOOT"  # a folder that the preloaded library keeps at the front of ``PYTHONPATH``
FILES_VARIABLE = "BISECT_VRAM_FILES"  # the folder of the preloaded library that watches files

# The files in ``Settings.out``. Each process has its own of those with a ``{}``, which stands for its id.
NOTES_FILE = "notes.jsonl"
PROBE_FILE, RECORD_FILE, SNAPSHOT_FILE = "probe-{}.json", "record-{}.json", "snapshot-{}.json"
OPERATORS_FILE, LINES_FILE = "operators-{}.json", "lines.jsonl"
STEP_MOMENT = "step {}"  # the name of a recorded moment, with the number of its step
WORKER_FILE = "worker-{}.json"  # a ``PROBE_FILE`` of a process that the script started
UNFINISHED_FILE = "unfinished-{}"  # a program of a command has begun to use the device, so it owes a ``PROBE_FILE``
STOPPED_FILE = "stopped-{}"  # it has taken the steps that were asked for
HUB_COMMITS_FILE = "hub-commits.jsonl"  # each line has the fields of a ``results.result.HubCommit``
ASKED_FILE = "asked.jsonl"  # each line names a stand-in that was used
MISSING_FILE = "missing.jsonl"  # each line names a model that could not be had, and says if the process ended for it
WHOLE_RUN_FILE = "whole-run-{}.json"  # the fields of a ``runs.whole_run.WholeRun``
PROGRESS_FILE = "progress.json"  # the last step, and how many are planned or 0
TESTS_FILE = "tests.jsonl"  # each line has the fields of a ``results.tests.Test``, its ``peak`` and its ``residual``
COLLECTION = "<imports>"  # in place of a test's name
INCIDENTS_FILE, STACKS_FILE = "incidents.jsonl", "stacks.txt"
STACKS_SIGNAL = 57  # a real-time signal that nothing else uses: a process that gets it adds to ``STACKS_FILE``

MADE_UP_VALUE = "made-up-value"  # a kind of note, which reports group by place
STEERED_THE_SCRIPT = "may have set a size or chosen a branch"  # how such a note ends, for a line of the user's own
VALUES_OFF = "values-off"  # a kind of note
STAND_IN = "stand-in"  # a kind of note
MADE_UP_TOKENIZER = "made-up-tokenizer.txt"  # a file beside each tokenizer that we made for a stand-in
STAND_INS_FOLDER = os.path.join(FOLDER, "standins")


@functools.lru_cache(maxsize=None)
def stand_in_versions() -> dict[str, str]:
    """The packages that the virtual GPU replaces whole, and the release that each stand-in follows."""
    versions = {}
    for name in sorted(name for name in os.listdir(STAND_INS_FOLDER) if name.endswith(".py")):
        with open(os.path.join(STAND_INS_FOLDER, name), encoding="utf-8") as file:
            stated = re.search(r'^__version__ = "(.+)"$', file.read(), re.MULTILINE)
        if stated:
            versions[name[:-3].replace("_", "-")] = stated[1]
    return versions


class Guest(NamedTuple):
    """A module of this package, whose ``start(settings)`` is called in every Python process of a run."""

    name: Literal[
        "bytecode",
        "reads",
        "pin_cards",
        "cap",
        "values",
        "standins",
        "hub",
        "trackers",
        "http_uploads",
        "min_version",
        "sd_scripts",
        "probe",
        "whole_run",
        "recorder",
    ]
    settings: (
        BytecodeSettings
        | ReadsSettings
        | PinSettings
        | CapSettings
        | HubSettings
        | StandInSettings
        | SdScriptsSettings
        | ProbeSettings
        | WholeRunSettings
        | RecorderSettings
        | None
    )


class Settings(TypedDict):
    out: str  # the folder that guests write to
    guests: list[Guest]  # in the order in which they start


class SdScriptsSettings(TypedDict):
    values: dict[str, object]  # they replace the settings that the program has read
    batches: int  # how many of each bucket an epoch keeps, or 0 for all


class BytecodeSettings(TypedDict):
    cache: str


class ReadsSettings(TypedDict):
    journal: str  # the file of ``Entry``s
    not_inputs: list[str]  # folders whose files do not count as inputs, each with its final slash


class Entry:
    """The letters that begin the entries of a run's journal. A name and a zero byte follow each."""

    CONTENT, STATUS, LISTING, TREE, PROGRAM = "r", "s", "l", "t", "e"  # how a path was read
    LISTED_FOR_IMPORTS = "i"  # cancels one ``LISTING``
    VARIABLE, VARIABLE_NAMES, ALL_VARIABLES = "v", "n", "a"
    VARIABLES_LIKE = "p"  # a shell pattern, in capitals
    UNSEEN_VARIABLES = "h"  # a program has copied them all, and may read any
    VARIABLES_WATCHED = "w"  # cancels one ``UNSEEN_VARIABLES``
    UNKNOWN = "?"  # something was read that cannot be named
    FOUND = "o"  # ``SIZE@TIME PATH`` of a file from before the run, as it was when it was read
    SETTING = "u"  # a ``VARIABLE`` that the user's own code read
    CONNECTED, LISTENED = "c", "b"  # a TCP port, a space and the socket's inode
    CONNECTED_TO_HUB = "m"  # the inode of a ``CONNECTED`` socket whose answers are followed by their commits
    LOADED_TORCH = "y"  # a process id, a space and 0
    SIGNALLED, KILLED = "k", "x"  # a process id, a space and a signal: the run sent it; the process died of it


Mechanism = Literal["overlay", "landlock", "redirect"]


class IsolationPlan(TypedDict):
    """What the kernel is to allow one run. The paths have no links in them."""

    mechanism: Mechanism
    cwd: str
    layers: str  # an empty folder, for what the overlays take
    writable: list[str]
    places: list[str]  # where it is likely to write


class PinSettings(TypedDict):
    cards: list[str]  # as CUDA_VISIBLE_DEVICES names them
    uuids: list[str]
    order: str  # the CUDA_DEVICE_ORDER in which they have those numbers


class CapSettings(TypedDict):
    capacity: int  # the total that each card seems to have
    limit: int  # what PyTorch's allocator may reserve of it


class StandInSettings(TypedDict):
    asked: list[str]  # packages that the run wants; those with a stand-in get it, unless they are installed


class HubSettings(TypedDict):
    cache: str | None  # for hollow weights; without it weights are real, and only network failures are noted
    commits: dict[str, str]  # what branches stand for, by the names of ``HUB_COMMITS_FILE``
    lasting: list[str]  # a download into one of these folders outlives the run, so it must not be hollow
    downloads: str | None  # the one of them that is a Hub cache, to which real downloads go
    stand_ins: dict[str, str]  # by name: the folder or file of a model's stand-in, or nothing for data
    known: list[str]  # patterns for the Hub ids that get a stand-in if they cannot be had


class ProbeSettings(TypedDict):
    script: str  # a path, or empty when there is a ``module`` or a command
    command_prefix: str | None  # for a command: ``sys.prefix`` of the environment under test
    module: str | None
    args: list[str]
    import_paths: list[str]
    repeat: int
    processes: int
    stop_after_steps: int | None
    tests: list[str]  # the ids of the only ones that pytest is to run, or empty for all
    modules: dict[str, str]  # module to package, to report the packages that the script never imported


class WholeRunSettings(TypedDict):
    leave_out: bool  # steps that repeat what has been seen
    settings: list[str]  # those of the script's whose values to report


class RecorderSettings(TypedDict, total=False):
    metrics: list[str]  # those to explain, besides the peaks
    holders: bool  # also follow who holds the memory as the script goes, to explain this run by itself
    without_graphs: bool  # record nothing, and run as under ``torch.no_grad()``
    remedy_at: str  # record nothing, and try freeing memory at this mark
    operators: bool  # record only what each line's operators return
    lines_of: list[str]  # record only the lines reached in these parts of site-packages, and in scripts


class NoteLine(NamedTuple):
    """One line of ``NOTES_FILE``."""

    kind: str
    message: str
    cacheable: bool  # false when another try may go differently


#: What a fork server may import ahead of a script, in order. The last imports the others.
FORK_STAGES = ("torch", "sympy", "torch._dynamo")


class Destination(TypedDict):
    """The environment that a fork moves to."""

    executable: str
    site_packages: tuple[str, str]  # the server's, and the fork's


class ServerRequest(TypedDict):
    """Asks a fork server for a second server, which imports more."""

    stages: list[str]
    libraries: str  # ``import`` statements to run there, or nothing
    apart: list[str]  # names in site-packages, up to their first dot: the statements stop before one that opens these
    reads: ReadsSettings  # its own journal, in a ``FILES_VARIABLE`` folder that also takes what its imports write
    destination: Destination


class ForkRequest(TypedDict):
    """Asks the fork server for one run."""

    variables: dict[str, str]
    destination: Destination
    isolation: str  # the file that holds its ``IsolationPlan``
    out: str  # as in ``Settings``
    refused: str  # a file to write if the run must start cold instead
    reached: str  # a file for how many of ``FORK_STAGES`` it has imported when it first uses the device
