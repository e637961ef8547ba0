"""A wave's phase space, remembered at the masses at which a fit asks for it in every step."""

from collections.abc import Callable

import numpy as np

from argand.arrays import Floats, Value


class KnownPhaseSpace:
    """The `function` I_aa(m), which is evaluated only once at the array `mass`.

    It also remembers the last single mass, since a shape's reference mass seldom changes.
    """

    def __init__(self, function: Callable[[Value], Value], mass: Floats) -> None:
        self._function = function
        self._mass = mass
        self._at_mass: Floats | None = None
        self._last: tuple[float, Value] = np.nan, np.nan

    def __call__(self, m: Value) -> Value:
        if m is self._mass:
            if self._at_mass is None:
                self._at_mass = self._function(m)
            return np.copy(self._at_mass)  # a user's shape may write into it
        if not isinstance(m, float):
            return self._function(m)
        reference, value = self._last
        if m != reference:
            value = self._function(m)
            self._last = m, value
        return value
