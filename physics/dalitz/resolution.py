"""A narrow line shape, as a detector with a Gaussian resolution in the pair's mass sees it.

What is observed at the mass m is the mean ⟨·⟩ of the intensity over the true masses that end up
there, at a fixed helicity angle. If the rest R of the amplitude changes slowly beside the state N,

    ⟨|R + N|²⟩ = |R + ⟨N⟩|² + ⟨|N − ⟨N⟩|²⟩.

So the state interferes through its mean, and its spread about that mean adds incoherently. The
true masses have the weight Gaussian × phase space, which is normalised at each m. What smearing
does to plain phase space at its boundary is thus left to the efficiency.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from argand.arrays import Complexes, Floats
from argand.physics.dalitz.decay import Decay, Pair
from argand.physics.dalitz.quadrature import gauss_nodes

_OBSERVED_NODES = 150  # across the pair's range, with a cubic spline between them
_TRUE_NODES = 32  # for each of those
_REACH = 6  # standard deviations, at which the Gaussian is cut off


def _observed_masses(low: float, high: float, mass: float, scale: float) -> Floats:
    """Masses between `low` and `high`, which crowd within `scale` of the peak's `mass`."""
    first, last = np.arcsinh((np.array([low, high]) - mass) / scale)
    places = (np.arange(_OBSERVED_NODES) + 0.5) / _OBSERVED_NODES
    return mass + scale * np.sinh(first + (last - first) * places)


def _true_masses(ends: Floats, mass: float, width: float) -> tuple[Floats, Floats]:
    """Nodes and weights (interval, node) between `ends` (interval, 2), which resolve the peak."""
    u, weights = gauss_nodes(np.arcsinh((ends - mass) / (width / 2)), _TRUE_NODES)
    return mass + width / 2 * np.sinh(u), weights * np.cosh(u)


def _momentum_product(decay: Decay, pair: Pair, m: Floats) -> Floats:
    """pq in GeV², to which both the phase space over m and the spin factor's Z are proportional."""
    q_squared, p_squared = decay.momenta_squared(m * m, pair)
    return np.sqrt(np.abs(q_squared * p_squared))


def smeared_shape(
    shape: Callable[[Floats], Complexes],
    decay: Decay,
    pair: Pair,
    L: int,
    peak: tuple[float, float],
    sigma: float,
    s: Floats,
) -> tuple[Complexes, Floats]:
    """The mean and the spread of a line shape at the observed squared masses s (n,).

    `shape(s)` gives the value and then its derivatives, (1 + parameter, n). Both results have
    those rows, and a last one for the derivative by `sigma`. The state's spin factor multiplies
    either. `peak` is its mass and width, which like `sigma` are in GeV.
    """
    mass, width = peak
    low, high = decay.mass_range(pair)
    observed = _observed_masses(low, high, mass, width / 2 + sigma)
    ends = np.clip(observed[:, None] + _REACH * sigma * np.array([-1, 1]), low, high)
    true, weights = _true_masses(ends, mass, width)
    momenta = _momentum_product(decay, pair, true)
    squared_pulls = ((true - observed[:, None]) / sigma) ** 2
    weights = weights * np.exp(-squared_pulls / 2) * true * momenta
    weights /= weights.sum(axis=1, keepdims=True)
    mean_pull = (weights * squared_pulls).sum(axis=1, keepdims=True)
    weights_by_sigma = weights * (squared_pulls - mean_pull) / sigma

    spin_ratio = (momenta / _momentum_product(decay, pair, observed)[:, None]) ** L
    values = shape(true.ravel() ** 2).reshape(-1, *true.shape) * spin_ratio
    mean = np.einsum("pot,ot->po", values, weights)
    deviation = values[0] - mean[0, :, None]
    squared = np.abs(deviation) ** 2
    spread = np.sqrt((weights * squared).sum(axis=1))
    spread_slopes = np.einsum("pot,ot->po", values[1:], weights * deviation.conj()).real / spread
    mean_by_sigma = (weights_by_sigma * deviation).sum(axis=1)
    spread_by_sigma = (weights_by_sigma * squared).sum(axis=1) / (2 * spread)

    rows = np.vstack([mean, mean_by_sigma, spread, spread_slopes, spread_by_sigma])
    if not np.isfinite(rows).all():  # the fit has left the range in which the shape has a value
        at_s = np.full((len(rows), len(s)), np.nan, complex)
    else:
        at_s = CubicSpline(observed, rows, axis=1)(np.sqrt(s))
    means, spreads = np.split(at_s, 2)
    return means, spreads.real
