"""The README's bug, at a small size, from the real releases to its cause."""

import pytest

import bisect_vram


@pytest.mark.slow
def test_the_leak_of_transformers_4_46_1_is_found_and_explained():
    options = bisect_vram.Options(device="virtual", with_=["torch==2.4.0"], fresh=True)
    result = bisect_vram.run("transformers", "4.46.1..4.46.2", "kbit-lora:small", options=options)
    [change] = result.changes
    assert (change.metric, change.direction, change.after_bytes, change.confirmed) == ("residual", "fix", 0, True)
    assert change.before_bytes > 32000 * 512 * 4  # The embedding alone, in float32.
    assert "loss_function" in change.cause.holders[0].name
    assert any(line.startswith("-") and "lru_cache" in line for line in change.cause.hunks[0].lines)
    assert result.counts.recordings == 2  # The recordings leave no doubt, so neither side is traced.
