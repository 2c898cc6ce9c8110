"""Vectors of a fixed length for Numba, which LLVM keeps in as many registers as they need.

Left to itself, LLVM vectorises short loops poorly, and sums in an order that depends on where the
arrays lie. These functions work only inside compiled code, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 64  # rows of arrays are padded to a multiple of this

FLOAT, INTEGER = ir.FloatType(), ir.IntType(32)
Emit = Callable[..., Any]  # (the IR builder, operands...) -> result


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes, self.ir_type = lanes, ir.VectorType(FLOAT, lanes)
        super().__init__(name=f"Vector({lanes})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.ir_type)  # type: ignore[no-untyped-call]


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Its first parameter is Numba's. Constants reach it as their values."""
    return cast(Callable[..., Any], extending.intrinsic(prefer_literal=True)(typer))


def call(builder: Any, name: str, result: Any, *operands: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, operands, **flags)


def pick(builder: Any, vector: Any, lanes: list[int], second: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(INTEGER, len(lanes)), lanes)
    return builder.shuffle_vector(vector, second or vector, order)


def repeat(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, INTEGER(0))
    return pick(builder, one, [0] * lanes)


def address(context: Any, builder: Any, kinds: Any, values: Any, target: Any) -> Any:
    """Of array[index], which are the first two of the values, as a pointer to `target`."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(pointer, target.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """That many floats or signed integers from array[index] on, as floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), lanes.literal_value)
        vector = builder.load(address(context, builder, signature.args, values, stored), align=1)
        result = signature.return_type.ir_type
        return vector if stored == result else builder.sitofp(vector, result)

    return Vector(lanes.literal_value)(array, index, lanes), emit


def _rounded(builder: Any, vector: Any) -> Any:
    n = vector.type.count
    return call(builder, f"llvm.lrint.v{n}i32.v{n}f32", ir.VectorType(INTEGER, n), vector)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Into an array of integers, the values are rounded. They must fit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored, value = ir.VectorType(context.get_data_type(array.dtype), vector.lanes), values[2]
        if stored != value.type:
            value = builder.trunc(_rounded(builder, value), stored)
        builder.store(value, address(context, builder, signature.args, values, stored), align=1)

    return types.void(array, index, vector), emit


@intrinsic
def store_byte(_: Any, array: Any, index: Any, vector: Any, number: Any) -> Any:
    """Each value, rounded, becomes byte `number` of a 32-bit word, from array[index] on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        words = ir.VectorType(INTEGER, vector.lanes)
        bits = builder.shl(context.cast(builder, values[3], number, types.int32), INTEGER(3))
        shift = repeat(builder, bits, vector.lanes)
        place = address(context, builder, signature.args, values, words)
        mask = builder.shl(words([255] * vector.lanes), shift)
        kept = builder.and_(builder.load(place, align=1), builder.not_(mask))
        new = builder.and_(builder.shl(_rounded(builder, values[2]), shift), mask)
        builder.store(builder.or_(kept, new), place, align=1)

    return types.void(array, index, vector, number), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """The index may lie past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = address(context, builder, signature.args, values, ir.IntType(8))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *map(INTEGER, (0, 3, 1)))

    return types.void(array, index), emit


@intrinsic
def full(_: Any, value: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = context.cast(builder, values[0], value, types.float32)
        return repeat(builder, number, lanes.literal_value)

    return Vector(lanes.literal_value)(value, lanes), emit


def _lanewise(combine: Emit) -> Emit:
    """Either side may be a number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = signature.return_type
        operands = (
            value
            if kind == result
            else repeat(builder, context.cast(builder, value, kind, types.float32), result.lanes)
            for value, kind in zip(values, signature.args, strict=True)
        )
        return combine(builder, *operands)

    return emit


def _vector_of(first: Any, second: Any) -> Any:
    return next((kind for kind in (first, second) if isinstance(kind, Vector)), None)


def _binary(combine: Emit) -> Any:
    return intrinsic(lambda _, a, b: (_vector_of(a, b)(a, b), _lanewise(combine)))


def _unary(change: Emit, result: Any = None) -> Any:
    def typed(_: Any, vector: Any) -> Any:
        return (result or vector)(vector), lambda _, builder, __, values: change(builder, *values)

    return intrinsic(typed)


def _reduction(combine: Emit) -> Any:
    def fold(builder: Any, vector: Any) -> Any:
        while half := vector.type.count // 2:
            halves = (pick(builder, vector, [*range(n, n + half)]) for n in (0, half))
            vector = combine(builder, *halves)
        return builder.extract_element(vector, INTEGER(0))

    return _unary(fold, types.float32)


def _arithmetic(name: str) -> Emit:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _choice(comparison: str) -> Emit:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _operator(name: str, *functions: Any) -> None:
    for function in functions:
        type_callable(function)(lambda _: _vector_of)
        for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *kinds)(_lanewise(_arithmetic(name)))


def _as_exponent(builder: Any, vector: Any) -> Any:
    bits = builder.bitcast(vector, ir.VectorType(INTEGER, vector.type.count))
    return builder.bitcast(builder.shl(bits, bits.type([23] * bits.type.count)), vector.type)


def _llvm(name: str) -> Emit:
    return lambda builder, v: call(builder, f"llvm.{name}.v{v.type.count}f32", v.type, v)


def _heavier_half(builder: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) >= 4:
        vector = builder.fadd(*(pick(builder, vector, [*range(n, n + half)]) for n in (0, half)))
    a, b, c, d = (builder.extract_element(vector, INTEGER(lane)) for lane in range(4))
    return _choice(">")(builder, builder.fadd(a, b), builder.fadd(c, d))


def _fours(builder: Any, vector: Any) -> Any:
    for bit in (1, 4):
        partners = pick(builder, vector, [lane ^ bit for lane in range(vector.type.count)])
        vector = builder.fadd(vector, partners)
    return vector


def _hadamard(builder: Any, vector: Any) -> Any:
    lanes = range(vector.type.count)
    for bit in (1 << n for n in range(len(lanes).bit_length() - 1)):
        signs = vector.type([-1.0 if lane & bit else 1.0 for lane in lanes])
        partners = pick(builder, vector, [lane ^ bit for lane in lanes])
        signed = builder.fmul(vector, signs, flags=["contract"])
        vector = builder.fadd(signed, partners, flags=["contract"])
    return vector


_operator("fadd", operator.add, operator.iadd)
_operator("fsub", operator.sub)
_operator("fmul", operator.mul)
_operator("fdiv", operator.truediv)
# Where either is not a number, these give the second.
maximum, minimum = _binary(_choice(">")), _binary(_choice("<"))
greatest, least = _reduction(_choice(">")), _reduction(_choice("<"))
total = _reduction(_arithmetic("fadd"))
magnitude, rint = _unary(_llvm("fabs")), _unary(_llvm("rint"))
as_exponent = _unary(_as_exponent)  # 2 ** (its lowest 8 bits - 127)
rotate = _unary(_hadamard)  # not normalised: done twice, it multiplies by the length
fours = _unary(_fours)  # of each eight lanes, the sums of 0, 1, 4 and 5, and of the others
# The greater of two sums: of the first two lanes in every four, and of the other two.
heavier_half = _unary(_heavier_half, types.float32)
