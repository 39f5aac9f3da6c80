import functools
from pathlib import Path

import pytest
from support.values import checks_in, run_checks

pytestmark = pytest.mark.slow

FLASH = Path(__file__).with_name("flash_checks.py")


@functools.cache
def outcomes(environment):
    return run_checks(environment, FLASH, stand_ins=["flash-attn"])


@pytest.mark.parametrize("check", checks_in(FLASH))
def test_flash_attention(hf_env, check):
    failure = outcomes(hf_env)[check]
    assert failure is None, failure
