"""Loading a repro with the command's options applied to it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from .. import workloads
from ..results.metrics import DEFAULT, check_metric
from ..results.options import Options
from ..support import secrets
from ..support.errors import InputError
from ..workloads import scenarios, sd_scripts, stand_ins
from ..workloads.workload import Workload

_REPEATS_FOR_GROWTH = 3


def load_repros(
    repros: Sequence[str], package: str, options: Options, args: Sequence[str] = (), metrics: Sequence[str] = ()
) -> list[Workload]:
    """``survey`` stands for each of its scenarios that tests ``package``."""
    return [load_repro(name, options, args, metrics) for name in scenarios.expand(repros, [package])]


def load_repro(
    repro: str,
    options: Options,
    args: Sequence[str] = (),
    metrics: Sequence[str] = (),
    limited: Sequence[str] = (),
    cwd: Path | None = None,
) -> Workload:
    """``metrics`` are judged in place of the repro's own. ``limited`` metrics have a limit, so they must be taken."""
    asked = [check_metric(metric) for metric in (*metrics, *limited)]
    weights = {name: source for name, source in options.real_weights.items() if name != "hub"}
    workload = None if weights else sd_scripts.load(repro, args, options, cwd or Path.cwd())
    workload = workload or workloads.load(repro, args, real_weights=weights, cwd=cwd)
    workload = stand_ins.with_given(workload, options.models, options.data)
    if workload.is_suite:
        from .suites import with_project

        workload = with_project(workload)
    if workload.command and (options.processes or options.launcher):
        hint = "Name the launcher in the command. --cards gives it more cards than its words ask for."
        raise InputError("A command starts its own processes, so --processes and --launcher do not go with it.", hint)
    secrets.remember([*workload.launcher_args, *workload.args, *workload.user_args], workload.env)
    secrets.remember_files([] if workload.shipped else workload.scripts, [*workload.args, *workload.user_args])
    given = {
        "processes": options.processes,
        "launcher": options.launcher,
        "stop_after_steps": options.steps,
        "metrics": list(metrics) or None,
    }
    workload = replace(workload, **{name: value for name, value in given.items() if value is not None})
    growth = "growth" in asked or ("growth" in workload.metrics and not workload.stop_after_steps)
    repeat = _REPEATS_FOR_GROWTH if growth and options.repeat == 1 else options.repeat
    if repeat > 1 and workload.stop_after_steps:
        raise InputError(f"--repeat needs runs that end, and {workload.name} is stopped after a set number of steps.")
    open_ended = not (metrics or workload.project) and tuple(workload.metrics) == DEFAULT
    return replace(workload, repeat=repeat, open_ended=open_ended)
