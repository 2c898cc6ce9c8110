"""The tuned CPU kernels against plain torch."""

import os
import subprocess
import sys
from functools import reduce

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard

from speechmill_models.kernels.choice import choose_kernels, has_int8
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.int8_linear import AmxLinear, Int8Linear
from speechmill_models.kernels.interface import CacheShape, Windows

pytestmark = pytest.mark.skipif(not has_int8(), reason="int8 needs an x86-64 processor with AVX2")
PLAIN = DenseKernels(torch.device("cpu"), torch.float32)
PLAINER = ["+avx2,+fma"]
if torch.backends.cpu.get_cpu_capability() == "AVX512":
    PLAINER.append("+avx2,+fma,+avx512f,+avx512bw")


def error(ours, expected):
    return float((ours - expected).norm() / expected.norm())


@settings(max_examples=40)
@given(
    st.sampled_from([Int8Linear, AmxLinear]),
    st.integers(1, 70) | st.just(700),
    st.sampled_from([(200, 384), (128, 100)]),
    st.tuples(st.booleans(), st.sampled_from([None, "gelu", "silu", "relu"]), st.booleans()),
)
def test_linear(kind, num_rows, shape, parts):
    (outputs, inputs), (has_norm, activation, has_residual) = shape, parts
    torch.manual_seed(num_rows)
    weight, bias = torch.randn(shape) / 20, torch.randn(outputs)
    norm = (torch.rand(inputs) + 0.5, torch.randn(inputs)) if has_norm else None
    x = torch.randn(1, num_rows, inputs) * torch.logspace(-1, 2, num_rows)[:, None] + 0.5
    residual = torch.randn(1, num_rows, outputs) if has_residual else None
    layer = kind(weight, bias, norm, activation)
    ours = layer(x, residual)
    expected = PLAIN.linear(weight, bias, norm=norm, activation=activation)(x, residual)
    assert max(map(error, ours[0], expected[0])) < 0.04
    assert torch.equal(layer(x[:, -1:], residual[:, -1:] if has_residual else None), ours[:, -1:])


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_bytes_hide_no_overflow(value):
    x = torch.ones(2, 256)
    x[0, 70] = value
    y = Int8Linear(torch.ones(64, 256), None, None, None)(x)
    assert y.isfinite().sum(1).tolist() == [0, 64]


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 64))
def test_no_sum_overflows_when_inputs_and_weights_line_up(seed, num_heavy):
    """After the rotation, few channels or all carry the whole length, and all with one sign."""
    torch.manual_seed(seed)
    rotated = torch.zeros(64, 4, 64)
    rotated[:, :, :num_heavy] = 1 + torch.rand(64, 4, num_heavy) / 8
    weight = (rotated @ torch.tensor(hadamard(64), dtype=torch.float32)).flatten(1)
    x = torch.cat([weight, -weight])
    ours = Int8Linear(weight, None, None, None)(x)
    assert (ours / (x @ weight.T) - 1).abs().max() < 0.05


@settings(max_examples=15)
@given(st.lists(st.integers(1, 130), min_size=1, max_size=3), st.sampled_from([24, 128]))
def test_conformer_layers_on_joined_windows_equal_those_on_padded_ones(lengths, head_dim):
    torch.manual_seed(sum(lengths))
    is_padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
    distances = torch.randn(2 * 146 + 1, 2, head_dim) / head_dim**0.25, torch.randn(293, 2)
    taps = torch.randn(9, head_dim) / 3, torch.randn(head_dim)
    qkv = torch.randn(*is_padding.shape, 3, 2, head_dim) / head_dim**0.25
    for name, weights, x, most in (
        ("relative_attention", distances, qkv, 0.04),
        ("gated_convolution", taps, qkv[:, :, 0].flatten(2) * 8, 1e-4),
    ):
        plain, tuned = (
            getattr(kernels.conformer, name)(*weights)
            for kernels in (PLAIN, choose_kernels("cpu", "int8"))
        )
        expected = plain(x, Windows(lengths, is_padding))[~is_padding]
        assert error(tuned(x[~is_padding][None], Windows(lengths))[0], expected) < most


