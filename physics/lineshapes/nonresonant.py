"""The nonresonant terms of arXiv:1802.05913. Both are real.

The reference mass of 2.4 GeV is unverified. Another value only rescales c0, c1 and c2.
"""

import numpy as np

from argand.arrays import Value
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.channel import Channel


def simple(m: Value, channel: Channel, *, c0: Value, reference_mass: Value = 2.4) -> Value:
    """exp(−c0 q̃²), c0 in 1/GeV².

    q̃ ∝ m I_aa(m) equals the breakup momentum at the reference mass, and stays real below the
    nominal threshold.
    """
    scale = breakup(reference_mass, *channel.masses) / reference_mass
    q = scale * m * channel.phase_space_ratio(m, reference_mass)
    return np.exp(-c0 * q * q)


def full(
    m: Value,
    channel: Channel,
    *,
    b: Value,
    c0: Value,
    c1: Value,
    c2: Value,
    threshold: Value = 0.5,
    reference_mass: Value = 2.4,
) -> Value:
    """(m − threshold)^b exp[−(c0 + c1 t′ + c2 t′²) q̃²], for m above the threshold."""
    slope = c0 + c1 * channel.tprime + c2 * channel.tprime**2
    return (m - threshold) ** b * simple(m, channel, c0=slope, reference_mass=reference_mass)
