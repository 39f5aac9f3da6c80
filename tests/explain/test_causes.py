"""A cause as a maintainer reads it: like moments, figures that add up, and the least drastic advice first."""

import pytest
from support.explain import MIB, SCRIPTS
from support.report import change, on_screen, point, run
from support.stated import publish
from support.versions import LocalIndex

import bisect_vram
from bisect_vram.explain import defaults
from bisect_vram.explain.record import Record
from bisect_vram.explain.side import Side
from bisect_vram.results.cause import Cause, Hunk

ON_AN_A100 = bisect_vram.Options(device="virtual:a100")


@pytest.fixture(scope="module")
def result():
    code = (SCRIPTS / "moments/library.py").read_text()
    with LocalIndex() as index, pytest.MonkeyPatch.context() as monkeypatch:
        index.use(monkeypatch, extra=True)
        index.add("bvtest-moments", "1.0", {"bvtest_moments.py": code})
        index.add("bvtest-moments", "1.1", {"bvtest_moments.py": code.replace("False", "True")})
        metrics = ["peak", "peak@merged", "peak@prepared", "allocated@prepared"]
        return bisect_vram.run(
            "bvtest-moments", "1.0,1.1", SCRIPTS / "moments/train.py", metrics=metrics, options=ON_AN_A100
        )


def cause_of(result, metric):
    return next(each.cause for each in result.changes if each.metric == metric)


@pytest.mark.slow
def test_peaks_in_different_phases_are_compared_in_the_phase_that_changed(result):
    assert "block" not in [site.function for site in cause_of(result, "peak").sites]  # Both sides stage it.
    said = on_screen(result)
    assert "Cause: In the forward pass of Attention, Attention.forward" in said
    assert "1.1 in the forward pass of Attention (train.py:26), and 1.0 in block (train.py:9)" in said
    assert "where it has 4.1 MiB. Its own peak is 195.9 MiB higher" in said


@pytest.mark.slow
def test_the_math_kernel_is_named_with_torchs_reason(result):
    said = on_screen(result)
    assert "In 1.1, attention (bvtest_moments.py:44) runs on PyTorch's math kernel" in said
    assert "1.0 uses the flash kernel" in said and "to be 4 dimensional" in said


@pytest.mark.slow
def test_weights_kept_beside_their_copy_are_charged_to_the_code_that_copied(result):
    cause = cause_of(result, "peak@merged")
    assert [(site.function, site.after_bytes - site.before_bytes) for site in cause.sites] == [("merge", 32 * MIB)]
    assert not cause.details


@pytest.mark.slow
def test_a_cause_larger_than_its_change_names_what_fell(result):
    assert cause_of(result, "peak@prepared").details[-1] == (
        "In all, 1.1 has 40.0 MiB more: 60.0 MiB more in `index` and 20.0 MiB less in `block`."
    )
    [fell] = cause_of(result, "allocated@prepared").details
    assert "in 1.0, `bvtest_moments.cache`" in fell and "holds 20.0 MiB" in fell


@pytest.mark.slow
def test_the_setting_that_undoes_a_changed_default_is_measured_and_comes_before_the_pin(result):
    setting, pin = cause_of(result, "peak").advice
    assert (setting.text, setting.measured) == ("Pass `flatten=False` to `Attention`.", True)
    assert setting.saved_bytes == pin.saved_bytes and pin.text.startswith("Pin")
    assert not any(each.setting for each in cause_of(result, "peak@merged").advice)  # It does nothing for that one.


@pytest.mark.slow
def test_measure_names_the_math_kernel_too(torch_env, tmp_path):
    (tmp_path / "attend.py").write_text(
        "import torch\nquery = torch.empty(1, 1, 2048, 8, dtype=torch.float64, device='cuda')\n"
        "torch.nn.functional.scaled_dot_product_attention(query, query, query)\n"
    )
    said = on_screen(bisect_vram.measure(tmp_path / "attend.py", env=torch_env, options=ON_AN_A100))
    assert "Attention (attend.py:3) runs on PyTorch's math kernel" in said and "dtype" in said


LIBRARY = """\
class Base:
    cache: bool = field(default={0})
class Config(Base):
    limit: int = {1}
def load(path, **kwargs):
    dtype = kwargs.pop("dtype", {2})
def wrap(model{3}):
    cast_up(model, upcast)
def never_called(fast={0}):
    pass
"""


def test_defaults_are_found_wherever_the_script_could_set_them(tmp_path):
    sides = []
    for label, values in (
        ("old", ("False", "-1", "torch.half", "")),
        ("new", ("True", "8", "None", ", upcast=True, new=True")),
    ):
        packages = tmp_path / label / "site-packages"
        packages.mkdir(parents=True)
        (packages / "lib.py").write_text(LIBRARY.format(*values))
        (tmp_path / label / "train.py").write_text("wrap(load('é'), Config())")
        record = Record({}, [], [], imported=[str(packages / "lib.py"), str(tmp_path / label / "train.py")])
        sides.append(Side(label, record, [packages], [tmp_path / label]))
    found = defaults.changed(*sides, ["lib.py"], Cause(summary="", hunks=[Hunk(file="lib.py", function="wrap")]))
    assert {each.advice for each in found} == {
        "Pass `upcast=False` to `wrap`",
        "Pass `new=False` to `wrap`",
        "Pass `cache=False` to `Config`",
        "Pass `limit=-1` to `Config`",
        "Pass `dtype=torch.half` to `load`",
    }
    assert {each.setting for each in defaults.changed(*sides, ["lib.py"], Cause(summary=""))} >= {"upcast=False"}
    expected = LIBRARY.format("False", "-1", "torch.half", ", upcast=False, new=False").replace(
        "fast=False", "fast=True"
    )
    assert defaults.undone(sides[1], found) == {"lib.py": expected.encode()}


@pytest.mark.parametrize(("last", "first_advice"), [(100, "Upgrade to `core==1.2`."), (250, "Pin `core==1.0`.")])
def test_upgrading_comes_before_going_back_if_a_later_release_undoes_the_rise(stated, last, first_advice):
    publish(stated, [100, 400, last])
    options = bisect_vram.Options(device="virtual")
    rise = bisect_vram.run("core", "1.0..1.2", "repro/", exhaustive=True, options=options).changes[0]
    assert (rise.cause.advice[0].text, rise.cause.advice[0].saved_bytes) == (first_advice, 300 * MIB)


def test_the_terminals_cause_is_that_of_the_headlines_metric():
    changes = [
        change(before, after, 0, size * MIB, metric=metric, cause=Cause(summary=f"About {metric} in {after}."))
        for before, after, sizes in (("1.0", "1.1", (166, 171)), ("1.1", "1.2", (20, 60)))
        for metric, size in zip(("peak", "residual"), sizes, strict=True)
    ]
    said = on_screen(run([point("1.0"), point("1.1"), point("1.2")], changes))
    assert "171.0 MiB stays in VRAM" in said and "About peak" not in said
    assert "About residual in 1.1" in said and "About residual in 1.2" in said
