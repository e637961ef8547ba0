"""Moving a candidate of another mass onto the parent's Dalitz plot."""

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.decay import Decay

_NEWTON_STEPS = 12  # the sum of the energies is convex in the scale, so they always converge


def candidate_mass(decay: Decay, squares: Floats) -> Floats:
    """The mass (n,) in GeV, from m12², m13² and m23² (3, n) in GeV². It is 0 if they have none."""
    return np.sqrt(np.maximum(squares.sum(axis=0) - np.square(decay.masses).sum(), 0))


def constrain_mass(decay: Decay, squares: Floats) -> Floats:
    """The points (2, n) of candidates with m12², m13² and m23² (3, n), at the parent's mass.

    In the candidate's frame, the three momenta are scaled by one factor until the energies add up
    to that mass. The angles between them stay, so the boundary is mapped onto the boundary.
    """
    mass = candidate_mass(decay, squares)
    daughters = np.square(decay.masses)[:, None]
    # Reversed, the squares are those of the pair that leaves out each daughter in turn.
    energies = (mass**2 + daughters - squares[::-1]) / (2 * mass)
    momenta_squared = np.maximum(energies**2 - daughters, 0)
    scale = np.ones(len(mass))
    for _ in range(_NEWTON_STEPS):
        energies = np.sqrt(daughters + scale**2 * momenta_squared)
        slope = scale * (momenta_squared / energies).sum(axis=0)
        scale = scale - (energies.sum(axis=0) - decay.parent) / slope
    energies = np.sqrt(daughters + scale**2 * momenta_squared)
    _, m13_squared, m12_squared = decay.parent**2 + daughters - 2 * decay.parent * energies
    return np.array([m12_squared, m13_squared])
