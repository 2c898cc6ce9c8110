"""Who waits and who holds which slot. No tensors and no threads."""

import heapq
from bisect import insort
from typing import Generic

from speechmill_models.engine.request import SequenceT

_RECOVERY_STEPS = 5000  # without running out of memory, before a larger batch is tried again


class Scheduler(Generic[SequenceT]):
    def __init__(self, num_slots: int, prefill_size: int) -> None:
        self.waiting: list[SequenceT] = []
        self.running: dict[int, SequenceT] = {}
        self._limits = num_slots, min(prefill_size, num_slots)
        self.max_running, self.prefill_size = self._limits
        self._num_steps = 0
        # Lowest slot first: a fixed-shape step covers every slot up to the highest in use.
        self._free = list(range(num_slots))

    def add(self, sequence: SequenceT) -> None:
        insort(self.waiting, sequence, key=lambda waiting: -waiting.priority)

    def admit(self) -> list[SequenceT]:
        """Give slots to the next prefill's sequences, or to none if there is no room for all."""
        self._num_steps += 1
        if self._num_steps % _RECOVERY_STEPS == 0:
            self.max_running = min(2 * self.max_running, self._limits[0])
            self.prefill_size = min(2 * self.prefill_size, self._limits[1])
        count = min(len(self.waiting), self.prefill_size, self.max_running)
        if count > self.max_running - len(self.running):
            return []
        admitted, self.waiting = self.waiting[:count], self.waiting[count:]
        for sequence in admitted:
            sequence.slot = heapq.heappop(self._free)
            self.running[sequence.slot] = sequence
        return admitted

    def shrink(self, num_admitted: int) -> bool:
        """Halve what ran out of memory. False if it was one sequence with nothing beside it."""
        self._num_steps = 0
        if num_admitted > 1:
            self.prefill_size = num_admitted // 2
        elif len(self.running) > 1:
            self.max_running = len(self.running) // 2
        return len(self.running) > 1

    def remove(self, sequence: SequenceT) -> None:
        if sequence.slot < 0:
            self.waiting.remove(sequence)
        else:
            del self.running[sequence.slot]
            heapq.heappush(self._free, sequence.slot)
