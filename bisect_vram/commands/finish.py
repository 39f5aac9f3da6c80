"""What every measuring command does last: state the command that repeats it, write ``--out``, and exit."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, ParamSpec, cast

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from ..experiment.experiment import Experiment
from ..explain import upgrades
from ..results.findings import deciding_scans
from ..results.options import Options
from ..results.result import Note, Result, StandIn
from ..support import secrets
from ..support.errors import Exit, InputError, Unsuited
from ..support.progress import Progress
from ..support.text import some
from ..versions.index import parse_version
from ..workloads.workload import COMMAND
from . import fallback
from .made_up_values import made_up_warning
from .repeat import with_variables
from .start import begin

P = ParamSpec("P")


def flags(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in ([f"{flag}={value}"] if value.startswith("-") else [flag, value])]


def repro_flags(names: Sequence[str]) -> list[str]:
    pairs = (("--command" if name.startswith(COMMAND) else "--repro", name.removeprefix(COMMAND)) for name in names)
    return [word for flag, value in pairs for word in flags(flag, [value])]


def repeating(words: Sequence[str], options: Options, result: Result, args: Sequence[str] = ()) -> list[str]:
    """The whole command line. It pins what another machine, or another day, would choose differently."""
    device = result.device
    if options.device == "auto":
        options = replace(options, device=f"virtual:{device.name}" if device.kind == "virtual" else "cuda")
    seen = {each.name: each.commit for point in result.points for each in point.hub_commits}
    options = replace(options, hub_commits=dict(sorted((seen | options.hub_commits).items())))
    assumed = [each for each in stand_ins_of(result) if each.assumed]
    models = {each.name: each.source for each in assumed if each.kind == "model"}
    data = {each.name: each.source for each in assumed if each.source.startswith("text:")}
    options = replace(options, models=models | options.models, data=data | options.data)
    if "--env" not in words:
        points = [point for point in result.points if point.packages]
        pythons, torches = {point.python for point in points}, {point.packages.get("torch", "") for point in points}
        python = pythons.pop() if len(pythons) == 1 else None
        torch = parse_version(torches.pop()) if len(torches) == 1 else None
        others = [text for text in options.with_ if not (torch and package_of(text) == "torch")]
        options = replace(
            options,
            as_of=options.as_of or result.as_of,
            python=options.python or python,
            with_=[*others, f"torch=={torch.public}"] if torch else options.with_,
        )
    return with_variables(["bisect-vram", *words, *options.flags(), *(["--", *args] if args else [])], result)


def stand_ins_of(result: Result) -> list[StandIn]:
    return list({(each.name, each.source): each for point in result.points for each in point.stand_ins}.values())


def note_unused_stand_ins(options: Options, result: Result) -> list[str]:
    """Returns what it noted."""
    used = {each.name for each in stand_ins_of(result)}
    given = [(flag, name) for flag, names in (("--model", options.models), ("--data", options.data)) for name in names]
    said = [f"{flag} names {name}, which the script never asked for." for flag, name in given if name not in used]
    result.notes += [Note("unused-stand-in", message) for message in said]
    return said


def package_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0])


class Answer(NamedTuple):
    """What a command found, and the words, options and arguments that it was asked in."""

    experiment: Experiment
    result: Result
    words: Sequence[str]
    options: Options
    args: Sequence[str]


def measuring_command(ask: Callable[P, Answer]) -> Callable[P, Result]:
    """If the card turns out not to suit, the whole question is asked again, so that no result mixes two devices."""

    @functools.wraps(ask)
    @secrets.one_command()
    def command(*args: P.args, **given: P.kwargs) -> Result:
        options = cast(Options, given.get("options") or Options())
        begin(options)
        fallback.refuse_if_there_is_no_card(options)
        try:
            answer = ask(*args, **given)
            failed = exit_code(answer.result) == Exit.NO_ANSWER and fallback.is_automatic(options)
            if not (failed and (why := fallback.why_unsuited(answer.experiment, answer.result))):
                return _finish(*answer)
        except Unsuited as error:
            if not fallback.is_automatic(options):
                raise
            why = str(error)
        fallback.refuse_unasked_virtual(options, f"This cannot run on the card: {why.rstrip('.')}")
        note = Note("device", f"The virtual GPU is used, since this cannot run on the card: {why.rstrip('.')}.")
        cast(Progress, given.get("progress") or Progress()).say(note.message)
        given["options"] = replace(options, device="virtual")
        begin(options)
        answer = ask(*args, **given)
        answer.result.notes.insert(0, note)
        return _finish(*answer)

    return command


def _finish(
    experiment: Experiment, result: Result, words: Sequence[str], options: Options, args: Sequence[str]
) -> Result:
    used = {each.name for point in result.points for each in point.hub_commits}
    for name in sorted(options.hub_commits.keys() - used):
        result.notes.append(Note("hub-commit", f"--hub-commit names {name}, which no run asked the Hub for."))
    # The real model's figures must not pass for the stand-in's. A run that stopped early may not have got to it.
    if (unused := note_unused_stand_ins(options, result)) and all(point.status == "ok" for point in result.points):
        asked = sorted(used | {each.name for each in stand_ins_of(result)})
        raise InputError(unused[0], f"It asked for {some(asked)}." if asked else "Give the name as the script does.")
    upgrades.offer(result)
    if result.triage or (words[0] == "run" and result.changes):
        from ..known.mentions import mentions  # Other answers need not load the findings.

        result.notes[:0] = mentions(result)
    result.command = repeating(words, options, result, args)
    result.notes += filter(None, [made_up_warning(result)])
    return save(result, experiment.logs, options)


def save(result: Result, sources: Mapping[str, Path], options: Options) -> Result:
    """Write the result, its reports, and its logs and snapshots from ``sources`` to ``options.out``, if that is set."""
    result.stand_ins = stand_ins_of(result)
    if options.out is None:
        return result
    from .. import report

    return report.write(result, options.out, redact_source=options.redact_source, sources=sources)


def exit_code(result: Result) -> int:
    """What the command line exits with for a result."""
    if result.matrix:
        return result.matrix.exit_code
    if result.comparison:
        if any(change.direction == "regression" for change in result.changes):
            return Exit.GATE_FAILED
        if any(scan.newly_failing for scan in result.scans) or any(g.bytes and not g.passed for g in result.gates):
            return Exit.GATE_FAILED
        scans = deciding_scans(result)
        answered = (
            scans
            and not any(scan.unsteady for scan in scans)
            and all(gate.passed for gate in result.gates)
            and all(scan.outcome in ("changed", "unchanged") for scan in scans)
        )
        return Exit.ANSWERED if answered else Exit.NO_ANSWER
    if result.kind == "measure":
        ran = all(point.ran for point in result.points)
        too_big = any(each.status == "oom" or any(t.outcome == "oom" for t in each.tests) for each in result.points)
        if any(not gate.passed and (too_big or gate.bytes is not None) for gate in result.gates):
            return Exit.GATE_FAILED
        return Exit.ANSWERED if ran and all(gate.passed for gate in result.gates) else Exit.NO_ANSWER
    if result.fitting:
        return {True: Exit.ANSWERED, False: Exit.GATE_FAILED, None: Exit.NO_ANSWER}[result.fitting.fits]
    if result.fits:
        return Exit.NO_ANSWER if all(fit.outcome == "no-answer" for fit in result.fits) else Exit.ANSWERED
    outcomes = {result.blame.outcome} if result.blame else {scan.outcome for scan in deciding_scans(result)}
    return Exit.ANSWERED if "changed" in outcomes or outcomes == {"unchanged"} else Exit.NO_ANSWER
