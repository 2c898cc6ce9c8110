"""Who waits and who holds which slot. No tensors and no threads."""

import heapq
from collections import deque
from typing import Generic

from speechmill_models.engine.request import SequenceT


class Scheduler(Generic[SequenceT]):
    def __init__(self, num_slots: int, prefill_size: int) -> None:
        self.waiting: deque[SequenceT] = deque()
        self.running: dict[int, SequenceT] = {}
        self._prefill_size = min(prefill_size, num_slots)
        # Lowest slot first: a fixed-shape step covers every slot up to the highest in use.
        self._free = list(range(num_slots))

    def admit(self) -> list[SequenceT]:
        """Give slots to the next prefill's sequences, or to none if there is no room for all."""
        count = min(len(self.waiting), self._prefill_size)
        if count > len(self._free):
            return []
        admitted = [self.waiting.popleft() for _ in range(count)]
        for sequence in admitted:
            sequence.slot = heapq.heappop(self._free)
            self.running[sequence.slot] = sequence
        return admitted

    def remove(self, sequence: SequenceT) -> None:
        if sequence.slot < 0:
            self.waiting.remove(sequence)
        else:
            del self.running[sequence.slot]
            heapq.heappush(self._free, sequence.slot)
