"""Two-body kinematics at a complex mass, which takes a line shape to its poles. GeV throughout."""

import numpy as np

from argand.arrays import Value
from argand.physics.kinematics import breakup, breakup_squared


def continued_breakup(m: Value, a: float, b: float) -> Value:
    """The momentum q of m → a b. At one complex m it is continued from above the threshold.

    So a mass below the real axis lies on the second sheet of this decay.
    """
    if not isinstance(m, complex):
        return breakup(m, a, b)
    above = m - (a + b)
    return np.sqrt(above) * np.sqrt(breakup_squared(m, a, b) / above)


def continued_phase_space(m: complex, a: float, b: float, *, origin: float) -> complex:
    """ρ = 2q/m at a complex m, continued from the real mass `origin`.

    So a decay that is open there is on its second sheet, and a closed one on its first.
    """
    if origin > a + b:
        return 2 * continued_breakup(m, a, b) / m
    return 2j * np.sqrt(-breakup_squared(m, a, b)) / m
