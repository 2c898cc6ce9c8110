"""How the loops are compiled, and what several of them compute."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from speechmill_models.kernels.compiled.vectors import as_exponent, magnitude, maximum, minimum

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Words = NDArray[np.int32]
Bytes = NDArray[np.uint8]
Lanes = Any  # a vector

TINY = np.float32(1e-20)  # the least range, so that a row of zeros divides by no zero
LOG2_E = 1.4426950408889634
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves a whole number, plus 127, in the lowest bits

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[FunctionT], FunctionT]:
    return cast(Callable[[FunctionT], FunctionT], njit(error_model="numpy", **options))


kernel = _compiler(parallel=True, cache=True, nogil=True)
# Threads would fight over the reference counts of shared arrays, so these keep none.
task = _compiler(_nrt=False, no_cpython_wrapper=True)
inline = _compiler(_nrt=False, no_cpython_wrapper=True, forceinline=True)
signed = cast(Callable[[int], int], np.int64)  # prange counts unsigned, which mixes into floats


@inline
def _split(x: Lanes) -> tuple[Lanes, Lanes]:
    """2 to the nearest whole number, and the rest of x."""
    x = maximum(-80.0, x)
    shifted = x + _ROUNDER
    return as_exponent(shifted), x - (shifted - _ROUNDER)


@inline
def exp(x: Lanes) -> Lanes:
    """e**x for x < 80, to 1e-5 of its value."""
    power, r = _split(x * LOG2_E)
    p = 0.0555041 + r * (0.0096181 + r * 0.0013334)
    return (1.0 + r * (0.6931472 + r * (0.2402265 + r * p))) * power


@inline
def rough_exp2(x: Lanes) -> Lanes:
    """2**x for x <= 0, to 0.2% of its value, which is as fine as a byte."""
    power, r = _split(x)
    return (1.000443 + r * (0.703448 + r * 0.238429)) * power


@inline
def gelu(x: Lanes) -> Lanes:
    """x times the normal distribution function, by Abramowitz and Stegun's formula 26.2.16."""
    t = 1.0 / (1.0 + 0.33267 * magnitude(x))
    tail = 0.3989423 * exp(-0.5 * x * x) * t * (0.4361836 + t * (-0.1201676 + t * 0.9372980))
    return maximum(x, 0.0) - magnitude(x) * tail


@inline
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(minimum(30.0, 0.0 - x)))
