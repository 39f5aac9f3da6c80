"""However searches are nested, their runs share the machine."""

import threading
from types import SimpleNamespace

import pytest

from bisect_vram.experiment.scheduler import Scheduler
from bisect_vram.runs.executor import Executor
from bisect_vram.support.errors import Unresolvable
from bisect_vram.support.processes import check_cancelled

PATIENCE = 60  # seconds; only a test that is about to fail waits this long


class Machine(Executor):
    """Two cores. It counts the processes that run at once."""

    slots = 2

    def __init__(self):
        self.running, self.most, self.counting = 0, 0, threading.Lock()

    def preparations(self, job, progress):
        return [job.prepare]

    def execute(self, job, folder, progress):
        with self.counting:
            self.running += job.workload.processes
            self.most = max(self.most, self.running)
        try:
            return job.body()
        finally:
            with self.counting:
                self.running -= job.workload.processes


def job(body=int, prepare=int, processes=1):
    return SimpleNamespace(body=body, prepare=prepare, workload=SimpleNamespace(processes=processes))


def run_all(scheduler, machine, jobs):
    return scheduler.each(machine, lambda one: scheduler.run(machine, one, None, None), jobs)


@pytest.mark.parametrize(("jobs", "at_once"), [(None, 2), (3, 3)])
def test_nested_searches_fill_the_machine_and_no_more(jobs, at_once):
    scheduler, machine, together = Scheduler(jobs), Machine(), threading.Barrier(at_once, timeout=PATIENCE)
    searches = [[job(together.wait) for _ in range(at_once)] for _ in range(4)]
    scheduler.each(machine, lambda runs: run_all(scheduler, machine, runs), searches)
    assert machine.most == at_once


def test_environments_are_built_while_others_run():
    built = threading.Event()
    jobs = [job(lambda: built.wait(PATIENCE)), job(lambda: built.wait(PATIENCE)), job(prepare=built.set)]
    assert run_all(Scheduler(None), Machine(), jobs) == [True, True, 0]


def test_a_run_with_more_ranks_than_cores_goes_alone():
    machine = Machine()
    assert run_all(Scheduler(None), machine, [job(lambda: machine.running, processes=4), job(), job()])[0] == 4
    assert machine.most == 4


@pytest.mark.parametrize("wants", ["two cores", "the first's imports"])
def test_a_run_passes_one_that_has_to_wait(wants):
    scheduler, machine = Scheduler(None), Machine()
    machine.would_wait = lambda one: one is second and wants != "two cores"
    first_runs, third_ran = threading.Event(), threading.Event()

    def first():
        first_runs.set()
        return third_ran.wait(PATIENCE)

    def after_the_third():
        return third_ran.is_set()

    def until_the_second_waits():
        with scheduler._changed:
            while not any(each is jobs[1] for each in scheduler._waiting):
                scheduler._changed.wait(0.01)

    second = job(after_the_third, lambda: first_runs.wait(PATIENCE), processes=1 + (wants == "two cores"))
    jobs = [job(first), second, job(third_ran.set, until_the_second_waits)]
    assert run_all(scheduler, machine, jobs) == [True, True, None]
    assert machine.most == 2


def test_a_search_may_ask_for_fewer_parts_at_once():
    scheduler, together = Scheduler(None), threading.Barrier(2, timeout=PATIENCE)

    def part(_):
        together.wait()
        return threading.get_ident()

    assert len(set(scheduler.each(Machine(), part, range(8), most=2))) == 2


def test_an_environment_that_cannot_be_built_takes_no_turn():
    def fail():
        raise Unresolvable("no such wheel")

    machine = Machine()
    [outcome] = run_all(Scheduler(None), machine, [job(prepare=fail)])
    assert (outcome.status, outcome.reason, machine.most) == ("unresolved", "no such wheel", 0)


def test_an_error_ends_the_runs_that_are_going_and_those_that_wait():
    going = threading.Semaphore(0)

    def until_cancelled():
        going.release()
        while not threading.Event().wait(0.01):
            check_cancelled()

    def fail():
        assert going.acquire(timeout=PATIENCE) and going.acquire(timeout=PATIENCE)
        raise ZeroDivisionError

    machine = Machine()
    with pytest.raises(ZeroDivisionError):
        run_all(Scheduler(None), machine, [job(prepare=fail), *(job(until_cancelled) for _ in range(3))])
    assert (machine.running, machine.most) == (0, 2)
