"""Three-pion phase space, dφ₃ ∝ (p k/m) dm_ξ dΩ dΩ_H: its integrals, and events from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import map_coordinates
from scipy.special import roots_legendre

from argand.arrays import Floats, Value
from argand.physics.frames import chain_momenta
from argand.physics.kinematics import KAON, PION, breakup
from argand.physics.three_pion.amplitudes import decay_amplitudes
from argand.physics.three_pion.isobars import Isobar, IsobarSet
from argand.physics.three_pion.waves import Wave

THRESHOLD = 3 * PION

_MASS_NODES = 32  # in m_ξ, on either side of the KK̄ cusp
_COSINE_NODES = 48  # in cos θ_H
_ANY_ANGLE = 0.5  # for cos θ, φ and φ_H, on which the mean over the spin states does not depend
_LEAST_REACH = 2.5  # GeV up to which every curve of I_aa(m) is valid
_CEILING = 0.51  # p k stays below this part of the product of the two maxima, at any mass

# The table of quantiles. Its rows are even in threshold/m, between two margins off 0 and 1.
_TABLE_ROWS = 129
_HEAVY_MARGIN = 1e-3
_THRESHOLD_MARGIN = 1e-6
_TABLE_STEPS = 512  # of the pair's mass
_POINTS_PER_STEP = 8  # at which phase space is summed


def _breakups(m: Value, m_isobar: Floats) -> tuple[Floats, Floats]:
    """The momenta p of X → isobar π and k of isobar → ππ, each in its parent's frame."""
    return breakup(m, m_isobar, PION), breakup(m_isobar, PION, PION)


def _isobar_mass_nodes(m: float, points: int) -> tuple[Floats, Floats]:
    """Nodes and weights in m_ξ that crowd at both ends and at the KK̄ cusp of the f0(980)."""
    edges = [2 * PION, m - PION]
    if m - PION > 2 * KAON:
        edges.insert(1, 2 * KAON)
    x, weights = roots_legendre(points)
    angle = np.pi * (x + 1) / 2
    widths = np.diff(edges)[:, None]
    nodes = np.array(edges[:-1])[:, None] + widths * (1 - np.cos(angle)) / 2
    return nodes.ravel(), (widths * weights * np.sin(angle) * np.pi / 4).ravel()


def phase_space_volume(m: float) -> float:
    """V(m) = ∫dm_ξ p k/m, in GeV²."""
    nodes, weights = _isobar_mass_nodes(m, _MASS_NODES)
    p, k = _breakups(m, nodes)
    return float(weights @ (p * k) / m)


def _spin_states(wave: Wave) -> list[Wave]:
    """The 2J + 1 waves that differ from this one at most in M and the reflectivity."""
    states = [replace(wave, M=0, reflectivity=wave.parity * (-1) ** (wave.J + 1))]
    for M in range(1, wave.J + 1):
        states.append(replace(wave, M=M, reflectivity=1))
        states.append(replace(wave, M=M, reflectivity=-1))
    return states


def phase_space_integrals(masses: Floats, waves: Sequence[Wave], constants: IsobarSet) -> Floats:
    """I_aa(m) = ∫dm_ξ (p k/m) ⟨|Ψ̄_a|²⟩, the mean being over all angles. Shape (wave, mass).

    The mean over the 2J + 1 spin states does not depend on the orientation of the three pions,
    which leaves two dimensions. By Bose symmetry, |Ψ̄|² may be replaced by |A₁|² + Re A₁A₂*.
    """
    states = list(dict.fromkeys(state for wave in waves for state in _spin_states(wave)))
    members = [[states.index(state) for state in _spin_states(wave)] for wave in waves]
    cosines, cosine_weights = roots_legendre(_COSINE_NODES)
    integrals = np.empty((len(waves), len(masses)))
    for i, m in enumerate(masses):
        nodes, node_weights = _isobar_mass_nodes(m, _MASS_NODES)
        m_isobar = np.repeat(nodes, len(cosines))
        p, k = _breakups(m, m_isobar)
        angles = np.full((4, len(p)), _ANY_ANGLE)
        angles[2] = np.tile(cosines, len(nodes))
        momenta = chain_momenta(m_isobar, p, k, angles, PION)
        first = decay_amplitudes(momenta, states, constants, chains=[0])
        second = decay_amplitudes(momenta, states, constants, chains=[1])
        weights = np.outer(node_weights, cosine_weights).ravel() * p * k / m
        by_state = (first * (first + second).conj()).real @ weights
        integrals[:, i] = [by_state[indices].mean() for indices in members]
    return integrals


