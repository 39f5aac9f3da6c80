import functools
import json
from pathlib import Path

import pytest
from support.values import checks_in, driver, run_checks

pytestmark = pytest.mark.slow

FLASH = Path(__file__).with_name("flash_checks.py")


@functools.cache
def outcomes(environment):
    return run_checks(environment, FLASH, stand_ins=["flash-attn"])


@pytest.mark.parametrize("check", checks_in(FLASH))
def test_flash_attention(hf_env, check):
    failure = outcomes(hf_env)[check]
    assert failure is None, failure


def test_deepspeed_trains_without_a_compiler_or_a_launcher(deepspeed_env):
    process, notes = driver.run_python(deepspeed_env, [str(FLASH.with_name("zero.py"))])
    assert process.returncode == 0, process.stderr
    # Beside 64 MiB of weights: a buffer for the gradient on its way to the host, or an fp32 copy and two moments.
    assert json.loads(process.stdout.splitlines()[-1]) == {"cpu": 64 + 64, "none": 64 + 3 * 128}
    told = " ".join(note for note in notes if note.startswith("stand-in"))
    assert "fused Adam" in told and "CPU Adam" in told and "the only rank" in told
