"""Which tokens may come next: Whisper's grammar of text and paired timestamps."""

import torch
from torch import Tensor

from speechmill_models.families.whisper.sequence import WhisperSequence
from speechmill_models.families.whisper.vocabulary import Vocabulary
from speechmill_models.kernels.transfer import upload

_MAX_FIRST_TIMESTAMP = 50  # text starts within the first second
_ANY, _FIRST_TEXT, _ONLY_END, _NONE = range(4)  # what may come next, timestamps aside


class Rules:
    def __init__(self, vocabulary: Vocabulary, device: torch.device) -> None:
        self._vocabulary = vocabulary
        end, size = vocabulary.end, vocabulary.first_timestamp
        # One row of penalties over the tokens below the timestamps for each state of a sequence.
        masks = torch.zeros(4, size)
        masks[:, end + 1 :] = -torch.inf
        masks[:, [token for token in vocabulary.suppressed if 0 <= token < size]] = -torch.inf
        masks[_FIRST_TEXT, vocabulary.suppressed_at_start] = -torch.inf
        masks[_ONLY_END, :end] = -torch.inf
        masks[_NONE] = -torch.inf
        self._masks = masks.to(device)
        self._timestamps = torch.arange(size, vocabulary.size, device=device)

    def apply(self, logits: Tensor, sequences: list[WhisperSequence]) -> None:
        """Set the logits [rows, vocabulary] of what may not come next to -inf, in place."""
        first = self._vocabulary.first_timestamp
        text, times = logits[:, :first], logits[:, first:]
        mask, low, high = upload(list(map(self._allowed, sequences)), logits.device).T
        text += self._masks[mask]
        outside = (self._timestamps < low[:, None]) | (self._timestamps >= high[:, None])
        times.masked_fill_(outside, -torch.inf)
        # Probability spreads over neighbouring times, so together they compete with the best word.
        text.masked_fill_((times.logsumexp(-1) > text.amax(-1))[:, None], -torch.inf)

    def _allowed(self, sequence: WhisperSequence) -> tuple[int, int, int]:
        """The row of penalties for text, and the range of timestamps."""
        first, size = self._vocabulary.first_timestamp, self._vocabulary.size
        tokens = sequence.tokens
        if not sequence.request.timestamps:
            return (_ANY if tokens else _FIRST_TEXT), 0, 0
        if sequence.last_timestamp is None:
            return _NONE, first, first + _MAX_FIRST_TIMESTAMP + 1
        if tokens[-1] < first:  # inside a span, which must have some length
            return _ANY, sequence.last_timestamp + 1, size
        if len(tokens) == 1 or tokens[-2] >= first:  # a span has just opened
            return _ANY, 0, 0
        return _ONLY_END, sequence.last_timestamp, size  # a span has just closed
