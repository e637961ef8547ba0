"""The P-wave shape of Gounaris and Sakurai, Phys. Rev. Lett. 21, 244."""

import numpy as np

from argand.arrays import Value
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.breit_wigner import width_ratio
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.continuation import continued_breakup


def _h(m: Value, q: Value, daughter: float) -> Value:
    """h = 2q/(π m) ln[(m + 2q)/2μ], for daughters of mass μ and momentum q."""
    return 2 * q / (np.pi * m) * np.log((m + 2 * q) / (2 * daughter))


def gounaris_sakurai(m: Value, channel: Channel, *, mass: Value, width: Value) -> Value:
    """(1 + d Γ₀/m₀)/(m₀² − m² + f − i m₀Γ), with the mean of the two daughter masses.

    f has q² before h − h₀, as in the original. Eq. (9) of arXiv:1509.06628 prints q₀² there.
    """
    mean = sum(channel.masses) / 2
    q = continued_breakup(m, *channel.masses)
    q0 = breakup(mass, *channel.masses)
    h = _h(m, q, mean)
    h0 = _h(mass, q0, mean)
    slope = h0 * (1 / (8 * q0**2) - 1 / (2 * mass**2)) + 1 / (2 * np.pi * mass**2)  # dh/dm² at m₀
    d = mass / q0 * (1.5 * mean**2 * h0 / q0**2 + (0.5 - mean**2 / q0**2) / np.pi)
    offset = mass * mass - m * m
    f = width * mass**2 / q0**3 * (q * q * (h - h0) + q0**2 * slope * offset)
    return (1 + d * width / mass) / (offset + f - 1j * mass * width * width_ratio(m, mass, channel))
