"""The one set of options for loops that Numba compiles."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, SupportsIndex, cast

import numba
from llvmlite import ir
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload

# Every fast-math flag except "no NaN" and "no infinity": validation and masks rely on both.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def compiled[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    compile_function = partial(
        numba.njit, nogil=True, error_model="numpy", fastmath=_FAST_MATH, **options
    )
    # Numba raises if no cache directory is writable. Each process then compiles for itself.
    with suppress(RuntimeError):
        return cast(Function, compile_function(cache=True)(function))
    return cast(Function, compile_function()(function))


def compiled_without_allocation[Function: Callable[..., Any]](function: Function) -> Function:
    """For inner loops that create no array, and so need no atomic reference counts."""
    return compiled(function, _nrt=False)


def compiled_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """For functions that return a SIMD vector, which a call would pass through memory."""
    return compiled(function, _nrt=False, forceinline=True)


def count_trailing_zeros(bits: Any) -> int:
    return int(bits & -bits).bit_length() - 1


def prefetch(array: Any, index: SupportsIndex) -> None:
    """In compiled code, start loading the cache line at a flat `index` of a contiguous array."""


@intrinsic
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = target.make_array(signature.args[0])(target, builder, arguments[0]).data
        byte_pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch",
            [byte_pointer],
            ir.FunctionType(ir.VoidType(), [byte_pointer, *[int32] * 3]),
        )
        address = builder.bitcast(builder.gep(data, [arguments[1]]), byte_pointer)
        # A read of data, with high locality.
        builder.call(function, [address, int32(0), int32(3), int32(1)])
        return target.get_dummy_value()

    return numba.void(array, numba.int64), generate


overload(count_trailing_zeros, strict=False)(lambda bits: lambda bits: trailing_zeros(bits))  # type: ignore[call-arg]
overload(prefetch, strict=False)(lambda array, index: lambda array, index: _prefetch(array, index))  # type: ignore[call-arg]
