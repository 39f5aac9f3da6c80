"""The settings that save memory, and which of them to try for a failure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...results.fit import Effect, Value
from ...results.result import OutOfMemory
from ...runs.whole_run import Split
from ...support.toml import parse_toml

Kind = Literal[
    "pieces", "activations", "evaluation", "decoding", "weights", "frozen weights", "gradients", "optimizer",
    "optimizer's workspace",
]  # fmt: skip
EFFECTS: tuple[Effect, ...] = get_args(Effect)  # the mildest first
VARIABLE, RELEASE = "env.", "release."


class Lever(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """It applies to a run that has all its settings.

    A plain name is an argument of the trainer, or an option of the script. ``model.NAME`` is a keyword of
    ``from_pretrained`` and ``pipeline.NAME`` a call on a diffusers pipeline, and their values are Python code.
    ``env.NAME`` is a variable, and ``release.PACKAGE`` a version.
    """

    name: str = ""
    saves: list[Kind]
    effect: Effect
    costs: str = ""
    set: dict[str, Any] = {}
    divide: str = ""  # by its smallest factor, and again if that is not enough
    multiply: str = ""  # by the same
    only: dict[str, list[Value]] = {}  # the values that settings must have; "" also stands for none
    without: list[str] = []  # settings that the run must not have at all
    needs: list[str] = []  # packages
    imports: list[str] = []  # statements that its code needs

    @property
    def settings(self) -> list[str]:
        return [*self.set, *filter(None, [self.divide, self.multiply])]

    def changes(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """From a run's present ``values``. Empty if it does not apply, or has been used."""
        own = [name for name in (*self.settings, *self.only) if not name.startswith((VARIABLE, RELEASE))]
        if not values.keys() >= set(own) or values.keys() & self.without:
            return {}
        if any(("" if values[name] is None else values[name]) not in allowed for name, allowed in self.only.items()):
            return {}
        if not self.divide:
            return {name: value for name, value in self.set.items() if values.get(name) != value}
        size = values[self.divide]
        if not isinstance(size, int) or size < 2:
            return {}
        factor = next(number for number in range(2, size + 1) if size % number == 0)
        return {self.divide: size // factor} | (
            {self.multiply: values[self.multiply] * factor} if self.multiply else {}
        )


@cache
def shipped() -> tuple[Lever, ...]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return tuple(replace(each, name=name) for name, each in msgspec.convert(parse_toml(text), dict[str, Lever]).items())


def asked_about() -> list[str]:
    """The settings whose values a run must report."""
    names = {name for each in shipped() for name in (*each.settings, *each.only, *each.without)}
    return sorted({*names, "pipeline.denoiser"})


def is_kept(lever: Lever, keep: Collection[str]) -> bool:
    return not {plain(name) for name in keep}.isdisjoint(map(plain, [lever.name, *lever.settings]))


def plain(name: str) -> str:
    """As ``--keep`` takes it: ``--train-batch-size`` and ``training.train_batch_size`` are one setting."""
    return name.lstrip("-").rpartition(".")[2].replace("-", "_").lower()


def choose(levers: Sequence[Lever], failure: OutOfMemory, split: Split, room: int) -> Lever | None:
    """The mildest that can free enough, alone or with others as mild. ``room`` is what the allocator may take."""
    for amounts, shortfall in _shortfalls(failure, split, room):

        def saving(lever: Lever, amounts: dict[Kind, int] = amounts) -> int:
            return sum(amounts.get(kind, 0) for kind in lever.saves)

        for effect in range(len(EFFECTS)):
            mild = [each for each in levers if EFFECTS.index(each.effect) <= effect and saving(each) > shortfall / 20]
            together = sum(amounts.get(kind, 0) for kind in {kind for each in mild for kind in each.saves})
            if mild and together >= shortfall:
                mild.sort(key=lambda each: EFFECTS.index(each.effect))
                return next((each for each in mild if saving(each) >= shortfall), max(mild, key=saving))
    return None


def _shortfalls(failure: OutOfMemory, split: Split, room: int) -> list[tuple[dict[Kind, int], int]]:
    """What each kind takes, and how much must go. No smaller batch helps while the model itself has no room."""
    needed = failure.in_use + failure.asked
    optimizer = max(split.optimizer, split.full_optimizer)
    standing: dict[Kind, int] = {"weights": split.weights, "gradients": split.trained, "optimizer": optimizer}
    excess = sum(standing.values()) - room
    standing["frozen weights"] = split.weights - split.trained
    rest = max(0, needed - split.weights - split.optimizer)
    passing: dict[Kind, int] = {"pieces": failure.in_pieces} if failure.in_pieces > room / 50 else {}
    if split.in_decoder:
        passing["decoding"] = rest
    elif split.in_optimizer:
        passing["optimizer's workspace"] = max(0, rest - split.trained)
    elif failure.phase in ("train", "evaluate"):
        passing["activations" if failure.phase == "train" else "evaluation"] = rest
    elif failure.phase == "load":
        passing["weights"] = passing["frozen weights"] = needed
    return [*[(standing, excess)] * (excess > 0), (standing | passing, max(needed - room, 0))]
