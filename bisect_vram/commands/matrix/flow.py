"""The steps of ``matrix``, from a file to a saved result."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ...experiment.experiment import executor_here
from ...report.publish.folder import write_reason
from ...report.publish.ownership import locked
from ...results.matrix import MatrixInfo
from ...results.options import Options
from ...results.result import DeviceInfo, Note, Result
from ...results.saved import RESULT, load, locate
from ...runs.executor import Executor
from ...support.errors import InputError, TransientError
from ...support.progress import Progress
from ...support.sizes import format_size
from ..finish import note_unused_stand_ins, save
from ..repeat import with_variables
from ..start import begin
from . import file, output, plan, regressions
from .baseline import same_device
from .merge import total
from .preview import Preview, preview
from .proofs import prove_findings
from .run import MatrixRun
from .summary import conclude

Location = str | os.PathLike[str]


def run_matrix(
    matrix: Location,
    *,
    baseline: Location | None = None,
    shard: tuple[int, int] | None = None,
    executor: Literal["local", "ray"] = "local",
    bisect: bool = False,
    options: Options | None = None,
    progress: Progress | None = None,
) -> Result:
    """Measure a matrix file, or a shipped matrix by name. ``result.matrix.exit_code`` is the verdict.

    ``shard`` is ``(I, N)``, from 1. ``bisect`` also looks into rises between neighbouring cells.
    """
    options, progress = options or Options(), progress or Progress()
    begin(options, matrix=True)
    spec, earlier = file.read(os.fspath(matrix)), _baseline(baseline, shard)
    in_place = bool(baseline and options.out and locate(baseline).resolve() == Path(options.out, RESULT).resolve())
    if in_place and shard:
        hint = "Give each shard an --out of its own, and merge them into that folder with `bisect-vram report`."
        raise InputError(f"One shard would replace the whole baseline in {options.out}.", hint)
    with ExitStack() as stack:
        try:
            cells = plan.make(spec, options, progress, _executors(executor, stack, progress))
        except TransientError as error:
            if options.out and not in_place:
                write_reason(spec.name, str(error), Path(options.out))
            raise
        _check_baseline(earlier, cells)
        for note in cells.notes:
            progress.say(note.message)
        today = datetime.now(timezone.utc).date().isoformat()
        night, mine = MatrixRun(cells, earlier, spec.accepts, today, in_place=in_place), cells.share(shard)
        night.runs.measure(mine)
        night.judge(mine, neighbours=bisect)
        prove_findings(night, None if options.prove else spec.proofs)

    info = MatrixInfo(
        name=spec.name,
        description=spec.description,
        grids=cells.grids,
        cells=cells.cells,
        references=night.kept(),
        baseline=earlier.created if earlier else None,
        shards=[shard[0]] if shard else [],
        shard_count=shard[1] if shard else 1,
    )
    points = [night.runs[index].point for index in mine]
    with locked(Path(options.out)) if options.out else nullcontext():  # The bisections and the night belong together.
        entries = []
        for entry in regressions.as_findings(night.regressions.values()):
            if (key := entry.regression.key) in night.bisections and options.out:
                entry = output.write_bisection(entry, night.bisections[key], options.out)
            elif baseline and entry.regression.folder:
                source = locate(baseline).parent
                entry = output.carry_bisection(entry, source, options.out, redact_source=options.redact_source)
            entries.append(regressions.review(entry, info, points, spec.accepts))

        loaded = [grid_plan.workload for grid_plan in cells.grid_plans]
        result = _gather(
            [experiment.result("matrix", loaded, points=points) for experiment in cells.experiments], cells.notes
        )
        result.command = with_variables(_command(os.fspath(matrix), baseline, shard, executor, bisect, options), result)
        note_unused_stand_ins(options, result)
        result = conclude(result, info, entries, earlier.matrix.history if earlier and earlier.matrix else [])
        return save(
            result, {name: log for experiment in cells.experiments for name, log in experiment.logs.items()}, options
        )


def dry_run(
    matrix: Location, baseline: Location | None, shard: tuple[int, int] | None, options: Options, progress: Progress
) -> Preview:
    begin(replace(options, out=None))
    spec, earlier = file.read(os.fspath(matrix)), _baseline(baseline, shard)
    cells = plan.make(spec, options, progress, lambda options: None)
    _check_baseline(earlier, cells)
    return preview(cells, cells.share(shard), earlier)


def _baseline(path: Location | None, shard: tuple[int, int] | None) -> Result | None:
    if shard and not 1 <= shard[0] <= shard[1] <= plan.MOST_CELLS:
        raise InputError(f"There is no shard {shard[0]}/{shard[1]}.", "Shards count from 1/N to N/N.")
    if path is None:
        return None
    baseline = load(path)
    if baseline.matrix is None:
        raise InputError(f"The baseline {path} is the result of `{baseline.kind}`, not of a matrix.")
    if baseline.matrix.shards and not baseline.matrix.merged:
        raise InputError(f"The baseline {path} is one shard.", "Merge the shards with `bisect-vram report` first.")
    return baseline


def _check_baseline(baseline: Result | None, cells: plan.Plan) -> None:
    if baseline is None or baseline.matrix is None:
        return
    old = baseline.matrix.grids
    if not any(same_device(grid, other) for grid in cells.grids for other in old):
        then, now = (f"{grids[0].card} ({format_size(grids[0].capacity)})" for grids in (old, cells.grids))
        raise InputError(
            f"The baseline was measured on {then}, and this run is on {now}.",
            "Figures from different devices cannot be compared. Run once without --baseline to make a new one.",
        )
    for grid in cells.grids:
        axes = {axis.package for axis in grid.axes}
        alike = (other for other in old if other.repro == grid.repro and same_device(grid, other))
        if not any({axis.package for axis in other.axes} == axes for other in alike):
            message = f"The baseline has nothing to compare {grid.repro} on {grid.card} with: its history starts now."
            cells.notes.append(Note("no-baseline", message))


def _executors(kind: str, stack: ExitStack, progress: Progress) -> Callable[[Options], Executor]:
    if kind not in ("local", "ray"):
        raise InputError(f"{kind!r} is not an executor.", "Use local or ray.")
    made: dict[tuple[str, int | None], Executor] = {}

    def executor_for(options: Options) -> Executor:
        device = options.device, options.capacity
        if device not in made and kind == "local":
            made[device] = stack.enter_context(closing(executor_here(options, progress)))
        elif device not in made:
            from ...runs.ray.executor import RayExecutor

            made[device] = stack.enter_context(RayExecutor(options, progress))
        return made[device]

    return executor_for


def _gather(results: Sequence[Result], notes: Sequence[Note]) -> Result:
    """Each card and each block of the file has an experiment of its own."""
    cards = ", ".join(dict.fromkeys(result.device.name for result in results))
    one = len({result.device for result in results}) == 1
    return replace(
        results[0],
        device=results[0].device if one else DeviceInfo(kind=results[0].device.kind, name=cards),
        repros=list({repro.name: repro for result in results for repro in result.repros}.values()),
        notes=list(dict.fromkeys([*notes, *(note for result in results for note in result.notes)])),
        counts=total([result.counts for result in results]),
    )


def _command(
    matrix: str, baseline: Location | None, shard: tuple[int, int] | None, executor: str, bisect: bool, options: Options
) -> list[str]:
    words = ["bisect-vram", "matrix", matrix, *["--bisect"] * bisect]
    words += ["--baseline", os.fspath(baseline)] if baseline else []
    words += ["--shard", f"{shard[0]}/{shard[1]}"] if shard else []
    words += ["--executor", executor] if executor != "local" else []
    return [*words, *options.flags()]
