"""Token times, from where the decoder looked in the audio as it chose each token."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from speechmill_models.families.whisper.config import SECONDS_PER_POSITION


def token_fits(attention: Tensor) -> Tensor:
    """[heads, tokens, positions] -> [tokens, positions]"""
    # Each head has positions that draw every token. What counts is how one differs from the rest.
    centred = attention - attention.mean(1, keepdim=True)
    scores = centred / centred.square().mean(1, keepdim=True).sqrt().clamp(min=1e-12)
    return scores.mean(0)


def token_edges(fits: NDArray[np.float32]) -> list[float]:
    """Token i lasts from edge i to edge i + 1, in seconds."""
    return [edge * SECONDS_PER_POSITION for edge in best_path(fits)]


def best_path(scores: NDArray[np.float32]) -> list[int]:
    """Share the columns among the rows in order, for the highest sum. A row may get none."""
    num_rows, length = scores.shape
    sums = np.zeros((num_rows, length + 1))
    np.cumsum(scores, axis=1, out=sums[:, 1:])
    gains = np.empty_like(sums)  # of each row, for each place at which it may begin
    best = sums[0]
    for row in range(1, num_rows):
        best = np.maximum.accumulate(np.subtract(best, sums[row], out=gains[row])) + sums[row]
    edges = [length]
    for row in range(num_rows - 1, 0, -1):
        edges.append(int(gains[row, : edges[-1] + 1].argmax()))
    return [0, *reversed(edges)]
