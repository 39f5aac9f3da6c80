import pytest
import torch
from model import Model


@pytest.fixture(scope="module")
def model():
    return Model().to("cuda", torch.bfloat16)


@pytest.mark.parametrize("length", [128, 1024])
def test_forward(model, length):
    hidden = torch.randn(length, 1024, device="cuda", dtype=torch.bfloat16)
    model(hidden, torch.zeros(length, dtype=torch.long, device="cuda"))


def test_a_large_buffer():
    torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
