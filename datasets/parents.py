"""Saying in words that the candidates of a Dalitz plot are not decays of the config's parent."""

from functools import cache

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.constraint import candidate_mass
from argand.physics.dalitz.decay import Decay
from argand.physics.dalitz.parent_mass import SAME_MASS, better_daughters, peak_mass
from argand.physics.recoil import invariant_square, on_shell

_LOOKED_AT = 50_000  # candidates, in the search for their peak
_FOR_DAUGHTERS = 2000  # candidates, on which other daughters are tried
_NARROW = 0.5  # MeV: the largest width of a meson that has one Dalitz plot
_MEV_PER_GEV = 1000
_UNIT_SLIP = 4  # a mass that is off by this factor shows wrong units, and no other parent


@cache
def _narrow_mesons() -> dict[str, float]:
    """The masses in GeV of the mesons whose decays fill one Dalitz plot."""
    from particle import Particle

    masses = {}
    for particle in Particle.all():
        is_meson = particle.pdgid > 0 and particle.pdgid.is_meson
        is_narrow = particle.width is not None and particle.width < _NARROW
        if is_meson and is_narrow and particle.mass:
            masses[particle.name] = particle.mass / _MEV_PER_GEV
    return masses


def _mesons_at(mass: float) -> str:
    """The names of the narrow mesons of this mass, the nearest first."""
    distances = {name: abs(own - mass) for name, own in _narrow_mesons().items()}
    near = [name for name, distance in distances.items() if distance < SAME_MASS * mass]
    return " or ".join(sorted(near, key=lambda name: distances[name]))


def _daughters(decay: Decay, squares: Floats, final: Floats | None) -> str:
    """The names of daughters with which the candidates have the parent's mass; or empty."""

    def masses_with(daughters: Floats) -> Floats:
        if final is None:
            other = Decay(decay.parent, tuple(daughters), decay.names)
            return candidate_mass(other, squares[:, :_FOR_DAUGHTERS])
        return np.sqrt(invariant_square(on_shell(final[:_FOR_DAUGHTERS], daughters).sum(axis=1)))

    return ", ".join(better_daughters(decay, masses_with))


def other_parent(
    decay: Decay, squares: Floats, weights: Floats, final: Floats | None
) -> tuple[str, bool]:
    """Sentences if the candidates belong to another parent, or have other daughters; or empty.

    Also gives whether they name that decay. If not, the momentum scale may just be off.
    `squares` (3, n) are in GeV², and `final` (k, 3, 4) are any four-vectors of the first, in GeV.
    """
    rows = slice(None, None, len(weights) // _LOOKED_AT + 1)
    mass = candidate_mass(decay, squares[:, rows])
    median = float(np.median(mass))
    peak = peak_mass(mass, weights[rows], decay.parent)
    has_plausible_units = 1 / _UNIT_SLIP < median / decay.parent < _UNIT_SLIP
    if peak == decay.parent or not has_plausible_units:
        return "", False
    daughters = _daughters(decay, squares, final)
    if not (peak or daughters):
        return "", False
    found = f"The candidates add up to a mass of {peak or median:.4f} GeV"
    meson = _mesons_at(peak) if peak else ""
    if meson:
        found += f", which is that of the {meson}"
    remedy = "Check reaction.parent, reaction.final_state and the columns."
    if daughters:
        remedy = f"They would fit it as {daughters}. {remedy}"
    sentences = f"{found}, but the parent's mass is {decay.parent:.4f} GeV. {remedy}"
    return sentences, bool(meson or daughters)