@dataclass(frozen=True, eq=False)
class PhaseSpaceCurve:
    """A smooth I_aa(m): a cubic spline of ln I against ln(m − threshold)."""

    knots: Floats
    coefficients: Floats

    def __call__(self, m: Value) -> Value:
        x = np.log(m - THRESHOLD)
        i = np.searchsorted(self.knots[1:-1], x)
        step = x - self.knots[i]
        c = self.coefficients[:, i]
        return np.exp(((c[0] * step + c[1]) * step + c[2]) * step + c[3])


def phase_space_curves(
    waves: Sequence[Wave], constants: IsobarSet, highest: float
) -> list[PhaseSpaceCurve]:
    """I_aa(m) of each wave, valid from threshold to the mass `highest`."""
    isobars = tuple(constants.isobars.items())
    return _curves(tuple(waves), constants.q_r, isobars, max(highest, _LEAST_REACH))


@lru_cache(maxsize=8)
def _curves(
    waves: tuple[Wave, ...], q_r: float, isobars: tuple[tuple[str, Isobar], ...], highest: float
) -> list[PhaseSpaceCurve]:
    """`phase_space_curves`, with arguments that a cache can hash."""
    near_threshold = THRESHOLD + np.geomspace(0.002, 0.06, 6)
    light = np.arange(0.50, 1.045, 0.02)
    near_f0_pi_threshold = np.arange(1.05, 1.197, 0.005)
    heavy = np.arange(1.2, highest + 0.06, 0.03)
    masses = np.concatenate([near_threshold, light, near_f0_pi_threshold, heavy])
    knots = np.log(masses - THRESHOLD)
    logarithms = np.log(phase_space_integrals(masses, waves, IsobarSet(q_r, dict(isobars))))
    return [PhaseSpaceCurve(knots, CubicSpline(knots, values).c) for values in logarithms]


def draw_pair_masses(m: Floats, rng: np.random.Generator) -> Floats:
    """The masses of one ππ pair, as phase space has them at the 3π masses m (n,)."""
    m_isobar = np.empty(len(m))
    todo = np.arange(len(m))
    ceiling = _CEILING * breakup(m, 2 * PION, PION) * breakup(m - PION, PION, PION)
    while len(todo):
        parent = m[todo]
        trial = 2 * PION + rng.random(len(todo)) * (parent - THRESHOLD)
        p, k = _breakups(parent, trial)
        kept = rng.random(len(todo)) * ceiling[todo] < p * k
        m_isobar[todo[kept]] = trial[kept]
        todo = todo[~kept]
    return m_isobar


@lru_cache(maxsize=1)
def _quantile_table() -> Floats:
    """The share of phase space below each even step of a pair's mass, shape (3π mass, step + 1).

    The shares are good to 10⁻⁴.
    """
    m = THRESHOLD / np.linspace(_HEAVY_MARGIN, 1 - _THRESHOLD_MARGIN, _TABLE_ROWS)[:, None]
    points = _TABLE_STEPS * _POINTS_PER_STEP
    p, k = _breakups(m, 2 * PION + (m - THRESHOLD) * (np.arange(points) + 0.5) / points)
    shares = np.cumsum(p * k, axis=1)[:, _POINTS_PER_STEP - 1 :: _POINTS_PER_STEP]
    return np.pad(shares / shares[:, -1:], ((0, 0), (1, 0)))


def pair_mass_quantiles(m: Floats, m_isobar: Floats) -> Floats:
    """The share (n,) of phase space at each 3π mass m in which a pair is lighter than this."""
    row = (THRESHOLD / m - _HEAVY_MARGIN) / (1 - _HEAVY_MARGIN) * (_TABLE_ROWS - 1)
    column = (m_isobar - 2 * PION) / (m - THRESHOLD) * _TABLE_STEPS
    return map_coordinates(_quantile_table(), [row, column], order=1, mode="nearest")


def generate_decays(m: Floats, m_isobar: Floats, rng: np.random.Generator) -> Floats:
    """Momenta (n, 2, 3) of the two π⁻, with the first in a pair of this mass, at uniform angles."""
    angles = rng.uniform(-1, 1, (4, len(m))) * np.array([1, np.pi, 1, np.pi])[:, None]
    return chain_momenta(m_isobar, *_breakups(m, m_isobar), angles, PION)
