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
    LANES,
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
HAS_VNNI = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES

ROWS, PANEL = 6 if HAS_VNNI else 4, 64 if _BITS == 512 else 16  # as many as have registers
# Without VNNI, products are first summed in 16 bits. `tile` sums two, which 7-bit weights fit.
WEIGHT_LIMIT = 127 if HAS_VNNI else 63
# `weights_tile` sums four, from two words in a row, which saves a quarter of the multiplications.
# They fit if the weights of either sign among them come to no more than 128.
SUMS_FOURS, FOURS_LIMIT = not HAS_VNNI, 126  # rounding can add 2

_REGISTER = ir.VectorType(INTEGER, _BITS // 32)
_NUM_REGISTERS = PANEL // _REGISTER.count
_AHEAD = 4096 // (_BITS // 8)  # how many registers' worth of the panel is fetched before its use


_OCTETS, _PAIRS = (ir.VectorType(ir.IntType(bits), _BITS // bits) for bits in (8, 16))
BLOCK_WORDS = 1 + LANES // 4  # of a panel for `block_tile`: where its sums start, and the weights


def _pair_sums(builder: Any, unsigned: Any, signed: Any) -> Any:
    name = {256: "avx2.pmadd.ub.sw", 512: "avx512.pmaddubs.w.512"}[_BITS]
    octets = (builder.bitcast(words, _OCTETS) for words in (unsigned, signed))
    return call(builder, f"llvm.x86.{name}", _PAIRS, *octets)


def _widened(builder: Any, pairs: Any) -> Any:
    name = {256: "avx2.pmadd.wd", 512: "avx512.pmaddw.d.512"}[_BITS]
    return call(builder, f"llvm.x86.{name}", _REGISTER, pairs, _PAIRS([1] * _PAIRS.count))


def _dot(builder: Any, sums: Any, unsigned: list[Any], signed: list[Any]) -> Any:
    if HAS_VNNI:
        name = f"llvm.x86.avx512.vpdpbusd.{_BITS}"
        return call(builder, name, _REGISTER, sums, *unsigned, *signed)
    products = [_pair_sums(builder, *words) for words in zip(unsigned, signed, strict=True)]
    return builder.add(sums, _widened(builder, reduce(builder.add, products)))


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = [*range(2 * parts[0].type.count)]
        parts = [pick(builder, a, both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


class _Operands:
    """The rows of codes and the panel, which are an intrinsic's first four arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self._context, self._builder, self._kinds, self._values = (
            context,
            builder,
            signature,
            values,
        )
        self.number = context.get_value_type(types.intp)
        self.rows = self.rows_of(0, INTEGER)
        self.panel = address(context, builder, signature.args[2:], values[2:], _REGISTER)

    def rows_of(self, place: int, target: Any) -> list[Any]:
        """Of the matrix and the index that are the arguments from that place on."""
        kinds, values = self._kinds.args[place:], self._values[place:]
        first = address(self._context, self._builder, kinds, values, target)
        matrix = self._context.make_array(kinds[0])(self._context, self._builder, values[0])
        stride = self._builder.lshr(self._builder.extract_value(matrix.strides, 0), self.number(2))
        return [self.moved(first, stride, r) for r in range(len(self._kinds.return_type))]

    def moved(self, pointer: Any, index: Any, step: int) -> Any:
        return self._builder.gep(pointer, [self._builder.mul(index, self.number(step))])

    def read(self, pointer: Any, start: int, count: int) -> list[Any]:
        places = (self._builder.gep(pointer, [self.number(start + n)]) for n in range(count))
        return [self._builder.load(place, align=1) for place in places]

    def weights(self, pointer: Any, start: int, count: int) -> list[Any]:
        for n in range(start, start + count, 512 // _BITS):
            ahead = self._builder.gep(pointer, [self.number(_AHEAD + n)])
            line = self._builder.bitcast(ahead, ir.IntType(8).as_pointer())
            call(self._builder, "llvm.prefetch.p0", ir.VoidType(), line, *map(INTEGER, (0, 3, 1)))
        return self.read(pointer, start, count)

    def zeros(self, kind: Any) -> list[list[Any]]:
        make = partial(cgutils.alloca_once_value, self._builder, kind(None))
        return [[make() for _ in range(_NUM_REGISTERS)] for _ in self.rows]

    def joined(self, sums: list[list[Any]]) -> list[Any]:
        return [_joined(self._builder, list(map(self._builder.load, places))) for places in sums]


def _emit(num_words: int, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Each turn of the loop takes that many words of depth."""
    given, width = _Operands(context, builder, signature, values), num_words * _NUM_REGISTERS
    sums = given.zeros(_REGISTER)
    with cgutils.for_range(builder, builder.udiv(values[4], given.number(4 * num_words))) as loop:
        weights = given.weights(given.moved(given.panel, loop.index, width), 0, width)
        for row, places in zip(given.rows, sums, strict=True):
            words = given.read(given.moved(row, loop.index, num_words), 0, num_words)
            inputs = [repeat(builder, word, _REGISTER.count) for word in words]
            for n, place in enumerate(places):
                column = weights[n::_NUM_REGISTERS]
                builder.store(_dot(builder, builder.load(place), inputs, column), place)
    floats = [builder.sitofp(row, ir.VectorType(FLOAT, PANEL)) for row in given.joined(sums)]
    return context.make_tuple(builder, signature.return_type, floats)


def _pinned(builder: Any, value: Any) -> Any:
    """Or LLVM would reorder a block's sums into a tree that no processor has the registers for."""
    kind = ir.FunctionType(value.type, [value.type])
    return builder.asm(kind, "", "=v,0", [value], side_effect=True)


def _emit_blocks(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    given, floats = (
        _Operands(context, builder, signature, values),
        ir.VectorType(FLOAT, _BITS // 32),
    )
    steps, sums, width = given.rows_of(4, FLOAT), given.zeros(floats), _NUM_REGISTERS
    with cgutils.for_range(builder, values[6]) as loop:
        block = given.moved(given.panel, loop.index, BLOCK_WORDS * width)
        rows = [given.moved(row, loop.index, LANES // 4) for row in given.rows]
        starts = [builder.bitcast(words, _PAIRS) for words in given.weights(block, 0, width)]
        pairs = [list(starts) for _ in rows]
        for word in range(LANES // 4):
            weights = given.weights(block, (1 + word) * width, width)
            for row, own in zip(rows, pairs, strict=True):
                inputs = repeat(builder, given.read(row, word, 1)[0], _REGISTER.count)
                for n, column in enumerate(weights):
                    own[n] = _pinned(
                        builder, builder.add(own[n], _pair_sums(builder, inputs, column))
                    )
        for row, own, places in zip(steps, pairs, sums, strict=True):
            step = repeat(builder, builder.load(builder.gep(row, [loop.index])), floats.count)
            for paired, place in zip(own, places, strict=True):
                whole = builder.sitofp(_widened(builder, paired), floats)
                scaled = builder.fmul(whole, step, flags=["contract"])
                builder.store(builder.fadd(scaled, builder.load(place), flags=["contract"]), place)
    return context.make_tuple(builder, signature.return_type, given.joined(sums))


@intrinsic
def block_tile(
    _: Any, codes: Any, at: Any, panels: Any, start: Any, steps: Any, first: Any, count: Any
) -> Any:
    """The product of ROWS rows and `count` blocks, each times its step. See blocks.py."""
    result = types.UniTuple(Vector(PANEL), ROWS)
    return result(codes, at, panels, start, steps, first, types.intp), _emit_blocks


def _tile(num_words: int) -> Callable[..., Any]:
    def tile(_: Any, codes: Any, at: Any, panels: Any, start: Any, depth: Any, count: Any) -> Any:
        """The sums of `count` rows of codes, from `at` on, with the panel at `start`."""
        result = types.UniTuple(Vector(PANEL), count.literal_value)
        return result(codes, at, panels, start, types.intp, count), partial(_emit, num_words)

    return intrinsic(tile)


tile, weights_tile = _tile(1), _tile(2 if SUMS_FOURS else 1)
