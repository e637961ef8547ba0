"""The functions and constants that an expression may use."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Function:
    """A function of columns, and the numbers of `arguments` that it takes.

    `keeps_type` says that the result is one of its arguments, up to the sign.
    """

    compute: Callable[..., Any]
    arguments: range = range(1, 2)
    keeps_type: bool = False


_NONE = range(1)
_TWO = range(2, 3)
_SEVERAL = range(2, 100)

FUNCTIONS = {
    "abs": Function(np.abs, keeps_type=True),
    "min": Function(lambda *values: reduce(np.minimum, values), _SEVERAL, keeps_type=True),
    "max": Function(lambda *values: reduce(np.maximum, values), _SEVERAL, keeps_type=True),
    "sqrt": Function(np.sqrt),
    "sq": Function(np.square),
    "pow": Function(np.power, _TWO),
    "hypot": Function(np.hypot, _TWO),
    "exp": Function(np.exp),
    "log": Function(np.log),
    "log2": Function(np.log2),
    "log10": Function(np.log10),
    "sin": Function(np.sin),
    "cos": Function(np.cos),
    "tan": Function(np.tan),
    "asin": Function(np.arcsin),
    "acos": Function(np.arccos),
    "atan": Function(np.arctan),
    "atan2": Function(np.arctan2, _TWO),
    "sinh": Function(np.sinh),
    "cosh": Function(np.cosh),
    "tanh": Function(np.tanh),
    "asinh": Function(np.arcsinh),
    "acosh": Function(np.arccosh),
    "atanh": Function(np.arctanh),
    "floor": Function(np.floor),
    "ceil": Function(np.ceil),
    "sign": Function(np.sign),
    "degrees": Function(np.degrees),
    "radians": Function(np.radians),
    "isnan": Function(np.isnan),
    "isfinite": Function(np.isfinite),
    "len": Function(len),
    "pi": Function(lambda: np.pi, _NONE),
    "degtorad": Function(lambda: np.pi / 180, _NONE),
    "radtodeg": Function(lambda: 180 / np.pi, _NONE),
}
CONSTANTS = dict.fromkeys(["pi", "M_PI", "np.pi", "numpy.pi", "math.pi"], np.pi)

_SYNONYMS = {
    "fabs": "abs",
    "power": "pow",
    "minimum": "min",
    "maximum": "max",
    "finite": "isfinite",
    "length$": "len",
}


def function_name(written: str) -> str:
    """Our name for a function as ROOT, C++ or NumPy spells it."""
    name = re.sub(r"^(tmath::|std::|np\.|numpy\.|math\.)", "", written.lower())
    name = re.sub(r"^arc", "a", name)
    return _SYNONYMS.get(name, name)
