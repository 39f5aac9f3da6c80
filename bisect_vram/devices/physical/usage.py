"""Who is using a card: before a run, and during it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

from ...results.result import Note
from ...support.sizes import GIB, format_size
from . import nvml
from .cards import Card

#: More than a desktop takes. In a container, memory in use may be the only sign of other processes.
_UNEXPLAINED_USE = GIB


def other_users(card: Card) -> str | None:
    """Asked while nothing of ours is on the card. Returns a sentence, or ``None`` for an idle card."""
    count = used = 0
    with suppress(nvml.NoAnswer):
        count = len(nvml.processes(card))
    with suppress(nvml.NoAnswer):
        used = nvml.used_memory(card)
    if not count and used < _UNEXPLAINED_USE:
        return None
    return f"Other processes are using {format_size(used) + ' of ' if used else ''}the {card.name}."


class CardUsage:
    """What NVML shows of one run on its cards."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self.cards = cards
        self.found_busy = next(filter(None, map(other_users, cards)), None)
        self._peaks: dict[int, int | None] = {}
        self._ours: set[int] = set()
        self._failure = ""
        self._most_strangers = self._most_ours = 0  # at one time
        self._earlier = self._listed()

    def poll(self, pids: Collection[int]) -> None:
        self._ours.update(pids)
        self._most_ours = max(self._most_ours, len(pids))
        self._most_strangers = max(self._most_strangers, len(self._listed() - self._ours - self._earlier))

    def _listed(self) -> set[int]:
        """The processes that are on the cards now. What each holds goes into its peak."""
        found: set[int] = set()
        for card in self.cards:
            try:
                listed = nvml.processes(card)
            except nvml.NoAnswer as error:
                self._failure = str(error)
                continue
            found.update(listed)
            for pid, used in listed.items():
                self._peaks[pid] = self._peaks.get(pid) if used is None else max(used, self._peaks.get(pid) or 0)
        return found

    def process_peak(self) -> int | str:
        # In a container, a host's process id may happen to equal one of ours.
        seen = [self._peaks[pid] for pid in self._peaks.keys() & self._ours - self._earlier]
        if any(seen):
            return max(used or 0 for used in seen)
        if None in seen:
            return "NVML gives no figure for a process here, as on WSL"
        if seen:
            return "NVML charged the process 0 bytes, as it does in some containers"
        if self._newcomers():
            return "NVML lists processes under ids from outside this container"
        return self._failure or "NVML never listed the process; it may be in a container, or too brief"

    def was_joined(self) -> bool:
        """Whether another program began to use the cards during the run, which has ended.

        In a container NVML lists our processes under the host's ids, so an unknown id proves nothing. Another program
        shows by outlasting the run, or by making more processes on the card than the run had.
        """
        if self._listed() - self._ours - self._earlier:
            return True
        if self._peaks.keys() & self._ours:
            return bool(self._newcomers())
        return self._most_strangers > max(self._most_ours, len(self.cards))

    def notes(self) -> list[Note]:
        if not (self.found_busy or self.was_joined()):
            return []
        sharing = self.found_busy or "Another process began to use the card during the run."
        return [Note("shared-card", f"{sharing} Allocated bytes are still right, but the run had less room.")]

    def _newcomers(self) -> set[int]:
        return self._peaks.keys() - self._ours - self._earlier
