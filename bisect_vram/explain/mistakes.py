"""The mistakes that keep memory in use, found in the recording of one run, each with what to change.

A rule looks at who holds the memory at the moments that were recorded, and yields what it finds. No run has tried
its advice.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..results.cause import Advice, Holder
from ..support.sizes import format_size
from . import growth, held, holders, sites, usage
from .held import place, series
from .record import BlockGroup, Chain, Frame, Look, RecordedLink
from .side import Side, top_level

#: Of what is allocated at that moment, a holder must have this much to be worth changing the script for.
_WORTH = 0.05
_LOADERS = ("torch/serialization.py", "safetensors/torch.py")
_TO_THE_CARD = re.compile(r"\.cuda\(|\.to\(|device\s*=")
_SUBSCRIPTS = re.compile(r"\[\S*")  # taken from the first link of a chain, it leaves the variable
_JOINS = re.compile(r"cat(enate)?\b|stack\(")


class Mistake(NamedTuple):
    holder: Holder
    summary: str
    advice: Advice | None


class _Run(NamedTuple):
    side: Side
    looks: list[Look]
    least: int

    def matters(self, size: int, look: Look) -> bool:
        return size >= max(self.least, _WORTH * look.moment.allocated)


def find(side: Side, least: int) -> list[Mistake]:
    """The most telling first. A holder is named once, by the first rule that finds it."""
    run = _Run(side, held.looks(side), least)
    found: dict[str, Mistake] = {}
    rules = (_handled_exception, _cycle, _unused_graph, _loaded_weights, _outlived, _gathered, _still_named)
    for rule in rules:
        # A variable tells more than "the result of line 5", which it is about to be given.
        for mistake in sorted(rule(run), key=lambda mistake: (mistake.holder.in_words, -mistake.holder.bytes)):
            if mistake.advice is None or mistake.advice not in [other.advice for other in found.values()]:
                found.setdefault(_SUBSCRIPTS.sub("", mistake.holder.chain[0].name), mistake)
    largest = max((mistake.holder.bytes for mistake in found.values()), default=0)
    return sorted(found.values(), key=lambda mistake: (not mistake.advice, mistake.holder.bytes < largest / 2))


def _mistake(holder: Holder, summary: str, advice: str = "") -> Mistake:
    untried = Advice(text=advice, saved_bytes=0, measured=False) if advice else None
    return Mistake(holder, summary[0].upper() + summary[1:], untried)


def _held(run: _Run, wanted: Callable[[Chain], object]) -> Iterator[tuple[Look, list[Chain], Holder]]:
    """Each root that has enough memory in chains of some sort, at each moment."""
    for look in run.looks:
        for chains in holders.by_root(look.moment).values():
            chosen = list(filter(wanted, chains))
            if run.matters(sum(chain.bytes for chain in chosen), look):
                yield look, chosen, holders.of_chains(run.side, chosen)


def _holds(holder: Holder, still: str = "") -> str:
    return f"{held.name(holder)} {still}holds {format_size(holder.bytes)}"


def _handled_exception(run: _Run) -> Iterator[Mistake]:
    for _, _, holder in _held(run, lambda chain: chain.root.form == "exception"):
        yield _mistake(
            holder,
            f"{_holds(holder)}: its traceback keeps the failed call's tensors until the `except` block ends.",
            "Clean up and retry outside the `except` block: set a flag inside it, and act on the flag after it.",
        )


def _cycle(run: _Run) -> Iterator[Mistake]:
    for look, chains, holder in _held(run, lambda chain: chain.loop):
        summary = f"{_holds(holder)} {held.when(run.side, look)}. No variable leads to it"
        if ctx := next((link for link in chains[0].loop if link.ctx), None):
            yield _mistake(
                holder,
                f"{summary}: the output keeps its `ctx` through `grad_fn`, and the `ctx` keeps the output.",
                f"Keep the tensor with `ctx.save_for_backward(...)`, and not as `ctx.{ctx.attribute}`"
                f"{place(run.side.locate(ctx))}.",
            )
        elif holder.cycle and look.why == "freeing":
            yield _mistake(holder, f"{summary}.", f"Call `gc.collect()` before `{look.call}`.")
        elif holder.cycle and look.why in ("fullest", "round", "oom"):
            yield _mistake(
                holder,
                f"{summary}, so it stays until Python happens to collect garbage.",
                "Break the cycle, with a `weakref` or by clearing one of its links, or call `gc.collect()` once "
                "its objects are done with.",
            )


def script_path(side: Side, stack: int) -> tuple[Frame, ...]:
    """The script's own lines that led to an allocation, innermost first, leaving out those inside a model."""
    frames = side.record.stack(stack)
    calls = [depth for depth, frame in enumerate(frames) if frame[2] == "_call_impl"]
    return tuple(frame for frame in frames[max(calls, default=0) :] if usage.in_script(side, frame))


def _trained(side: Side) -> set[tuple[Frame, ...]]:
    return {script_path(side, stack) for stack in side.record.trained}


