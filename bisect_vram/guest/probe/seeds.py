"""Seeds every generator before the script starts, and notes the randomness that no seed of ours fixes."""

from __future__ import annotations

import itertools
import numbers
import os
import sys
import zlib
from collections import Counter
from types import FrameType
from typing import Any

from .. import output
from ..imports import after_import
from . import places
from .patching import caller, replace

_MOST_SEEDS, _MOST_PLACES = 1000, 5
_PASSING_ON = ("random", "secrets")  # They draw on behalf of their caller.
#: Copies of ``multiprocessing``, and experiment trackers.
_DRAW_ONLY_KEYS = ("multiprocess", "billiard", "wandb", "mlflow", "comet_ml", "clearml", "swanlab", "opentelemetry")

unseeded: set[str] = set()
given: set[int] = set()  # a checksum of each seed that was set
_identity = ""  # tells this process from the others of its run, and is the same in every run
_draws: Counter[str] = Counter()
_seeders: dict[str, Any] = {}  # for each global generator that still has our seed
_all_seeders: dict[str, Any] = {}  # those too that the script has seeded since
_forks = 0
_spawned = "--multiprocessing-fork" in sys.argv  # ``multiprocessing`` replaces the arguments later


def _seed_for(purpose: str) -> int:
    return zlib.crc32(f"{_identity} {purpose}".encode())


def start() -> None:
    global _identity
    _identity = os.environ.get("RANK") or _ordinal()
    replace(os, "urandom", _entropy)
    after_import("random", _seed_random)
    after_import("numpy.random", _seed_numpy)
    after_import("torch", _seed_torch)


def _ordinal() -> str:
    """A run's processes are numbered as they start. Those of ``multiprocessing`` have numbers of their own."""
    if _spawned:
        return "spawned"
    kind = "command" if sys.argv[:1] == ["-c"] else "script"  # Helpers start with ``-c``, at moments that vary.
    for number in itertools.count():
        try:
            os.mkdir(os.path.join(output.folder, f"{kind}-{number}"))
        except FileExistsError:
            continue
        except OSError:
            pass
        break
    return f"{kind} {number}"


def become(name: str) -> None:
    """A forked process goes on with its parent's generators, as it would; a spawned one gets its own."""
    global _identity
    if _spawned and " fork " not in _identity:
        _identity += f" {name}"
        for generator, seed in _seeders.items():
            seed(_seed_for(generator))


def begin_afresh(name: str) -> None:
    """For a test, whose numbers must not depend on which tests drew before it, or in which process."""
    _draws.clear()
    for generator, seed in {**_all_seeders, **_seeders}.items():
        seed(zlib.crc32(f"{name} {generator}".encode(errors="replace")))


def _asker() -> FrameType:
    frame = caller()
    while frame.f_back and (frame.f_globals.get("__name__") in _PASSING_ON or places.is_ours(frame.f_code.co_filename)):
        frame = frame.f_back
    return frame


def _counts(asker: FrameType) -> bool:
    """The standard library's names and keys, and what libraries draw as they are imported, decide no memory."""
    path = asker.f_code.co_filename
    if places.own_name(path):
        return True
    if str(asker.f_globals.get("__name__")).partition(".")[0] in _DRAW_ONLY_KEYS:
        return False
    frame: FrameType | None = asker
    while frame and frame.f_code.co_name != "_call_with_frames_removed":
        frame = frame.f_back
    return frame is None and not places.in_standard_library(path)


def _drew_unseeded(asker: FrameType) -> None:
    if len(unseeded) < _MOST_PLACES and _counts(asker):
        path = asker.f_code.co_filename
        name = places.own_name(path) or asker.f_globals.get("__name__")
        unseeded.add(f"{name}:{asker.f_lineno}")


def _was_set(seed: Any, generator: str = "") -> None:
    _all_seeders.update(_seeders)
    _seeders.pop(generator, None)
    if seed is None:
        _drew_unseeded(_asker())
    elif isinstance(seed, (numbers.Real, str, bytes)) and len(given) < _MOST_SEEDS and _counts(_asker()):
        given.add(zlib.crc32(ascii(seed).encode()))


def _next_seed() -> int:
    """Counted for each module, so that what is imported, and when, changes no other module's seeds."""
    module = str(_asker().f_globals.get("__name__"))
    _draws[module] += 1
    return _seed_for(f"{module} {_draws[module]}")


def _entropy(original: Any, *args: Any) -> Any:
    _drew_unseeded(_asker())
    return original(*args)


def _seed_random(random: Any) -> None:
    plain_seed = _seeders["random"] = random.seed
    plain_seed(_seed_for("random"))

    def seed(original: Any, self: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
        if a is None and caller().f_code.co_name == "__init__":
            # The names of temporary files must go on differing between runs that share a folder.
            a = None if places.in_standard_library(_asker().f_code.co_filename) else _next_seed()
        else:
            _was_set(a, "random" if self is random._inst else "")
        original(self, a, *args, **kwargs)

    def count_fork() -> None:
        global _forks
        _forks += 1

    def reseed_fork() -> None:
        global _identity
        _identity += f" fork {_forks}"
        plain_seed(_seed_for("random"))  # Python has just given it a seed from the system.

    replace(random.Random, "seed", seed)
    random.seed = random._inst.seed
    random._urandom = os.urandom
    os.register_at_fork(before=count_fork, after_in_child=reseed_fork)


def _seed_numpy(random: Any) -> None:
    _seeders["numpy"] = random.seed
    random.seed(_seed_for("numpy"))

    def seed(original: Any, seed: Any = None) -> None:
        _was_set(seed, "numpy")
        original(int.from_bytes(os.urandom(4), "little") if seed is None else seed)

    def default_rng(original: Any, seed: Any = None) -> Any:
        if seed is not None:
            _was_set(seed)
        return original(seed)

    replace(random, "seed", seed)
    if hasattr(random, "default_rng"):
        replace(random, "default_rng", default_rng)
        random.bit_generator.randbits = lambda bits: _next_seed()  # Every unseeded generator of numpy's asks this.


def _seed_torch(torch: Any) -> None:
    def seed_cards(seed: int) -> None:
        for card, generator in enumerate(torch.cuda.default_generators):
            generator.manual_seed(seed + card)

    def manual_seed(original: Any, seed: Any) -> None:
        """``torch.manual_seed`` and ``torch.seed`` both end here."""
        frame = caller()
        if frame.f_globals.get("__name__") == "torch.random":
            _all_seeders.update(_seeders)
            _seeders.pop("torch", None)
        if frame.f_code is torch.seed.__code__ and frame.f_back:
            _drew_unseeded(frame.f_back)
        else:
            _was_set(seed, "cuda")
        original(seed)

    def fresh_seed(original: Any) -> None:
        _was_set(None, "cuda")
        original()

    _seeders.update(torch=torch.default_generator.manual_seed, cuda=seed_cards)
    torch.default_generator.manual_seed(_seed_for("torch"))
    torch.cuda._lazy_call(lambda: seed_cards(_seed_for("cuda")))  # It is queued ahead of the script's own seeds.
    for name, stand_in in (("manual_seed", manual_seed), ("seed", fresh_seed)):
        replace(torch.cuda, name, stand_in)
        replace(torch.cuda, f"{name}_all", stand_in)
