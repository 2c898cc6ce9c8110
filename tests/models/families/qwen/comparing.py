"""Compare what the engine computes with the output of transformers' `generate`."""

from collections import defaultdict

import torch

from speechmill_models.families.causal.runner import CausalRunner


def recorded_logits(monkeypatch):
    """Fills with each request's logits, step by step."""
    logits, append = defaultdict(list), CausalRunner._append

    def recording(runner, rows, sequences):
        for row, sequence in zip(rows, sequences, strict=True):
            logits[sequence.request].append(row.clone())
        append(runner, rows, sequences)

    monkeypatch.setattr(CausalRunner, "_append", recording)
    return logits


def assert_same(result, logits, theirs):
    torch.testing.assert_close(torch.stack(logits), torch.cat(theirs.logits), atol=3e-4, rtol=0)
    made = theirs.sequences[0, result.usage.prompt_tokens :].tolist()
    assert result.tokens == made[: None if result.hit_token_limit else -1]


def assert_cleared(engine):
    """But for the last position, to which a fixed step's idle rows write."""
    runner = engine._runner
    assert not runner.cache.data[..., : runner._capacity - 1, :].any()
