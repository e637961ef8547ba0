"""Smooth factors that make a distribution flat in mass within one bin.

The model gives events per unit of mass, for decay amplitudes of mean square 1 at every mass. But
Monte Carlo may be generated with any spectrum, and a reaction's Ψ may have any size. So both get a
factor exp Σ_j λ_j P_j(m), with Legendre polynomials P, which gives the generated events the first
moments of a flat distribution.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from argand.arrays import Floats, Ints

STEPS = 512  # of the histograms of a bin's generated masses
_EVENTS_FOR_DEGREE = 30, 200  # generated events that a slope needs, and a curvature
_WIDEST_GAP = 20  # mean distances between events; a wider gap at an edge is the end of the sample
_ITERATIONS = 50
_TOLERANCE = 1e-10


def step_of(mass: Floats, edges: tuple[float, float]) -> Ints:
    """The step of the histograms that each mass falls into, in a bin with these `edges`."""
    low, high = edges
    return np.clip(((mass - low) / (high - low) * STEPS).astype(int), 0, STEPS - 1)


@dataclass(frozen=True)
class Span:
    """The steps from `first` to before `end` that the generated events of a bin cover.

    That is all of the bin, unless a threshold or a cut lies in it. `degree` is that of the factors.
    """

    edges: tuple[float, float]
    first: int
    end: int
    degree: int

    @property
    def share(self) -> float:
        """The part of the bin's width that is covered."""
        return (self.end - self.first) / STEPS

    @property
    def norms(self) -> Floats:
        """The mean of each P_j² over the bin, with zero outside the span."""
        return self.share / (2 * np.arange(self.degree + 1) + 1)

    @property
    def step_masses(self) -> Floats:
        """The centre of each step of the bin in GeV."""
        low, high = self.edges
        return low + (high - low) * (np.arange(STEPS) + 0.5) / STEPS

    def polynomials(self, mass: Floats) -> Floats:
        """The P_j (n, j) at these masses in GeV."""
        low, high = self.edges
        steps = (mass - low) / (high - low) * STEPS
        places = 2 * (steps - self.first) / (self.end - self.first) - 1
        return legendre.legvander(np.clip(places, -1, 1), self.degree)

    def factors(self, mass: Floats, coefficients: Floats) -> Floats:
        """The factors (…, n) at these masses, for the `coefficients` λ (…, j)."""
        return np.exp(coefficients @ self.polynomials(mass).T)

    def flatten(self, histogram: Floats) -> Floats:
        """The λ (j,) that make a histogram (step,) of positive sum flat, with a mean of 1.

        If no such factor exists, as when all events have one mass, it is only normalised.
        """
        polynomials = self.polynomials(self.step_masses)
        moments = np.zeros(self.degree + 1)
        moments[0] = self.share
        constant = np.zeros(self.degree + 1)
        constant[0] = np.log(self.share / histogram.sum())
        coefficients = constant.copy()
        for _ in range(_ITERATIONS):  # of Newton's method, with steps of at most 1
            weighted = polynomials.T * histogram * np.exp(polynomials @ coefficients)
            misses = weighted.sum(axis=1) - moments
            if np.abs(misses).max() < _TOLERANCE:
                return coefficients
            step = np.linalg.lstsq(weighted @ polynomials, misses, rcond=None)[0]
            coefficients -= step / max(np.abs(step).max(), 1)
        return constant


def span_of(edges: tuple[float, float], rows: Ints) -> Span:
    """The span of a bin, from the generated `rows` (sample, step) of samples that have any."""
    filled = np.flatnonzero(rows.any(axis=0))
    widest = _WIDEST_GAP * STEPS / rows.sum()
    first = filled[0] if filled[0] > widest else 0
    end = filled[-1] + 1 if STEPS - filled[-1] - 1 > widest else STEPS
    fewest = rows.sum(axis=1).min()
    degree = sum(fewest >= needed for needed in _EVENTS_FOR_DEGREE)
    return Span(edges, int(first), int(end), int(degree))
