import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from speechmill_models.engine.request import Sampling
from speechmill_models.engine.sampling import Sampler, choose


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (0, 1, [0, 1, 0, 0]),
        (1, 1, [0.2, 0.5, 0, 0.3]),
        (0.5, 1, [4 / 38, 25 / 38, 0, 9 / 38]),
        (1, 0.7, [0, 5 / 8, 0, 3 / 8]),
        (1, 0.01, [0, 1, 0, 0]),
    ],
)
def test_draws_follow_the_distribution(temperature, top_p, expected):
    count = 4000
    logits = torch.tensor([0.2, 0.5, 0, 0.3]).log().repeat(count, 1)
    samplers = [Sampler(Sampling(temperature, top_p, seed)) for seed in range(count)]
    shares = choose(logits, samplers).bincount(minlength=4) / count
    assert shares.tolist() == pytest.approx(expected, abs=0.025)


def test_each_row_keeps_its_own_top_k():
    logits = torch.tensor([0.2, 0.5, 0.05, 0.25]).log().repeat(1200, 1)
    samplers = [Sampler(Sampling(1, seed=seed, top_k=seed % 3)) for seed in range(1200)]
    tokens = choose(logits, samplers)
    assert [set(tokens[k::3].tolist()) for k in range(3)] == [{0, 1, 2, 3}, {1}, {1, 3}]
    assert [choose(logits[:1], [Sampler(s.settings)]) for s in samplers[:60]] == list(tokens[:60])


@given(
    st.lists(st.floats(-50, 50) | st.just(-float("inf")), max_size=20),
    st.floats(0, 2),
    st.floats(1e-9, 1),
    st.integers(0),
)
def test_a_banned_token_is_never_drawn(values, temperature, top_p, seed):
    logits = torch.tensor([[*values, 0.0]])
    [token] = choose(logits, [Sampler(Sampling(temperature, top_p, seed))])
    assert logits[0, token].isfinite()
