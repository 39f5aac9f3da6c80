"""A pytest suite with a shared fixture, a leak, and each way in which a test can end."""

import pytest
import torch

KEPT = []


def block(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")


@pytest.fixture(scope="module")
def model():
    block(500)
    return block(100)


def test_large():
    block(1024)


@pytest.mark.vram_limit("16MiB")
def test_over_its_limit(model):
    cycle = [block(20)]
    cycle.append(cycle)


def test_multiplies():
    torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")


def test_made_up():
    weights = torch.randn(4096, 4096, device="cuda")
    assert (weights @ weights).sum().item() == 7


def test_broken():
    held = block(30)
    assert held is None


def test_too_large():
    block(1 << 20)


def test_skipped():
    pytest.skip("not today")


def test_leaks(model):
    KEPT.append(block(6))
