"""Events from three-pion phase space, dφ₃ ∝ (p k/m) dm_ξ dΩ dΩ_H, and the knots of its curves."""

import numpy as np

from argand.arrays import Floats, Value
from argand.physics.frames import chain_momenta
from argand.physics.kinematics import PION, breakup

THRESHOLD = 3 * PION

_LEAST_REACH = 2.5  # GeV up to which every curve of I_aa(m) has knots
_CEILING = 0.51  # p k stays below this part of the product of the two maxima, at any mass


def breakups(m: Value, m_isobar: Floats) -> tuple[Floats, Floats]:
    """The momenta p of X → isobar π and k of isobar → ππ, each in its parent's frame."""
    return breakup(m, m_isobar, PION), breakup(m_isobar, PION, PION)


def curve_knots(highest: float) -> list[float]:
    """The masses in GeV at which I_aa(m) is integrated, from threshold to beyond `highest`."""
    near_threshold = THRESHOLD + np.geomspace(0.002, 0.06, 6)
    light = np.arange(0.50, 1.045, 0.02)
    near_f0_pi_threshold = np.arange(1.05, 1.197, 0.005)
    heavy = np.arange(1.2, max(highest, _LEAST_REACH) + 0.06, 0.03)
    return np.concatenate([near_threshold, light, near_f0_pi_threshold, heavy]).tolist()


def rough_knots(highest: float) -> list[float]:
    """A fifth as many masses as `curve_knots`, which give I_aa(m) to a few per cent."""
    light = [0.43, 0.47, 0.55, 0.68, 0.8, 0.88, 0.95, 1.02, 1.08, 1.11, 1.135, 1.17, 1.24]
    return [*light, 1.35, 1.45, 1.55, 1.65, 1.75, 1.85, *np.arange(2, max(highest, 2) + 0.25, 0.25)]


def draw_pair_masses(m: Floats, rng: np.random.Generator) -> Floats:
    """The masses of one ππ pair, as phase space has them at the 3π masses m (n,)."""
    m_isobar = np.empty(len(m))
    todo = np.arange(len(m))
    ceiling = _CEILING * breakup(m, 2 * PION, PION) * breakup(m - PION, PION, PION)
    while len(todo):
        parent = m[todo]
        trial = 2 * PION + rng.random(len(todo)) * (parent - THRESHOLD)
        p, k = breakups(parent, trial)
        kept = rng.random(len(todo)) * ceiling[todo] < p * k
        m_isobar[todo[kept]] = trial[kept]
        todo = todo[~kept]
    return m_isobar


def generate_decays(m: Floats, m_isobar: Floats, rng: np.random.Generator) -> Floats:
    """Momenta (n, 2, 3) of the two π⁻, with the first in a pair of this mass, at uniform angles."""
    angles = rng.uniform(-1, 1, (4, len(m))) * np.array([1, np.pi, 1, np.pi])[:, None]
    return chain_momenta(m_isobar, *breakups(m, m_isobar), angles, PION)
