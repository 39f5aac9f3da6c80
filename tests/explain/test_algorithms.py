import random

import pytest

from bisect_vram.explain import advice
from bisect_vram.guest.recorder import roots
from bisect_vram.guest.recorder.census import due
from bisect_vram.guest.recorder.replay import Replay
from bisect_vram.results.result import Change


@pytest.mark.parametrize("seed", range(40))
def test_replay_finds_the_peak_in_any_tail_of_a_history(seed):
    rng, live, trace, states = random.Random(seed), {}, [], [{}]
    for _ in range(200):
        address = rng.randrange(12) << 20  # Few, so that they are reused.
        if address in live:
            trace.append({"action": "free_requested", "addr": address, "size": live.pop(address), "frames": 0})
        else:
            live[address] = rng.randrange(1, 2000) * 512
            trace.append({"action": "alloc", "addr": address, "size": live[address], "frames": 1})
        states.append(dict(live))
    lost = rng.randrange(190)
    listed = states[-1 - seed % 5]  # Another thread may go on after the blocks are listed.
    blocks = [
        {"address": address, "size": size, "requested_size": size, "state": "active_allocated", "frames": 1}
        for address, size in listed.items()
    ]
    segment = {"device": 0, "address": 0, "total_size": 12 << 20, "frames": 0, "blocks": blocks}
    replay = Replay({"segments": [segment], "device_traces": [trace[lost:]]}, 0)
    peak = replay.peak()
    assert {block.address: block.size for block in peak.blocks} == max(states[lost:], key=lambda s: sum(s.values()))
    # The peak since a mark counts allocations back from the end.
    mark = rng.randrange(lost, 200)
    since = replay.peak(sum(event["action"] == "alloc" for event in trace[mark:]))
    first = next((place for place in range(mark, 200) if trace[place]["action"] == "alloc"), 200)
    assert since.allocated == max(sum(state.values()) for state in states[first:])


@pytest.mark.parametrize("seed", range(40))
def test_sources_are_the_groups_that_nothing_else_reaches(seed):
    rng = random.Random(seed)
    graph = {key: rng.sample(range(14), rng.randrange(3)) for key in range(14)}
    reach = {key: {key} for key in graph}
    for _ in graph:
        for key, children in graph.items():
            reach[key] = reach[key].union(*(reach[child] for child in children))
    above = {key: frozenset(other for other in graph if key in reach[other]) for key in graph}
    assert sorted(map(sorted, roots.sources(graph))) == sorted(
        map(sorted, {above[k] for k in graph if above[k] <= reach[k]})
    )


def test_a_million_steps_get_few_looks_and_no_long_gap():
    looks = [count for count in range(1, 1_000_000) if due(count)]
    assert looks[:16] == list(range(1, 17)) and len(looks) < 150
    assert all(later <= earlier * 1.125 for earlier, later in zip(looks[16:], looks[17:], strict=False))


@pytest.mark.parametrize(
    ("fields", "text", "saved"),
    [
        ({"attribution": "package"}, "Pin `a==1`.", 5),
        ({"attribution": "others"}, "Pin `b==3`.", 5),
        ({"attribution": "together"}, "Pin `a==1` with `b==3`.", 5),
        ({"before": "c" * 40}, "Pin a at commit `cccccccccc`.", 5),
        ({"lower_bound": "after"}, "Pin `a==1`, which does not run out of memory.", 0),
    ],
)
def test_the_pin_is_of_what_was_shown_to_matter(fields, text, saved):
    base = {"before": "1", "after": "2", "before_bytes": 5, "after_bytes": 10, "also_moved": {"b": ("3", "4")}}
    change = Change(repro="r", package="a", metric="peak", direction="regression", **base | fields)
    found = advice.version(change, None)
    assert (found.text, found.saved_bytes) == (text, saved)
