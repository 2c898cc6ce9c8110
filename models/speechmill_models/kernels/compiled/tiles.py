"""The one int8 product under all others: a few rows of unsigned bytes by a panel of signed ones.

A panel is [depth / 4, PANEL] words, each with four bytes that follow each other in depth.
"""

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

ROWS, PANEL = 6, 64 if _BITS == 512 else 16  # the sums take three quarters of the registers
# Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights fit.
WEIGHT_LIMIT = 127 if _HAS_VNNI else 63

_REGISTER = ir.VectorType(INTEGER, _BITS // 32)
_NUM_REGISTERS = PANEL // _REGISTER.count
_AHEAD = 4096 // (_BITS // 8)  # how many registers' worth of the panel is fetched before its use


def _dot(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if _HAS_VNNI:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{_BITS}", _REGISTER, sums, unsigned, signed)
    first, second = {
        256: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
        512: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
    }[_BITS]
    octets, pairs = (ir.VectorType(ir.IntType(bits), _BITS // bits) for bits in (8, 16))
    operands = (builder.bitcast(words, octets) for words in (unsigned, signed))
    paired = call(builder, f"llvm.x86.{first}", pairs, *operands)
    ones = pairs([1] * pairs.count)
    return builder.add(sums, call(builder, f"llvm.x86.{second}", _REGISTER, paired, ones))


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = [*range(2 * parts[0].type.count)]
        parts = [pick(builder, a, both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@intrinsic
def tile(_: Any, codes: Any, corner: Any, panels: Any, start: Any, depth: Any, count: Any) -> Any:
    """The sums of `count` rows of codes, from `corner` on, with the panel at `start`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left = address(context, builder, signature.args, values, INTEGER)
        right = address(context, builder, signature.args[2:], values[2:], _REGISTER)
        matrix = context.make_array(codes)(context, builder, values[0])
        number = context.get_value_type(types.intp)
        stride = builder.lshr(builder.extract_value(matrix.strides, 0), number(2))
        rows = [
            builder.gep(left, [builder.mul(stride, number(r))]) for r in range(count.literal_value)
        ]
        sums = [
            [cgutils.alloca_once_value(builder, _REGISTER(None)) for _ in range(_NUM_REGISTERS)]
            for _ in rows
        ]
        with cgutils.for_range(builder, builder.lshr(values[4], number(2))) as loop:
            here = builder.gep(right, [builder.mul(loop.index, number(_NUM_REGISTERS))])
            for n in range(0, _NUM_REGISTERS, 512 // _BITS):
                ahead = builder.gep(here, [number(_AHEAD + n)])
                pointer = builder.bitcast(ahead, ir.IntType(8).as_pointer())
                call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *map(INTEGER, (0, 3, 1)))
            weights = [
                builder.load(builder.gep(here, [number(n)]), align=1) for n in range(_NUM_REGISTERS)
            ]
            for row, places in zip(rows, sums, strict=True):
                word = builder.load(builder.gep(row, [loop.index]), align=1)
                inputs = repeat(builder, word, _REGISTER.count)
                for place, weight in zip(places, weights, strict=True):
                    builder.store(_dot(builder, builder.load(place), inputs, weight), place)
        whole = [_joined(builder, [builder.load(place) for place in places]) for places in sums]
        floats = [builder.sitofp(row, ir.VectorType(FLOAT, PANEL)) for row in whole]
        return context.make_tuple(builder, signature.return_type, floats)

    result = types.UniTuple(Vector(PANEL), count.literal_value)
    return result(codes, corner, panels, start, types.intp, count), emit
