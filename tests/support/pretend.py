"""Runs stood in for by a function, for tests of a search that would otherwise start a hundred processes."""

from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Work
from bisect_vram.runs.executor import LocalExecutor
from bisect_vram.support.sizes import MIB


def pretend(monkeypatch, script):
    """``script`` gets the arguments and the packages. It returns a peak in MiB or a measurement, or it raises."""

    def execute(self, job, folder, progress):
        try:
            outcome = script(job.workload.user_args, job.lock.packages)
        except (AssertionError, ZeroDivisionError) as error:
            return Measurement(status="failed", reason=str(error).partition("\n")[0])
        if isinstance(outcome, Measurement):
            return outcome
        size = int(outcome) * MIB
        status = "ok" if size <= self.device.info.capacity else "oom"
        return Measurement(status=status, metrics={"peak": size, "reserved": size}, used_device=True, work=Work())

    monkeypatch.setattr(LocalExecutor, "execute", execute)
    monkeypatch.setattr(LocalExecutor, "preparations", lambda *_: [])
