"""What a failed run lacked: whether its shape is certain, or else which flag would give it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...results.result import Measurement, Note
from ...workloads import stand_ins
from ...workloads.stand_ins import catalog
from ...workloads.workload import Substitute, Workload
from ..inputs import hub_commits
from ..job import Job

_NO_DATA = re.compile(
    r"Dataset '([^']+)' (?:doesn't exist on the Hub|is a gated dataset)|Couldn't reach '([^']+)' on the Hub"
    r"|Unable to find '([^'*]+)'|Couldn't find any data file at (?:\S+ Couldn't find '([^']+)' on|(\S+?)\.?(?: |$))"
    r"|No such file or directory: '([^']+\.jsonl)'"
)
_NO_MODEL = re.compile(
    r"No such file or directory: \W?([^'\"]+\.safetensors)|Incorrect path_or_model_id: '(.+?)'"
    r"|Repo id must [^:]+: '(.+?)'|provided pretrained_model_name_or_path \W(.+?)\W is neither"
    r"|no file named .+ found in directory (\S+?)\.?(?: |$)"
)
_OF_THE_HUB = re.compile(r"LocalEntryNotFound|couldn't connect to|cached files|gated repo")
_LENGTH = r"(?:max[_-]seq[_-]len(?:gth)?|max[_-]length|block[_-]size|cutoff[_-]len|seq(?:uence)?[_-]len(?:gth)?)"
_ABOUT_VALUES = re.compile(
    r"(?i)unsloth|untrained|\bnans?\b|\bzeros?\b|finite|singular|positive.definite|converge|ill-conditioned"
)
_REAL_WEIGHTS = "The weights were all zeros, which may be why it failed (--real-weights downloads true ones)"


class Input(NamedTuple):
    name: str
    is_data: bool = False


def input_of(measurement: Measurement, refusals: Sequence[tuple[str, bool]]) -> Input | None:
    """``refusals`` are the lines of ``MISSING_FILE``. A run may go on after one, and fail for another reason."""
    reason = (measurement.reason or "") if measurement.status == "failed" else ""
    for name, ended_the_run in reversed(refusals):
        if ended_the_run or name in reason or _OF_THE_HUB.search(reason):
            return Input(name)
    for pattern in (_NO_DATA, _NO_MODEL):
        if match := pattern.search(reason):
            name = re.sub(r".*/scratch/run-[^/]+/work/", "", match[match.lastindex or 0])  # It differs in each run.
            return Input(name, is_data=pattern is _NO_DATA)
    return None


def certain_shape(job: Job, lacked: Input) -> Substitute | None:
    """There is none if another run of this command has had the real one."""
    if "datasets/" * lacked.is_data + lacked.name in hub_commits.of_the_hub(job):
        return None
    if not lacked.is_data:
        folder = os.path.abspath(Path(*job.workload.data_folders[:1], lacked.name))
        has_config = os.path.isfile(f"{folder}/config.json")  # Only its weights are missing.
        shape = job.hollow_hub and (folder if has_config else catalog.shape_of(lacked.name))
        return Substitute(source=shape, assumed=True) if shape else None
    source = job.virtual and not lacked.name.endswith(stand_ins.UNWRITABLE_DATA) and _stated_text(job.workload)
    return replace(stand_ins.text(lacked.name, source), assumed=True) if source else None


def name_the_flag(failure: Measurement, lacked: Input | None) -> None:
    """The hint leads, in the same sentence, because a verdict quotes only the start of a reason."""
    kinds = {each.source.partition(":")[0] if each.kind == "data" else "model" for each in failure.stand_ins}
    if lacked:
        shape = "text:LENGTH" if lacked.is_data else catalog.shape_of(lacked.name) or "SOURCE"
        flag = f"--{'data' if lacked.is_data else 'model'} {shlex.quote(f'{lacked.name}={shape}')}"
        where = ", where SOURCE is its config.json, a Hub model like it, or a shipped shape" * (shape == "SOURCE")
        failure.reason = f"{'Data' if lacked.is_data else 'A model'} cannot be had; add {flag}{where}: {failure.reason}"
        failure.missing_input, failure.failed_in = lacked.name, None  # No other environment would cure it.
    elif failure.error == "KeyError" and "text" in kinds:
        failure.reason = f"The stand-in may lack a column, which --data NAME=text:LENGTH:A,B names: {failure.reason}"
    elif "model" in kinds or any(note.kind == "hollow-weights" for note in failure.notes):
        if _ABOUT_VALUES.search(failure.reason or ""):
            failure.reason = f"{_REAL_WEIGHTS}: {failure.reason}"
        elif failure.failed_in != "import":
            failure.notes.append(Note("real-weights", f"{_REAL_WEIGHTS}."))


def _stated_text(workload: Workload) -> str | None:
    """If the arguments, or else the script and its configs, state one length. There are rows for some whole batches."""
    words = [workload.command or "", *workload.args, *workload.user_args]
    configs = re.findall(r"[^\s=]+\.(?:ya?ml|toml)\b", " ".join(words))
    texts = [" ".join(words), ""]
    for file in [*workload.scripts, *(Path(*workload.data_folders[:1], name) for name in configs)]:
        with suppress(OSError):
            texts[1] += re.sub(r"#.*", "", file.read_text(errors="replace"))

    def stated(name: str, text: str) -> set[int]:
        return {
            int(number)
            for number in re.findall(rf"(?i){name}[\"']?(?:, default)?[ =:]+([1-9]\d{{0,4}})\b(?! ?[*+/])", text)
        }

    lengths = stated(_LENGTH, texts[0]) or stated(_LENGTH, texts[1])
    batch = max(stated(r"(?:batch(?:[_-]size)?|\bbs)", os.linesep.join(texts)), default=1)
    return f"text:{lengths.pop()}x{min(max(64, 4 * batch), 99_999)}" if len(lengths) == 1 else None
