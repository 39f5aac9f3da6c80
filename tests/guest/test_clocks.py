"""Which readings of the clock may decide something."""

import ast

import pytest

from bisect_vram.guest import clocks


@pytest.mark.parametrize(
    ("code", "decides"),
    [
        ("t = time.time(); log.info('%.1f s', round(time.time() - t))", False),
        ("t = time.time(); times.append(time.time() - t); print(sum(times) / len(steps))", False),
        ("meta = {'began': time.time()}; meta['ended'] = str(time.time()); save(meta)", False),
        ("out = 'logs/' + time.strftime('%H', time.localtime())\nif out is not None: makedirs(out)", False),
        ("t = time.time()\nwhile time.time() - t < 5: step()", True),
        ("stamp = time.strftime('%S'); empty(int(stamp))", True),
        ("state = {'t': time.time_ns()}; empty(state['t'])", True),
        ("self.size = time.time_ns() % 2; print(self.size)", True),
        ("BEGAN = time.time()", True),
        ("Budget(clock=time.monotonic)", True),
    ],
)
def test_a_time_that_only_reaches_a_log_or_a_name_is_not_watched(code, decides):
    assert (clocks.NAME in ast.dump(clocks.rewrite(ast.parse(f"import time\n{code}")))) == decides
