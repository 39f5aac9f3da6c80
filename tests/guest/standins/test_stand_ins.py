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


def test_before_flash_attention_2_7_unpadding_has_four_results(torch_env):
    code = """
import importlib.metadata, torch
from flash_attn.bert_padding import unpad_input
rows, indices, starts, longest = unpad_input(torch.ones(1, 3, 2).cuda(), torch.tensor([[1, 1, 0]]).cuda())
print(longest, importlib.metadata.version("flash_attn"))
"""
    process, _ = driver.run_python(torch_env, ["-c", code], stand_ins=["flash-attn==2.6.3"])
    assert process.stdout.split() == ["2", "2.6.3"], process.stderr


def test_deepspeed_trains_without_a_compiler_or_a_launcher(deepspeed_env):
    process, notes = driver.run_python(deepspeed_env, [str(FLASH.with_name("zero.py"))])
    assert process.returncode == 0, process.stderr
    # Beside 64 MiB of weights: a buffer for the gradient on its way to the host, or an fp32 copy and two moments.
    assert json.loads(process.stdout.splitlines()[-1]) == {"cpu": 64 + 64, "none": 64 + 3 * 128}
    told = " ".join(note for note in notes if note.startswith("stand-in"))
    assert "fused Adam" in told and "CPU Adam" in told and "the only rank" in told
