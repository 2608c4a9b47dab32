"""A SIMD vector of LANES float32 values, as a Numba type. Uncompiled, it is a NumPy array.

Numba's own vectorization of short loops spends more time on set-up than on arithmetic. LLVM maps
this type to the registers of whatever CPU it runs on. In every operation a scalar is broadcast.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import Any, SupportsIndex

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

type Vector = Any

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"Vector{LANES}")


_VECTOR = VectorType()
register_model(VectorType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))


def load(array: np.ndarray, index: SupportsIndex) -> Vector:
    """Return the `index`th LANES values of a C-contiguous float32 array, with no bounds check."""
    return array.reshape(-1)[int(index) * LANES :][:LANES].copy()


def store(array: np.ndarray, index: SupportsIndex, vector: Vector) -> None:
    """The inverse of `load`."""
    array.reshape(-1)[int(index) * LANES :][:LANES] = vector


def broadcast(value: Any) -> Vector:
    return np.full(LANES, value, np.float32)


def sqrt(vector: Vector) -> Vector:
    return np.sqrt(vector)


def maximum(left: Vector, right: Vector) -> Vector:
    return select_greater(left, right, left, right)


def minimum(left: Vector, right: Vector) -> Vector:
    return select_greater(right, left, left, right)


def select_greater(left: Vector, right: Vector, if_greater: Vector, otherwise: Vector) -> Vector:
    return np.where(left > right, if_greater, otherwise)


def find_greater_lanes(left: Vector, right: Vector) -> int:
    """Return one bit for each lane where `left > right`, lowest lane first."""
    return int((left > right) @ (1 << np.arange(LANES)))


def sum_lanes(vector: Vector) -> np.float32:
    return np.float32(vector.sum())


def _convert_to_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _VECTOR:
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    vector = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _INTEGERS(None))


def _define_operation(
    function: Callable[..., Any], arity: int, generate: Callable, result_type: Any = _VECTOR
) -> None:
    """Implement `function` of vectors and scalars by `generate(builder, *vectors)`."""

    def infer_type(*argument_types: Any) -> Any:
        return result_type if function is broadcast or _VECTOR in argument_types else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convert = partial(_convert_to_vector, context, builder)
        return generate(builder, *map(convert, arguments, signature.args, strict=True))

    # Numba reads the parameters of a typer, so each arity needs its own.
    typers: dict[int, Any] = {
        1: lambda a: infer_type(a),
        2: lambda a, b: infer_type(a, b),
        4: lambda a, b, c, d: infer_type(a, b, c, d),
    }
    type_callable(function)(lambda context: typers[arity])
    for argument_types in product((VectorType, types.Number), repeat=arity):
        if function is broadcast or VectorType in argument_types:
            lower_builtin(function, *argument_types)(lower)


def _call_intrinsic(name: str, builder: Any, vector: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    function = get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [vector])


def _select_greater(builder: Any, left: Any, right: Any, if_greater: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), if_greater, otherwise)


def _find_greater_lanes(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _sum_lanes(builder: Any, vector: Any) -> Any:
    lanes = (builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(LANES))
    return reduce(builder.fadd, lanes)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _prefix in "", "i":
        _define_operation(
            getattr(operator, _prefix + _name), 2, getattr(ir.IRBuilder, _instruction)
        )
_define_operation(maximum, 2, lambda builder, a, b: _select_greater(builder, a, b, a, b))
_define_operation(minimum, 2, lambda builder, a, b: _select_greater(builder, b, a, a, b))
_define_operation(abs, 1, partial(_call_intrinsic, "fabs"))
_define_operation(sqrt, 1, partial(_call_intrinsic, "sqrt"))
_define_operation(broadcast, 1, lambda builder, vector: vector)
_define_operation(select_greater, 4, _select_greater)
_define_operation(sum_lanes, 1, _sum_lanes, types.float32)
_define_operation(find_greater_lanes, 2, _find_greater_lanes, types.int64)


def _is_supported(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.layout, array.dtype) == ("C", types.float32)


def _get_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [index])


type_callable(load)(lambda _: lambda array, index: _VECTOR if _is_supported(array) else None)
type_callable(store)(
    lambda _: lambda array, index, vector: types.none if _is_supported(array) else None
)


@lower_builtin(load, types.Array, types.Integer)
def _lower_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_get_address(context, builder, signature, arguments), align=4)


@lower_builtin(store, types.Array, types.Integer, types.Any)
def _lower_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = _convert_to_vector(context, builder, arguments[2], signature.args[2])
    builder.store(vector, _get_address(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()
