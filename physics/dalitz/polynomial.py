"""CLEO-c's efficiency and background over the Dalitz plot, arXiv:0802.4214, Eqs. (6) and (7)."""

import numpy as np

from argand.arrays import Floats, Value
from argand.physics.dalitz.decay import PAIRS, Decay, Pair

_LEAST_DISTANCE = 1e-12  # GeV²; keeps T above zero at the tips, where its logarithm is needed


def threshold_polynomial(
    points: Floats,
    decay: Decay,
    *,
    x1: Value = 0.0,
    x2: Value = 0.0,
    x3: Value = 0.0,
    xy: Value = 0.0,
    xyn: Value = 0.0,
    threshold_xy: Value = None,
    threshold_z: Value = None,
    centre: Value = 1.5,
) -> Value:
    """[1 + x1 (x + y) + x2 (x² + y²) + x3 (x³ + y³) + xy·xy + xyn·xy (x + y)] T(s) T(t) T(u).

    s, t and u are m12², m13² and m23²; x = s − centre and y = t − centre, in GeV².
    T(v) = sin(min(π · threshold · (v_max − v), π/2)), or 1 with no threshold. The paper prints
    T without the factor π, but its efficiency correction and its projections both need it.
    """
    x, y = points[0] - centre, points[1] - centre
    value = (
        1 + x1 * (x + y) + x2 * (x * x + y * y) + x3 * (x**3 + y**3) + x * y * (xy + xyn * (x + y))
    )
    for pair, threshold in zip(PAIRS, (threshold_xy, threshold_xy, threshold_z), strict=True):
        if threshold is not None:
            _, highest = decay.limits(pair)
            distance = np.maximum(highest - decay.square(points, pair), _LEAST_DISTANCE)
            value = value * np.sin(np.pi * np.minimum(threshold * distance, 0.5))
    return value


def threshold_squares(
    decay: Decay, threshold_xy: float | None, threshold_z: float | None
) -> dict[Pair, float]:
    """For each pair that has a factor T, the squared mass in GeV² above which it falls below 1."""
    squares = {}
    for pair, threshold in zip(PAIRS, (threshold_xy, threshold_xy, threshold_z), strict=True):
        if threshold:
            _, highest = decay.limits(pair)
            squares[pair] = highest - 0.5 / threshold
    return squares
