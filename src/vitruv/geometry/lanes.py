"""Sixteen floats as one LLVM vector, for kernels that work on sixteen queries at once.

numba has no vector type, and its loops do not keep values in registers across a tree's branches. So this module adds
one, with arithmetic, comparison and selection. LLVM splits each vector to fit the processor: float64 takes two
registers with AVX-512, four with AVX2 and eight with SSE or NEON, and float32 half as many. Every operation is IEEE's
own, so no result depends on that width.

The names work only inside kernels, where a float beside a vector stands for sixteen copies of itself. numba's cache
does not notice an edit here: delete the `*.nbi` files after one.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16

Lanes: TypeAlias = Any

_INDEX, _BITS = ir.IntType(32), ir.IntType(WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"lanes of {number}")


_ELEMENTS = {types.float64: ir.DoubleType(), types.float32: ir.FloatType(), types.boolean: ir.IntType(1)}
_mask = _LanesType(types.boolean)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind.number)))


def _vector(number: Any) -> Any:
    return ir.VectorType(_ELEMENTS[number], WIDTH)


def _operation(result: Any, emit: Callable[..., Any]) -> Any:
    """An intrinsic of up to three arguments. `emit` gets LLVM's builder, and each number spread over a vector.

    `result` is a type, or a function of the type of float that the vectors or the array hold.
    """

    def typed(*kinds: Any) -> Any:
        held = [kind.dtype if isinstance(kind, types.Array) else getattr(kind, "number", None) for kind in kinds]
        number = types.float32 if types.float32 in held else types.float64

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = (_as_vector(context, builder, *pair, number) for pair in zip(values, kinds, strict=True))
            made = emit(builder, *given)
            return context.get_dummy_value() if result == types.none else made

        return (result if isinstance(result, types.Type) else result(number))(*kinds), generate

    by_count = {2: lambda _, a: typed(a), 3: lambda _, a, b: typed(a, b), 4: lambda _, a, b, c: typed(a, b, c)}
    return intrinsic(by_count[emit.__code__.co_argcount])


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, number: Any) -> Any:
    """An array becomes the address of one."""
    if isinstance(kind, types.Array):
        return builder.bitcast(builder.extract_value(value, 4), _vector(number).as_pointer())  # field 4 is its data
    if not isinstance(kind, types.Number):
        return value
    first = builder.insert_element(_vector(number)(None), context.cast(builder, value, kind, number), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _across(builder: Any, a: Any, comparison: str) -> Any:
    """The lane that wins the comparison, by halving."""
    for step in (8, 4, 2, 1):
        b = builder.shuffle_vector(a, a, ir.VectorType(_INDEX, WIDTH)([lane ^ step for lane in range(WIDTH)]))
        a = builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
    return builder.extract_element(a, _INDEX(0))


def _overload(symbol: Any, operation: Any) -> None:
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: operation(a, b)) if isinstance(a, _LanesType) or isinstance(b, _LanesType) else None
    )


def _lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, values: builder.cttz(values[0], ir.IntType(1)(0))


lowest_bit = intrinsic(_lowest_bit)
"""The place of a whole number's lowest 1."""
load = _operation(_LanesType, lambda build, row: build.load(row, align=4))
"""From a contiguous array of sixteen."""
store = _operation(types.none, lambda build, row, a: build.store(a, row, align=4))
where = _operation(_LanesType, lambda build, mask, a, b: build.select(mask, a, b))
least = _operation(_LanesType, lambda build, a, b: build.select(build.fcmp_ordered("<", a, b), a, b))
most = _operation(_LanesType, lambda build, a, b: build.select(build.fcmp_ordered(">", a, b), a, b))
any_lane = _operation(
    types.boolean, lambda build, mask: build.icmp_unsigned("!=", build.bitcast(mask, _BITS), _BITS(0))
)
lane_bits = _operation(types.int64, lambda build, mask: build.zext(build.bitcast(mask, _BITS), ir.IntType(64)))
"""Bit i is lane i."""
lowest_lane = _operation(lambda number: number, lambda build, a: _across(build, a, "<"))
highest_lane = _operation(lambda number: number, lambda build, a: _across(build, a, ">"))
_overload(operator.add, _operation(_LanesType, lambda build, a, b: build.fadd(a, b)))
_overload(operator.sub, _operation(_LanesType, lambda build, a, b: build.fsub(a, b)))
_overload(operator.mul, _operation(_LanesType, lambda build, a, b: build.fmul(a, b)))
_overload(operator.lt, _operation(_mask, lambda build, a, b: build.fcmp_ordered("<", a, b)))
_overload(operator.le, _operation(_mask, lambda build, a, b: build.fcmp_ordered("<=", a, b)))
