"""Exact first derivatives of a function that is written in plain NumPy.

A `Dual` carries its derivatives with respect to real parameters through each operation by the
chain rule. So a line shape is written once, and needs no hand-made derivative.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from argand.arrays import Value

_RELATIVE_STEP = 1e-6  # of a central difference
_LEAST_SIZE = 0.01  # that a parameter near zero counts as, for that step


def _modulus(z: Value, result: Value, d: Value) -> Value:
    """The derivative of |z|, given that of z. It is taken as zero at z = 0."""
    return np.real(np.conj(z) * d) / np.where(result == 0, 1, result)


# The chain rule of f = ufunc(a) or ufunc(a, b), as one function for each argument. It takes the
# arguments, the result f and that argument's derivative d, and gives its part of the derivative.
_RULES: dict[np.ufunc, tuple[Callable[..., Value], ...]] = {
    np.add: (lambda a, b, f, d: d, lambda a, b, f, d: d),
    np.subtract: (lambda a, b, f, d: d, lambda a, b, f, d: -d),
    np.multiply: (lambda a, b, f, d: d * b, lambda a, b, f, d: d * a),
    np.true_divide: (lambda a, b, f, d: d / b, lambda a, b, f, d: -d * f / b),
    np.power: (
        lambda a, b, f, d: d * b * a ** (b - (b != 0)),
        lambda a, b, f, d: d * f * np.log(np.where(a == 0, 1, a)),
    ),
    np.maximum: (lambda a, b, f, d: d * (a >= b), lambda a, b, f, d: d * (a < b)),
    np.minimum: (lambda a, b, f, d: d * (a <= b), lambda a, b, f, d: d * (a > b)),
    np.arctan2: (
        lambda a, b, f, d: d * b / (a * a + b * b),
        lambda a, b, f, d: -d * a / (a * a + b * b),
    ),
    np.negative: (lambda a, f, d: -d,),
    np.conjugate: (lambda a, f, d: np.conj(d),),
    np.absolute: (_modulus,),
    np.square: (lambda a, f, d: 2 * a * d,),
    np.sqrt: (lambda a, f, d: d / np.where(f == 0, np.inf, 2 * f),),
    np.exp: (lambda a, f, d: d * f,),
    np.log: (lambda a, f, d: d / a,),
    np.sin: (lambda a, f, d: d * np.cos(a),),
    np.cos: (lambda a, f, d: -d * np.sin(a),),
    np.tanh: (lambda a, f, d: d * (1 - f * f),),
    np.arctan: (lambda a, f, d: d / (1 + a * a),),
    np.deg2rad: (lambda a, f, d: np.deg2rad(d),),
}
_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}


class Dual(NDArrayOperatorsMixin):
    """A value and its derivatives by parameter name. Other operations raise TypeError."""

    def __init__(self, value: Value, derivatives: dict[str, Value]) -> None:
        self.value = value
        self.derivatives = derivatives

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("a Dual cannot become an array")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, **kwargs: Any) -> Value:
        if method != "__call__" or kwargs or not (ufunc in _RULES or ufunc in _COMPARISONS):
            return NotImplemented
        values = [plain(x) for x in inputs]
        result = ufunc(*values)
        if ufunc in _COMPARISONS:
            return result
        derivatives: dict[str, Value] = {}
        for x, rule in zip(inputs, _RULES[ufunc], strict=True):
            for name, d in _derivatives(x).items():
                term = rule(*values, result, d)
                derivatives[name] = derivatives[name] + term if name in derivatives else term
        return Dual(result, derivatives)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Value:
        if function is np.searchsorted:
            return function(*map(plain, args), **kwargs)
        if function is not np.where:
            return NotImplemented
        condition, a, b = args
        da, db = _derivatives(a), _derivatives(b)
        derivatives = {k: np.where(condition, da.get(k, 0.0), db.get(k, 0.0)) for k in da | db}
        return Dual(np.where(condition, plain(a), plain(b)), derivatives)


def plain(x: Value) -> Value:
    """The value without its derivatives."""
    return x.value if isinstance(x, Dual) else x


def _derivatives(x: Value) -> dict[str, Value]:
    return x.derivatives if isinstance(x, Dual) else {}


def _central_difference(
    function: Callable[..., Value], values: Mapping[str, float], name: str
) -> Value:
    """The numerical derivative of function(**values) with respect to one keyword."""
    step = _RELATIVE_STEP * max(abs(values[name]), _LEAST_SIZE)
    above = function(**{**values, name: values[name] + step})
    below = function(**{**values, name: values[name] - step})
    return (above - below) / (2 * step)


def differentiate(
    function: Callable[..., Value], values: Mapping[str, float], free: Sequence[str]
) -> tuple[Value, list[Value]]:
    """function(**values), and its derivative with respect to each of the `free` keywords.

    The derivatives broadcast against the value. A function that `Dual` cannot follow, such as a
    user's own with a special function in it, is differentiated by central differences.
    """
    duals = {name: Dual(values[name], {name: 1.0}) for name in free}
    try:
        result = function(**{**values, **duals})
    except (TypeError, AttributeError):
        return function(**values), [_central_difference(function, values, name) for name in free]
    return plain(result), [_derivatives(result).get(name, 0.0) for name in free]
