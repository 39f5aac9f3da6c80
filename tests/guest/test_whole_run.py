"""What is predicted of a step that is left out, and which code is trusted to repeat itself."""

import runpy

import numpy
import pytest

from bisect_vram.guest.whole_run.own_code import Functions
from bisect_vram.guest.whole_run.shapes import Shape
from bisect_vram.guest.whole_run.sizes import Samples
from bisect_vram.guest.whole_run.tape import Stretch


def predicted(sizes_of, lengths, length, path_of=lambda length: b""):
    samples = Samples()
    for each in lengths:
        samples.add(Shape((), (each,), (each * 7 % 50,)), Stretch(0, path_of(each), (), numpy.array(sizes_of(each))))
    found = samples.predict(Shape((), (length,), (length * 7 % 50,)), negligible=100)
    return found and found.sizes.tolist()


def test_sizes_follow_the_length_its_square_its_padding_and_the_labels():
    def sizes(n):
        return [4096, 512 * (n - 1), 32 * n * n, 16 * n * (-(-n // 8) * 8), 1000 * (n * 7 % 50) + 200]

    assert predicted(sizes, [33, 70, 101, 150, 211], 123) == sizes(123)


def test_a_size_that_is_rounded_in_its_own_way_is_followed_closely_once_there_are_enough_samples():
    def sizes(n):
        return [1000 * n + 10 * (n // 7)]

    lengths = [33, 70, 101, 150, 211, 48, 95, 180]
    assert predicted(sizes, lengths, 123) == pytest.approx(sizes(123), abs=20)
    assert predicted(sizes, lengths[:6], 123) is None


def test_a_size_that_rises_in_stairs_is_known_within_a_stair():
    lengths = [33, 70, 101, 150, 211, 48, 95, 180]
    assert predicted(lambda n: [4096 << (n > 120)], lengths, 160) == [8192]
    assert predicted(lambda n: [4096 << (n > 120)], lengths, 123) is None


def test_nothing_is_predicted_beyond_what_was_seen_across_a_change_of_path_or_without_a_rule():
    lengths = [33, 70, 101, 150, 211]
    assert predicted(lambda n: [512 * n], lengths, 212) is None
    assert predicted(lambda n: [512 * n], lengths[:3], 50) is None
    assert predicted(lambda n: [512 * n], [20, *lengths], 160, lambda n: b"tiled" * (n > 200)) is None
    assert predicted(lambda n: [512 * n, n**3], lengths, 123) is None
    assert predicted(lambda n: [512 * n, 1 + n**3 % 97], lengths, 123) == [512 * 123, 1 + 150**3 % 97]


@pytest.mark.parametrize(
    ("body", "doubt"),
    [
        ("inputs['a'] = kept.append(inputs.get('b'))", None),
        ("self.calls += 1", "keeps state"),
        ("global x; x = 1", "keeps state"),
        ("kept.append(1) if len(kept) < 100 else None", "keeps state"),
        ("kept.append(1); kept.pop()", "uses pop"),
        ("import random; random.random()", "uses random"),
    ],
)
def test_code_that_may_count_its_calls_is_doubted(tmp_path, body, doubt):
    (tmp_path / "own.py").write_text(
        f"kept = []\nclass T:\n    calls = 0\n    def loss(self, inputs):\n        {body}\n"
    )
    trainer, functions = runpy.run_path(str(tmp_path / "own.py"), run_name="own")["T"](), Functions()
    functions.start()
    trainer.loss({})
    functions.stop()
    assert functions.doubt() == (doubt and f"loss in own {doubt}")
