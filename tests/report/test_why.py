import msgspec

from bisect_vram.report.content import why
from bisect_vram.results.cause import Cause, Holder, Link

MIB = 1 << 20


def test_a_shortened_chain_keeps_the_link_that_names_the_holder():
    holder = Holder(name="f", bytes=1, chain=[Link(name=name) for name in "abcdefghij"], telling=5)
    assert why.short_chain(holder) == "a → b → … → f → g → … → j"


def test_the_split_is_one_line_without_the_empty_parts():
    cause = Cause(summary="", split={"weights": 2 * MIB, "gradients": 0, "activations": MIB})
    assert why.split(cause)[1] == "weights 2.0 MiB and activations 1.0 MiB."


def test_a_cause_of_an_earlier_release_is_shown_and_promises_nothing_of_a_cycle():
    saved = b'{"summary": "s", "holders": [{"name": "the cycle A", "bytes": 9, "cycle": true}]}'
    cause = msgspec.json.decode(saved, type=Cause)
    shown = repr(why.blocks(cause, "a100", None))
    assert "the cycle A" in shown and "gc.collect" not in shown
    assert why.split(cause) == []