def _unused_graph(run: _Run) -> Iterator[Mistake]:
    side, trained = run.side, _trained(run.side)

    def unused(group: BlockGroup) -> bool:
        path = script_path(side, group.stack)
        if not path or path in trained or group.kind not in ("activations", "KV cache", "other"):
            return False
        return not (side.record.oom and usage.backward_may_follow(side, group.stack))

    for look, chains, _ in _held(run, lambda chain: chain.graph):
        groups = [group for chain in chains for group in chain.groups if unused(group)]
        if not run.matters(sum(group.bytes for group in groups), look):
            continue
        path = script_path(side, max(groups, key=lambda group: (group.kind == "activations", group.bytes)).stack)
        # A helper that training calls too must keep its graph.
        frame = next((frame for frame in path if not any(frame in other for other in trained)), path[0])
        where, root = held.line(side, frame), chains[0].root
        rest = [chain for chain in look.moment.chains if chain.root == root and not chain.graph]
        holder = replace(holders.of_chains(side, chains, rest), other_bytes=0)
        graph = f"the autograd graph that {where} builds"
        if not _is_scripts(side, root):
            summary = f"{graph} holds {format_size(holder.bytes)}, and no backward pass uses it."
        else:
            summary = f"{_holds(holder)} through {graph}, and no backward pass uses it."
        yield _mistake(holder, summary, no_grad(where))


def no_grad(where: str) -> str:
    return f"Run {where} under `with torch.no_grad():`, so that it builds no graph."


def _loaded_weights(run: _Run) -> Iterator[Mistake]:
    side = run.side

    def loaded(group: BlockGroup) -> bool:
        files = [side.relative(frame[0]) for frame in side.record.stack(group.stack)]
        caller = next((file for file in files if top_level(file) not in ("torch", "safetensors", "pickle.py")), "")
        return group.kind != "optimizer state" and caller in side.loose and any(file in _LOADERS for file in files)

    def a_copy(chain: Chain) -> bool:
        return not chain.tensor.startswith("Parameter") and any(map(loaded, chain.groups))

    for look, chains, holder in _held(run, a_copy):
        group = max((each for chain in chains for each in chain.groups if loaded(each)), key=lambda each: each.bytes)
        weights = (each for each in look.moment.groups if each.kind == "parameters" and not loaded(each))
        if group.sizes[0][0] not in {size for each in weights for size, _ in each.sizes}:
            continue  # It is data, and no copy of the model.
        where, root = held.line(side, script_path(side, group.stack)[0]), chains[0].root
        named = _is_scripts(side, root)
        summary = f"the checkpoint that {where} loads onto the card is a second copy of the weights"
        yield _mistake(
            holder,
            f"{_holds(holder)}: {summary}." if named else f"{summary}, of {format_size(holder.bytes)}.",
            f'Give `torch.load` `map_location="cpu"` ({where}): `load_state_dict` copies it to the card from there.',
        )


def _is_scripts(side: Side, root: RecordedLink) -> bool:
    """Whether it is a name in the script's own files."""
    return root.form in ("global", "variable", "class") and side.relative(root.file or "") in side.loose


def _let_go(side: Side, chains: list[Chain]) -> str:
    roots = _all_roots(chains)
    caches = {chain.root.attribute for chain in chains if any(link.cache for link in chain.links[1:2])}
    own = [root.attribute for root in roots if _is_scripts(side, root) and root.form != "class"]
    others = dict.fromkeys(f"`{root.name}`" for root in roots if root.attribute not in (*own, *caches))
    deleted = ", ".join(name for name in dict.fromkeys(own) if name not in caches)
    steps = [f"add `del {deleted}`"] * bool(deleted) + [f"call `{name}.cache_clear()`" for name in sorted(caches)]
    return series(steps + [f"clear {series(list(others))}"] * bool(others))


def _all_roots(chains: list[Chain]) -> list[RecordedLink]:
    return [root for chain in chains for root in (chain.root, *chain.also)]


def _is_needed(side: Side, look: Look, root: RecordedLink, stack: int) -> bool:
    if not _is_scripts(side, root):
        return root.form == "variable"  # That of a library's function that is still running.
    return root.form != "class" and usage.used_later(side, root, stack)


def _outlived(run: _Run) -> Iterator[Mistake]:
    """The script deleted a variable, and what it led to stayed."""
    side = run.side
    for look in (look for look in run.looks if look.why in ("freeing", "last line", "fullest", "oom")):
        for chains in holders.by_root(look.moment).values():
            stayed = [(chain, chain.deleted) for chain in chains if chain.deleted and chain.root.attribute]
            if not run.matters(sum(deleted.bytes for _, deleted in stayed), look):
                continue
            deleted = max((deleted for _, deleted in stayed), key=lambda deleted: deleted.bytes)
            holder, frame = holders.of_chains(side, chains), side.record.stack(deleted.stack)[0]
            statement = f"del {deleted.name}" if "del " in side.text(frame) else f"{deleted.name} = None"
            summary = f"after `{statement}` ({held.line(side, frame)}), {_holds(holder, 'still ')}{held.kinds(chains)}."
            if not any(_is_needed(side, look, root, deleted.stack) for root in _all_roots(chains)):
                advice = f"Memory is freed only when nothing refers to it: {_let_go(side, chains)} as well."
                yield _mistake(holder, summary, advice)
            elif deleted.model and look.why == "freeing":
                yield _mistake(holder, summary)  # The script goes on to use the holder, so it cannot just be deleted.


