"""How two lists of arguments are told apart and mixed."""

import itertools
import random
import shlex

import pytest

from bisect_vram.workloads.arguments import ORDER, Arguments, split


def between(good, bad):
    return Arguments(shlex.split(good), shlex.split(bad))


@pytest.mark.parametrize(
    ("good", "bad", "mixtures"),
    [
        ("--lr 1 --batch_size=4 -b4", "--lr=1 --batch-size 4 -b 4", {}),
        ("--lr 1 --n=4", "--lr=2 --n 8", {"--lr": "--lr=2 --n=4", "--n": "--lr 1 --n 8"}),
        ("--amp --n 4", "--n 4 --ema", {"--ema": "--amp --n 4 --ema", "--amp": "--n 4"}),
        ("--size 1 2 --x -1", "--size 1 3 --x -.5e-3", {"--size": "--size 1 3 --x -1", "--x": "--size 1 2 --x -.5e-3"}),
        ("-b4 -v", "-b8", {"-b": "-b8 -v", "-v": "-b4"}),
        ("-t a -n 1 -t b", "-t a -n 2 -t c -t d", {"-t": "-t a -n 1 -t c -t d", "-n": "-t a -n 2 -t b"}),
        ("-t a -t b -n 1", "-t b -n 2", {"-t": "-t b -n 1", "-n": "-t a -t b -n 2"}),
        ("--n 4 small.txt", "--n 8 large.txt", {"--n": "--n 8 small.txt", "argument 1": "--n 4 large.txt"}),
        ("data.txt", "--amp data.txt", {"--amp": "--amp data.txt"}),
        ("-c x a.b=1 n=2", "-c x +a.b=3", {"a.b": "-c x +a.b=3 n=2", "n": "-c x a.b=1"}),
        ("n=2", "--amp n=4", {"--amp": "--amp n=2", "n": "n=4"}),
        ("--opt a=1 b=2", "--opt a=1 b=3", {"--opt": "--opt a=1 b=3"}),
        ("--p '-a b' --q=", "--p '-a c' --q=1", {"--p": "--p '-a c' --q=", "--q": "--p '-a b' --q=1"}),
        ("train --n 1", "--d=0 train --n 2", {"--d": "--d=0 train --n 1", "--n": "train --n 2"}),
        ("--amp --no-amp", "--no-amp --amp", {ORDER: "--no-amp --amp"}),
    ],
)
def test_each_difference_alone(good, bad, mixtures):
    arguments = between(good, bad)
    assert {name: shlex.join(arguments.mixture([name])) for name in arguments.differences} == mixtures


def test_the_ends_run_as_written_and_a_mixture_differs_from_good_in_what_was_chosen():
    chance = random.Random(0)
    settings = ["--a 1", "--a=2", "--b", "--c x y", "--c x", "-d -1", "--e=5", "--e 5"]
    for _ in range(300):
        good, bad = (shlex.split(" ".join(chance.choices(settings, k=chance.randrange(5)))) for _ in range(2))
        arguments = Arguments(good, bad)
        if arguments.differences:
            assert (arguments.mixture([]), arguments.mixture(arguments.differences)) == (good, bad)
        for chosen in itertools.combinations(arguments.differences, 2):
            assert Arguments(good, arguments.mixture(chosen)).differences.keys() - {ORDER} == set(chosen) - {ORDER}


def test_a_pasted_list_may_have_line_continuations_and_a_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/people/me")
    assert split("--data ~/set ~key", "--bad-args") == ["--data", "/people/me/set", "~key"]
    assert split("--a 1 \\\r\n  --b 'x y' \\\n --c", "--bad-args") == ["--a", "1", "--b", "x y", "--c"]
