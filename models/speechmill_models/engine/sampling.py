"""Choose one token for each row of a batch."""

from random import Random

import torch
from torch import Tensor

from speechmill_models.engine.request import Sampling
from speechmill_models.kernels.transfer import upload


class Sampler:
    """One request's settings and random stream, so that its draws don't depend on the batch."""

    def __init__(self, sampling: Sampling) -> None:
        self.settings = sampling
        self.random = Random(sampling.seed)


def choose(logits: Tensor, samplers: list[Sampler]) -> Tensor:
    """[rows, vocabulary] -> [rows]. A token whose logit is -inf is never chosen."""
    tokens = logits.argmax(-1)
    drawing = {row: s for row, s in enumerate(samplers) if s.settings.temperature > 0}
    if not drawing:
        return tokens
    rows = upload(list(drawing), logits.device)
    # Below 1e-4 the division overflows, and the choice is greedy anyway.
    draws = [
        (max(s.settings.temperature, 1e-4), s.settings.top_p, s.random.random())
        for s in drawing.values()
    ]
    temperature, top_p, uniform = upload(draws, logits.device).T[:, :, None]
    counts = [min(s.settings.top_k or logits.shape[1], logits.shape[1]) for s in drawing.values()]
    best, order = (logits[rows] / temperature).topk(max(counts))
    if min(counts) < max(counts):
        ranks = torch.arange(max(counts), device=logits.device)
        best.masked_fill_(ranks >= upload(counts, logits.device)[:, None], -torch.inf)
    probabilities = best.softmax(-1)
    cumulative = probabilities.cumsum(-1)
    in_nucleus = (cumulative - probabilities < top_p) & (probabilities > 0)
    last = (in_nucleus.sum(-1, keepdim=True) - 1).clamp(min=0)
    rank = (cumulative < uniform * cumulative.gather(-1, last)).sum(-1, keepdim=True)
    tokens[rows] = order.gather(-1, rank.minimum(last))[:, 0]
    return tokens
