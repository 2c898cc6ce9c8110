"""The two halves of a decode step, the same for every family: get logits, and add a token."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from speechmill_models.engine.biasing import NUM_CANDIDATES, Candidate
from speechmill_models.engine.fixed_step import FixedStep
from speechmill_models.engine.generation import Generation
from speechmill_models.engine.sampling import choose
from speechmill_models.kernels.interface import Kernels
from speechmill_models.kernels.transfer import upload

# slots, tokens [rows, 1], positions [rows, 1], reach -> logits. See SlotCache for slots and reach.
NextLogits = Callable[[Tensor | None, Tensor, Tensor, int | None], Tensor]


class Stepper:
    def __init__(
        self,
        next_logits: NextLogits,
        kernels: Kernels,
        num_slots: int,
        capacity: int,
        *,
        can_capture: bool = True,
    ) -> None:
        self._next_logits = next_logits
        self._device = kernels.device
        self.fixed = None
        if kernels.fixed_steps:
            # The last position is free for idle rows: a token put there is never fed back.
            step = partial(next_logits, None)
            self.fixed = FixedStep(
                step, num_slots, capacity, kernels.device, can_capture=can_capture
            )

    def logits(self, sequences: Sequence[Generation]) -> Tensor:
        """Feed each sequence its last token."""
        slots = [sequence.slot for sequence in sequences]
        tokens = [sequence.last_token for sequence in sequences]
        positions = [sequence.last_position for sequence in sequences]
        if self.fixed:
            return self.fixed(slots, tokens, positions)
        inputs = upload([slots, tokens, positions], self._device)
        return self._next_logits(inputs[0], inputs[1, :, None], inputs[2, :, None], None)


def chosen(logits: Tensor, sequences: Sequence[Generation]) -> list[list[Candidate]]:
    """Each row's token and then, if its sequence has terms to favour, the likeliest tokens."""
    tokens = choose(logits, [sequence.sampler for sequence in sequences])[:, None]
    if any(sequence.biasing for sequence in sequences):
        tokens = torch.cat([tokens, logits.topk(min(NUM_CANDIDATES, logits.shape[1]))[1]], 1)
    logprobs = logits.log_softmax(-1).gather(-1, tokens)
    rows = zip(tokens.tolist(), logprobs.tolist(), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


def append_chosen(logits: Tensor, sequences: Sequence[Generation]) -> None:
    for sequence, (own, *others) in zip(sequences, chosen(logits, sequences), strict=True):
        if sequence.biasing:
            own, num_tokens = sequence.biasing.choose(own, others, len(sequence.tokens))
            sequence.rewind(num_tokens)
        sequence.append(*own)
