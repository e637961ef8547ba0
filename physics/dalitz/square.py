"""The square Dalitz plot of Laura++: m′ = arccos(2 (m − m₋)/(m₊ − m₋) − 1)/π, and θ′ = θ/π."""

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.decay import Decay, Pair


def to_square(decay: Decay, pair: Pair, points: Floats) -> Floats:
    """The coordinates m′ and θ′ (2, n) of a pair, at the points (2, n) of the Dalitz plot."""
    low, high = decay.mass_range(pair)
    x = 2 * (np.sqrt(decay.square(points, pair)) - low) / (high - low) - 1
    return np.arccos([np.clip(x, -1, 1), decay.cosine(points, pair)]) / np.pi


def from_square(decay: Decay, pair: Pair, square: Floats) -> tuple[Floats, Floats]:
    """The points (2, n) at these m′ and θ′, and the Jacobian |∂(m12², m13²)/∂(m′, θ′)| in GeV⁴."""
    low, high = decay.mass_range(pair)
    x, cosine = np.cos(np.pi * square)
    points, area = decay.at(low + (high - low) * (1 + x) / 2, cosine, pair)
    return points, area * np.pi**2 * (high - low) / 2 * np.sin(np.pi * square).prod(axis=0)
