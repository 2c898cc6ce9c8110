"""The one int8 product under all others: a few rows of unsigned bytes by a panel of signed ones.

A panel is [depth / 4, PANEL] words, each with four bytes that follow each other in depth.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from speechmill_models.kernels.compiled.vectors import (
    FLOAT,
    INTEGER,
    Vector,
    address,
    call,
    intrinsic,
    pick,
    repeat,
)

# What Numba compiles for, and keys its cache by. NUMBA_CPU_FEATURES caps it.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
IS_SUPPORTED = "+avx2" in _FEATURES
HAS_AMX = "+amx-int8" in _FEATURES
_BITS = 512 if "+avx512bw" in _FEATURES else 256
_HAS_VNNI = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES

ROWS, PANEL = 6 if _HAS_VNNI else 4, 64 if _BITS == 512 else 16  # as many as have registers
# Without VNNI, products are first summed in 16 bits. `tile` sums two, which 7-bit weights fit.
WEIGHT_LIMIT = 127 if _HAS_VNNI else 63
# `weights_tile` sums four, from two words in a row, which saves a quarter of the multiplications.
# They fit if the weights of either sign among them come to no more than 128.
SUMS_FOURS, FOURS_LIMIT = not _HAS_VNNI, 126  # rounding can add 2

_REGISTER = ir.VectorType(INTEGER, _BITS // 32)
_NUM_REGISTERS = PANEL // _REGISTER.count
_AHEAD = 4096 // (_BITS // 8)  # how many registers' worth of the panel is fetched before its use


def _dot(builder: Any, sums: Any, unsigned: list[Any], signed: list[Any]) -> Any:
    if _HAS_VNNI:
        name = f"llvm.x86.avx512.vpdpbusd.{_BITS}"
        return call(builder, name, _REGISTER, sums, *unsigned, *signed)
    first, second = {
        256: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
        512: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
    }[_BITS]
    octets, pairs = (ir.VectorType(ir.IntType(bits), _BITS // bits) for bits in (8, 16))
    products = [
        call(builder, f"llvm.x86.{first}", pairs, *(builder.bitcast(w, octets) for w in words))
        for words in zip(unsigned, signed, strict=True)
    ]
    paired, ones = reduce(builder.add, products), pairs([1] * pairs.count)
    return builder.add(sums, call(builder, f"llvm.x86.{second}", _REGISTER, paired, ones))


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = [*range(2 * parts[0].type.count)]
        parts = [pick(builder, a, both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _emit(num_words: int, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Each turn of the loop takes that many words of depth."""
    left = address(context, builder, signature.args, values, INTEGER)
    right = address(context, builder, signature.args[2:], values[2:], _REGISTER)
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    number, width = context.get_value_type(types.intp), num_words * _NUM_REGISTERS
    stride = builder.lshr(builder.extract_value(matrix.strides, 0), number(2))

    def moved(pointer: Any, index: Any, step: int) -> Any:
        return builder.gep(pointer, [builder.mul(index, number(step))])

    def run(pointer: Any, count: int) -> list[Any]:
        return [builder.load(builder.gep(pointer, [number(n)]), align=1) for n in range(count)]

    rows = [moved(left, stride, r) for r in range(len(signature.return_type))]
    sums = [
        [cgutils.alloca_once_value(builder, _REGISTER(None)) for _ in range(_NUM_REGISTERS)]
        for _ in rows
    ]
    with cgutils.for_range(builder, builder.udiv(values[4], number(4 * num_words))) as loop:
        here = moved(right, loop.index, width)
        for n in range(0, width, 512 // _BITS):
            ahead = builder.gep(here, [number(_AHEAD + n)])
            pointer = builder.bitcast(ahead, ir.IntType(8).as_pointer())
            call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *map(INTEGER, (0, 3, 1)))
        weights = run(here, width)
        for row, places in zip(rows, sums, strict=True):
            words = run(moved(row, loop.index, num_words), num_words)
            inputs = [repeat(builder, word, _REGISTER.count) for word in words]
            for n, place in enumerate(places):
                column = weights[n::_NUM_REGISTERS]
                builder.store(_dot(builder, builder.load(place), inputs, column), place)
    whole = [_joined(builder, [builder.load(place) for place in places]) for places in sums]
    floats = [builder.sitofp(row, ir.VectorType(FLOAT, PANEL)) for row in whole]
    return context.make_tuple(builder, signature.return_type, floats)


def _tile(num_words: int) -> Callable[..., Any]:
    def tile(_: Any, codes: Any, at: Any, panels: Any, start: Any, depth: Any, count: Any) -> Any:
        """The sums of `count` rows of codes, from `at` on, with the panel at `start`."""
        result = types.UniTuple(Vector(PANEL), count.literal_value)
        return result(codes, at, panels, start, types.intp, count), partial(_emit, num_words)

    return intrinsic(tile)


tile, weights_tile = _tile(1), _tile(2 if SUMS_FOURS else 1)
