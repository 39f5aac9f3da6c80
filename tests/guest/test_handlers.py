"""Which ``except`` blocks are watched."""

import ast

import pytest

from bisect_vram.guest import handlers


@pytest.mark.parametrize(
    ("tried", "block", "watched"),
    [
        ("fast = has_avx()", "fast = False", False),
        ("return has_avx()", "return False", False),
        ("import torch; return torch.xpu.is_capturing()", "return False", False),
        ("loss = step()", "worked = False", True),
        ("step(); return True", "return False", True),
        ("loss = step()", "loss = 0", True),
    ],
)
def test_a_question_that_is_answered_with_no_loses_no_work(tried, block, watched):
    tree = handlers.rewrite(ast.parse(f"try: {tried}\nexcept Exception: {block}"))
    assert (handlers.NAME in ast.dump(tree)) == watched


@pytest.mark.parametrize(
    ("before", "after", "watched"),
    [("", "", True), ("@torch.no_grad()", "", True), ("@fast", "", False), ("", "quick = numba.njit(step)", False)],
)
def test_beside_numba_only_what_it_may_compile_is_left_alone(before, after, watched):
    source = f"import numba\n{before}\ndef step():\n  try: work()\n  except Exception: pass\n{after}"
    constants = handlers.compile_watched(source.encode(), "train.py").co_consts
    [step] = [code for code in constants if hasattr(code, "co_names")]
    assert (handlers.NAME in step.co_names) == watched
