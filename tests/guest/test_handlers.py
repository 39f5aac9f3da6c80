"""Which ``except`` blocks are watched."""

import ast

import pytest

from bisect_vram.guest import handlers


@pytest.mark.parametrize(
    ("tried", "block", "watched"),
    [
        ("fast = has_avx()", "fast = False", False),
        ("return has_avx()", "return False", False),
        ("loss = step()", "worked = False", True),
        ("step(); return True", "return False", True),
        ("loss = step()", "loss = 0", True),
    ],
)
def test_a_question_that_is_answered_with_no_loses_no_work(tried, block, watched):
    tree = handlers.rewrite(ast.parse(f"try: {tried}\nexcept Exception: {block}"))
    assert (handlers.NAME in ast.dump(tree)) == watched
