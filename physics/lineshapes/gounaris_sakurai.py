"""The P-wave shape of Gounaris and Sakurai, Phys. Rev. Lett. 21, 244."""

import numpy as np

from argand.arrays import Value
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.breit_wigner import width_ratio
from argand.physics.lineshapes.channel import Channel


def gounaris_sakurai(m: Value, channel: Channel, *, mass: Value, width: Value) -> Value:
    """(1 + d Γ₀/m₀)/(m₀² − m² + f − i m₀Γ), with the mean of the two daughter masses.

    f has q² before h − h₀, as in the original. Eq. (9) of arXiv:1509.06628 prints q₀² there.
    """
    mean, q, q0 = sum(channel.masses) / 2, *(breakup(x, *channel.masses) for x in (m, mass))
    h, h0 = (
        2 * k / (np.pi * x) * np.log((x + 2 * k) / (2 * mean)) for x, k in ((m, q), (mass, q0))
    )
    slope = h0 * (1 / (8 * q0**2) - 1 / (2 * mass**2)) + 1 / (2 * np.pi * mass**2)
    d = mass / q0 * (1.5 * mean**2 * h0 / q0**2 + (0.5 - mean**2 / q0**2) / np.pi)
    offset = mass * mass - m * m
    f = width * mass**2 / q0**3 * (q * q * (h - h0) + q0**2 * slope * offset)
    return (1 + d * width / mass) / (offset + f - 1j * mass * width * width_ratio(m, mass, channel))
