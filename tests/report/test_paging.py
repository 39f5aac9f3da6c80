"""A paged optimizer's state is in no metric, so verdicts give it."""

import pytest
from support.pretend import pretend

import bisect_vram
from bisect_vram import Options
from bisect_vram.report.content.verdict import sentence
from bisect_vram.results.result import Measurement
from bisect_vram.results.work import Work
from bisect_vram.support.sizes import GIB, MIB

TRAIN = """
import bitsandbytes, torch
weight = torch.nn.Parameter(torch.empty(64 << 20, device="cuda"))
weight.grad = torch.empty_like(weight)
bitsandbytes.optim.PagedAdamW32bit([weight]).step()
"""


@pytest.mark.slow
def test_a_run_that_fits_and_meets_its_limit_only_by_paging_says_so(tmp_path, hf_env):
    (tmp_path / "train.py").write_text(TRAIN)
    options = Options(device="virtual", capacity=768 * MIB, explain=False)
    result = bisect_vram.measure(tmp_path / "train.py", env=hf_env, limits={"peak": 600 * MIB}, options=options)
    [point] = result.points
    assert point.paged == 512 * MIB and point.metrics["process"] < 600 * MIB, point.log_tail
    said = sentence(result)
    assert "a paged optimizer also holds 512.0 MiB, which no metric counts and which would break a limit" in said
    assert "train.py fits only by paging" in said


@pytest.mark.parametrize(("paged", "by_paging"), [(GIB, True), (MIB, False)])
def test_a_fit_says_whether_it_depends_on_paging(bench, monkeypatch, paged, by_paging):
    def script(args, packages):
        size = int(args[-1]) * GIB
        if size > 4.5 * GIB:
            return 5000
        metrics = {"peak": size, "reserved": size}
        return Measurement(status="ok", metrics=metrics, paged=paged, used_device=True, work=Work())

    pretend(monkeypatch, script)
    options = bench.options(capacity=4608 * MIB, explain=False)
    said = sentence(bisect_vram.fit(bench.script, vary="batch=1..8", args=["--batch", "{batch}"], options=options))
    assert "fits batch 4" in said and "a paged optimizer also holds" in said
    assert ("only by paging, which moves up to 512.0 MiB" in said) is by_paging
