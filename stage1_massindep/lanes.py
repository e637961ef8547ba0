"""`WIDTH` float32 numbers that a kernel handles as one, in two of the processor's vector registers.

A compiler vectorises a loop by itself, but then keeps its sums in memory. These stay in registers.
They add, subtract and multiply with the usual operators, and exist only inside kernels.

numba does not notice an edit here, so delete its cache after one.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


def _register_width() -> int:
    """How many float32 numbers one vector register holds, on the processor that numba compiles for.

    Its cache is by those same features, so a kernel never meets another width than its own.
    """
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    if "+avx512f" in features:
        return 16
    return 8 if "+avx" in features else 4


WIDTH = 2 * _register_width()
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)
_POINTER = ir.IntType(8).as_pointer()
_FUSED = ["contract"]  # lets a product and a sum be one instruction


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(f"{WIDTH} lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _define(symbol: Any, instruction: str) -> None:
    """Let an operator on two lanes be this LLVM instruction."""

    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda a, b: _LANES if a == b == _LANES else None

    @lower_builtin(symbol, _LANES, _LANES)
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=_FUSED)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of the lanes at `values[1]` in the array `values[0]`, taken to be flat."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """array.flat[at : at + WIDTH] of a contiguous float32 array, with no check of its bounds."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _LANES(types.Array(types.float32, array.ndim, "C"), types.intp), code


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(types.Array(types.float32, array.ndim, "C"), types.intp, _LANES), code


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the line of the cache that has array.flat[at], and do not wait for it."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), _POINTER)
        kind = ir.FunctionType(ir.VoidType(), [_POINTER, _INDEX, _INDEX, _INDEX])
        function = builder.module.declare_intrinsic("llvm.prefetch", [_POINTER], kind)
        for_reading, second_level, of_data = _INDEX(0), _INDEX(2), _INDEX(1)
        builder.call(function, [address, for_reading, second_level, of_data])

    return types.none(types.Array(types.float32, array.ndim, "C"), types.intp), code


def _shuffled(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(places))(places))


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in all lanes."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], _INDEX(0))
        return _shuffled(builder, first, [0] * WIDTH)

    return _LANES(types.float32), code


@intrinsic
def add_up(_: Any, lanes: Any) -> Any:
    """The sum over the lanes."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector,) = values
        while half := vector.type.count // 2:
            lower = _shuffled(builder, vector, list(range(half)))
            upper = _shuffled(builder, vector, list(range(half, 2 * half)))
            vector = builder.fadd(lower, upper)
        return builder.extract_element(vector, _INDEX(0))

    return types.float32(_LANES), code
