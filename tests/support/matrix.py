"""A matrix over tiny packages on a loopback index. Resolution is real; the runs are arithmetic on the versions."""

from textwrap import dedent

from bisect_vram.commands.matrix.flow import run_matrix
from bisect_vram.results.options import Options
from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Work
from bisect_vram.runs.inputs import reads
from bisect_vram.support import cache
from bisect_vram.support.sizes import MIB


class World:
    """``peak`` is a function from the installed versions to MiB or to a status. ``runs`` lists what was run."""

    def __init__(self, index, folder):
        self.index, self.folder, self.runs, self.nights = index, folder, [], 0
        self.jobs, self.steps = [], lambda versions: 0
        self.peak = lambda versions: 100
        (folder / "repro").mkdir()
        (folder / "repro/repro.toml").write_text('script = "run.py"\nrequirements = ["core"]\nmetrics = ["peak"]\n')
        (folder / "repro/run.py").write_text("")

    def execute(self, job, folder, progress):
        self.jobs.append(job)
        self.runs.append(job.lock.versions)
        cache.store(folder / reads.FILE_NAME, reads.Inputs())
        peak = self.peak(job.lock.versions)
        if isinstance(peak, str):
            return Measurement(status=peak, reason="it broke", used_device=True)
        work = Work(steps=self.steps(job.lock.versions))
        return Measurement(status="ok", metrics={"peak": peak * MIB}, used_device=peak > 0, work=work)

    def publish(self, package, *versions, **more):
        for version in versions:
            self.index.add(package, version, **more)

    def write(self, text):
        (self.folder / "matrix.toml").write_text('repros = ["./repro"]\n' + dedent(text))

    def night(self, baseline=None, options=None, **keywords):
        """Returns the result and its folder."""
        self.nights += 1
        out = self.folder / f"night{self.nights}"
        options = Options(**{"device": "virtual", "explain": False, "out": out, **(options or {})})
        return run_matrix(self.folder / "matrix.toml", baseline=baseline, options=options, **keywords), out


def states(result):
    changes = ((one.state, result.changes[one.change]) for one in result.matrix.regressions)
    return [(state, change.package, change.before, change.after) for state, change in changes]
