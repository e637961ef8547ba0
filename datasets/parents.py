"""Saying in words that the candidates of a Dalitz plot are not decays of the config's parent."""

from functools import cache

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.constraint import candidate_mass
from argand.physics.dalitz.decay import Decay
from argand.physics.dalitz.parent_mass import SAME_MASS, better_daughters, peak_mass
from argand.physics.recoil import invariant_square, on_shell

_LOOKED_AT = 50_000
_FOR_DAUGHTERS = 2000


@cache
def _narrow_mesons() -> dict[str, float]:
    """The masses in GeV of the mesons whose decays fill one Dalitz plot."""
    from particle import Particle

    return {
        x.name: x.mass / 1000
        for x in Particle.all()
        if x.pdgid > 0 and x.pdgid.is_meson and x.mass and x.width is not None and x.width < 0.5
    }


def _mesons_at(mass: float) -> str:
    """The names of the narrow mesons of this mass, the nearest first."""
    distances = {name: abs(own - mass) for name, own in _narrow_mesons().items()}
    near = [name for name, distance in distances.items() if distance < SAME_MASS * mass]
    return " or ".join(sorted(near, key=distances.__getitem__))


def _daughters(decay: Decay, squares: Floats, final: Floats | None) -> str:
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
    if peak == decay.parent or not 0.25 < median / decay.parent < 4:  # the latter are units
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
