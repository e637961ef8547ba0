"""How many events each sample of a toy gets."""

from collections.abc import Mapping

import numpy as np

from argand.arrays import Floats


def luminosity_shares(luminosities: Mapping[str, float]) -> dict[str, float]:
    """By name, each sample's part of the total luminosity."""
    total = sum(luminosities.values())
    return {name: luminosity / total for name, luminosity in luminosities.items()}


def poisson_size(yields: Floats, rng: np.random.Generator) -> int:
    """A random number of events, for a sample whose signal and backgrounds have these `yields`."""
    return int(rng.poisson(yields.sum()))