def _still_named(run: _Run) -> Iterator[Mistake]:
    """The script tried to free memory, and most of it is in variables that it never reads again."""
    side = run.side
    for look in (look for look in run.looks if look.why == "freeing"):
        idle = [
            chains
            for chains in holders.by_root(look.moment).values()
            if _is_scripts(side, chains[0].root)
            and run.matters(sum(chain.bytes for chain in chains), look)
            and not any(_is_needed(side, look, root, look.stack) for root in _all_roots(chains))
        ]
        if 2 * sum(chain.bytes for chains in idle for chain in chains) >= look.moment.allocated:
            idle.sort(key=lambda chains: -sum(chain.bytes for chain in chains))
            holder, let_go = holders.of_chains(side, idle[0]), _let_go(side, [chain for each in idle for chain in each])
            yield _mistake(
                holder,
                f"{_holds(holder, 'still ')}{held.kinds(idle[0])} {held.when(side, look)}, and is not used again.",
                f"`{look.call}` frees nothing that a variable refers to: {let_go} before it.",
            )


def _gathered(run: _Run) -> Iterator[Mistake]:
    """A holder has more with each round of a loop, or with each optimizer step."""
    side, trained = run.side, _trained(run.side)
    for earlier, later in held.rounds(side):
        before, rounds = holders.by_root(earlier.moment), later.round - earlier.round
        for key, chains in holders.by_root(later.moment).items():
            old: Counter[tuple[str, ...]] = Counter()
            for chain in before.get(key, ()):
                old[holders.route_of(chain)] += chain.blocks
            gain = sum(chain.bytes for chain in chains) - sum(chain.bytes for chain in before.get(key, ()))
            grown = [
                chain
                for chain in chains
                if chain.root.attribute
                and not chain.most_items
                and (0 < old[holders.route_of(chain)] < chain.blocks or _is_joined(side, chain))
            ]
            groups = [group for chain in grown for group in chain.groups]
            if later.backwards == earlier.backwards and any(
                chain.graph or any(script_path(side, group.stack) in trained for group in chain.groups)
                for chain in grown
            ):
                continue  # The loop unrolls one graph, for a backward pass that comes after it.
            placed = all(group.kind != "activations" and _TO_THE_CARD.search(_text(side, group)) for group in groups)
            if placed and later.made - earlier.made <= 4 * gain and _is_needed(side, later, chains[0].root, 0):
                continue  # The loop only puts data or layers on the card, as it is meant to.
            if all(group.kind in ("gradients", "optimizer state") for group in groups):
                continue  # They come with the first steps, and then there are no more.
            if gain > 0 and sum(chain.bytes for chain in grown) >= (run.least if later.stack else 1):
                holder = growth.of_rounds(side, grown, before.get(key, []), gain // rounds, later.round - 1)
                if not holder.telling:
                    holder.chain[0] = usage.line_that_fills(side, holder.chain[0], chains[0].root.attribute)
                yield _mistake(holder, _growth(side, holder, later), _keep_less(side, grown, holder))


def _text(side: Side, group: BlockGroup) -> str:
    return "".join(map(side.text, sites.telling_frames(side, group.stack)[:1]))


def _is_joined(side: Side, chain: Chain) -> bool:
    """One tensor that is made again, longer. Inside a model that is a cache of keys and values, and no mistake."""
    frames = sites.telling_frames(side, chain.stack)[:1]
    joins = any(_JOINS.search(f"{frame[2]} {side.text(frame)}") for frame in frames)
    return joins and all(group.kind in ("other", "evaluation outputs") for group in chain.groups)


def _growth(side: Side, holder: Holder, look: Look) -> str:
    if not look.stack:
        return f"memory grows by {format_size(holder.per_step)} each step, held by {held.name(holder)}."
    return (
        f"memory grows by {format_size(holder.per_step)} with each round of the loop at {held.loop(side, look)}, held "
        f"by {held.name(holder)}, which had {format_size(holder.bytes)} after {holder.step:,} rounds."
    )


def _keep_less(side: Side, chains: list[Chain], holder: Holder) -> str:
    root, name = chains[0].root, held.name(holder)
    if root.name.endswith((" in evaluation_loop", " in prediction_loop")) and not _is_scripts(side, root):
        return "Set `eval_accumulation_steps=1`, so that the `Trainer` moves each batch's predictions to the CPU."
    if any(chain.graph for chain in chains):
        return f"Keep `.item()` or `.detach()` of each tensor in {name}: the tensor itself keeps its autograd graph."
    if any(group.kind == "parameters" for chain in chains for group in chain.groups):
        return f"Move each model to the CPU before it goes into {name}, or keep only its results."
    return (
        f"Move each tensor off the card before it goes into {name}, with `.detach().cpu()`, or `.item()` for a number."
    )
