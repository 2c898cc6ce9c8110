"""The tuned CPU kernels against plain torch."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmill_models.kernels.choice import choose_kernels, has_int8
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.interface import CacheShape

pytestmark = pytest.mark.skipif(not has_int8(), reason="int8 needs an x86-64 processor with AVX2")
PLAIN = DenseKernels(torch.device("cpu"), torch.float32)


def error(ours, expected):
    return float((ours - expected).norm() / expected.norm())


@settings(max_examples=25)
@given(st.integers(1, 70), st.booleans(), st.booleans(), st.booleans())
def test_linear(num_rows, has_norm, gelu, has_residual):
    torch.manual_seed(num_rows)
    weight, bias = torch.randn(200, 384) / 20, torch.randn(200)
    norm = (torch.rand(384) + 0.5, torch.randn(384)) if has_norm else None
    x = torch.randn(1, num_rows, 384) * torch.logspace(-1, 2, num_rows)[:, None] + 0.5
    residual = torch.randn(1, num_rows, 200) if has_residual else None
    ours, expected = (
        kernels.linear(weight, bias, norm=norm, gelu=gelu)(x, residual)
        for kernels in (choose_kernels("cpu", "int8"), PLAIN)
    )
    assert max(map(error, ours[0], expected[0])) < 0.04


def test_two_threads_of_a_processor_without_vnni():
    tests = [f"{__file__}::{name}" for name in ("test_linear", "test_cache")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    limits = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "2"}
    ran = subprocess.run(command, env=os.environ | limits)
    assert ran.returncode == 0


def test_attention_with_padded_and_weighted_keys():
    torch.manual_seed(0)
    qkv = torch.randn(2, 77, 3, 4, 64) / 2
    bias = torch.rand(2, 77) * 3
    bias[1, 40:] = -torch.inf
    ours = choose_kernels("cpu", "int8").attention(qkv, bias)
    assert error(ours, PLAIN.attention(qkv, bias)) < 0.02


@settings(max_examples=20)
@given(st.sampled_from([("int8", 0.03), ("float32", 1e-4)]), st.integers(1, 48))
def test_cache(precision_and_tolerance, length):
    precision, tolerance = precision_and_tolerance
    torch.manual_seed(length)
    keys, values, queries = torch.randn(3, 2, length, 3, 64) / 2
    slots, positions = torch.tensor([3, 1]), torch.arange(length).expand(2, length)
    bias, outputs = torch.rand(4, 48) * 3, []
    for kernels in (choose_kernels("cpu", precision), PLAIN):
        cache = kernels.cache(4, CacheShape(2, 3, 48, 64))
        cache.bias[:] = bias
        cache.write(1, slots, positions, keys, values)
        outputs.append(cache.reader(slots, positions + 1)(1, queries))
    assert error(*outputs) < tolerance


@pytest.mark.parametrize("width", [896, 1024])
def test_spreading_keeps_int8_exact_beside_an_outlier(width):
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(rows, width, generator=generator) for rows in (5, 64))
    kernels = choose_kernels("cpu", "int8")
    x[:, 7], weight[:, 7] = 60, 0.01
    exact = x @ weight.T
    plain, spread = (kernels.linear(weight, None, spread=s)(x) - exact for s in (False, True))
    assert spread.norm() < 0.6 * plain.norm()
