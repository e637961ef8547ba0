"""Binned results that are written down by hand, so that what a plot must show is known."""

import numpy as np

from argand.datasets.amplitude_table import rank_one_result
from argand.datasets.store import CELL
from argand.stage2_resfit.measurement import with_spin_density

A, B, C = NAMES = "1++ 0+ rho(770) pi S", "1++ 1+ f0(980) pi P", "2++ 1+ rho(770) pi D"
ERROR = 0.5  # of each Re T and Im T, with no correlations
OVERLAP = 0.3 + 0.1j  # the integral of A and B
EDGES = np.linspace(1.0, 1.6, 31)


def resonance(mass):
    return 3 / (1.3**2 - mass**2 - 1j * 1.3 * 0.11)


def steady(mass):
    """The amplitudes (mass, wave): two constants, and a resonance."""
    return np.column_stack([np.full(len(mass), 10), np.full(len(mass), 3 + 4j), resonance(mass)])


def known_waves(amplitudes=steady, edges=EDGES, names=NAMES):
    """Two t′ bins, of which the second has twice the amplitudes of the first."""
    first = amplitudes((edges[1:] + edges[:-1]) / 2).astype(complex)
    values = np.array([first, 2 * first])
    cells, size = values.shape[:2], len(names)
    covariance = np.tile(ERROR**2 * np.eye(2 * size), (*cells, 1, 1))
    integral = np.tile(np.eye(size, dtype=complex), (*cells, 1, 1))
    integral[..., 0, 1], integral[..., 1, 0] = OVERLAP, np.conj(OVERLAP)
    tprime, mass = np.array([[0.1, 0.2], [0.2, 0.6]]), np.column_stack([edges[:-1], edges[1:]])
    sectors = dict.fromkeys(names, "positive")
    waves = with_spin_density(rank_one_result(tprime, mass, sectors, values, covariance, "fit"))
    return waves.assign(integral=((*CELL, "wave", "wave_b"), integral))


def known_fit(waves, shares=(0.5, 0.25, 1e-6)):
    """A fit that equals the waves. Its components have these shares of each intensity."""
    intensities = np.einsum("tmaa->tma", waves["rho"].values).real
    fit = waves[["rho", "amplitude"]].rename(rho="model_rho", amplitude="model_amplitude")
    parts = np.multiply.outer(shares, intensities)
    fit = fit.copy(deep=True).assign(component_intensity=(("component", *CELL, "wave"), parts))
    names = ["a1(1260)", "a2(1320)", "a1(1640)"][: len(shares)]
    return fit.assign_coords(component=names, resonant=("component", [True] * len(shares)))


def points(ax, number=0):
    """The x, y and error of y of a panel's set of points."""
    line, _, bars = ax.containers[number]
    errors = [np.ptp(segment[:, 1]) / 2 for segment in bars[-1].get_segments()]
    return *(np.asarray(x, float) for x in line.get_data()), np.array(errors)


def curves(ax):
    """The x and y of each line of a panel, the fit's total first."""
    return [line.get_data() for line in ax.lines if line.get_linestyle() == "-"]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]