@pytest.mark.slow
@pytest.mark.parametrize("features", PLAINER)
def test_two_threads_of_a_processor_without_vnni(features):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    limits = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    limits |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "PASSIVE"}
    ran = subprocess.run([*command, "-k", "not two_threads"], env=os.environ | limits)
    assert ran.returncode == 0


@settings(max_examples=25)
@given(st.integers(1, 200), st.sampled_from([16, 64, 80]))
def test_attention_with_padded_and_weighted_keys(length, head_dim):
    torch.manual_seed(length)
    qkv = torch.randn(2, length, 3, 3, head_dim) * 1.5 / head_dim**0.25
    bias, kept = torch.rand(2, length) * 3, length // 2 + 1
    bias[1, kept:] = -torch.inf
    attention = choose_kernels("cpu", "int8").attention
    ours = attention(qkv, bias)
    assert error(ours, PLAIN.attention(qkv, bias)) < 0.04
    assert torch.equal(attention(qkv[1:, :kept], bias[1:, :kept]), ours[1:, :kept])


def test_attention_keeps_many_small_weights_beside_a_large_one():
    qkv, bias = torch.zeros(1, 1500, 3, 1, 64), torch.zeros(1, 1500)
    qkv[0, 750:, 2], bias[0, 0] = 1, 7
    ours = choose_kernels("cpu", "int8").attention(qkv, bias)
    # Only the large one's 63 neighbours are lost. With one scale for all, the error is 73%.
    assert error(ours, PLAIN.attention(qkv, bias)) < 0.05


@settings(max_examples=30)
@given(
    st.sampled_from([("int8", 0.02), ("float32", 1e-4)]),
    st.integers(1, 208),
    st.sampled_from([16, 64, 128]),
)
def test_cache(precision_and_tolerance, length, head_dim):
    precision, tolerance = precision_and_tolerance
    torch.manual_seed(length)
    keys, values, queries = torch.randn(3, 2, length, 3, head_dim) * 1.5 / head_dim**0.25
    slots, positions = torch.tensor([3, 1]), torch.arange(length).expand(2, length)
    bias, starts, outputs = torch.rand(4, 208) * 3, (torch.rand(length) * positions).long(), []
    for kernels in (choose_kernels("cpu", precision), PLAIN):
        cache = kernels.cache(4, CacheShape(2, 3, 208, head_dim))
        cache.bias[:] = bias
        cache.write(1, slots, positions, keys, values)
        outputs.append(cache.reader(slots, positions + 1, starts)(1, queries))
        stored = cache.keys(1, 3, [2, 0], length)
        assert error(stored, keys[0, :, [2, 0]].transpose(0, 1)) < tolerance
        cache.clear(3)
        assert not cache.data[:, :, 3].any()
    assert error(*outputs) < tolerance


def test_an_outlier_leaves_the_other_channels_their_digits():
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(rows, 896, generator=generator) for rows in (5, 64))
    x[:, 7], weight[:, 7] = 60, 0.01
    # Without the rotation it is 7%.
    assert error(Int8Linear(weight, None, None, None)(x), x @ weight.T) < 0.05


@settings(max_examples=20)
@given(st.lists(st.sampled_from([-1.0, 0.0, 0.3, 1.0]), min_size=8, max_size=8).filter(any))
def test_the_largest_inputs_overflow_no_short_sum(pattern):
    rotation = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 6)
    weight, x = torch.tensor([pattern * 8]), torch.ones(1, 64)
    x[0, 0] = 0  # so that all the others are 255
    ours = Int8Linear(weight @ rotation, None, None, None)(x @ rotation / 64)
    assert abs(ours - x @ weight.T) < 0.03 * weight.abs().sum()
