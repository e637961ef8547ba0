"""The mass of what recoils against X, which t′ and the helicity frame need.

The target is at rest. Only on a proton can the events show what the recoil is. Momenta are those
of the lab, in GeV.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from argand.arrays import Floats, Value
from argand.physics.kinematics import NEUTRON, PROTON, energy_squared, minimum_transfer

_HEAVY = 1.04  # GeV; the next recoils after the nucleons are Nπ at 1.07 and the Λ at 1.12
_SHARP = 5e-4  # GeV; a missing mass that scatters less has no resolution
_BEAM_ERROR = 0.02  # by which a nominal beam energy may be off
_WIDEST = 0.25  # GeV; the central half of a baryon resonance's masses is narrower
_HEAVIEST = 2.0  # GeV; of such a resonance
_SHARP_PEAK = 10 * _SHARP  # GeV; how far the lightest masses of a peak of protons may stray
_NOMINAL_BEAM = 1e-4  # of its energy; a beam that varies less was not measured
_SAME_SQUARE = 1e-9  # GeV²; the rounding of a squared mass
_SAME_PROTON = 1e-5  # GeV; by less than this the proton masses of PDG editions differ

# "fixed": `Recoil.mass`. "measured": that of the recoil's four-vector. "missing": the missing mass.
Source = Literal["fixed", "measured", "missing"]


def invariant_square(vectors: Floats) -> Floats:
    """E² − p² of four-vectors (…, 4)."""
    return vectors[..., 0] ** 2 - (vectors[..., 1:] ** 2).sum(axis=-1)


def momentum_size(vectors: Floats) -> Floats:
    """|p| of four-vectors (…, 4). NumPy's own norm is slow along so short an axis."""
    px, py, pz = np.moveaxis(vectors[..., 1:], -1, 0)
    return np.sqrt(px * px + py * py + pz * pz)


def on_shell(vectors: Floats, masses: Floats | float) -> Floats:
    """The four-vectors (…, 4), with the energies of these masses."""
    energy = np.sqrt((vectors[..., 1:] ** 2).sum(axis=-1) + np.square(masses))
    return np.concatenate([energy[..., None], vectors[..., 1:]], axis=-1)


def missing_square(beam: Floats, system: Floats) -> Floats:
    """The squared mass (n,) that balances the beam (n, 4), the target and X (n, 4)."""
    return invariant_square(beam - system + [PROTON, 0, 0, 0])


def _shows_another_recoil(beam: Floats, system: Floats) -> bool:
    """Whether the missing masses are resolved, and not all the proton's.

    Resolution scatters a proton's to both sides. So does a beam of which only the direction is
    known, and an error of its nominal energy shifts them too.
    """
    mass = np.sqrt(np.maximum(missing_square(beam, system), 0))
    lowest, low, first, median, third, high = np.percentile(mass, [2, 10, 25, 50, 75, 90])
    if abs(low - NEUTRON) < _SHARP and abs(high - NEUTRON) < _SHARP:
        return True
    if abs(lowest - PROTON) < _SHARP_PEAK and abs(low - lowest) < _SHARP_PEAK:
        return bool(high > _HEAVY)  # a sharp peak of protons, and heavier recoils beside it
    energy = np.median(beam[:, 0])
    is_nominal = np.ptp(beam[:, 0]) < _NOMINAL_BEAM * energy
    could_be_the_beam = (median**2 - PROTON**2) / (2 * PROTON) < _BEAM_ERROR * energy
    if is_nominal and could_be_the_beam and (third - first > _WIDEST or median > _HEAVIEST):
        return False
    return bool(low > _HEAVY)


@dataclass(frozen=True)
class Recoil:
    """Where each event's recoil mass comes from. With no `source`, the events are to show it."""

    mass: float = PROTON
    source: Source | None = None
    target: float = PROTON

    @property
    def has_nucleon_target(self) -> bool:
        return PROTON - _SAME_PROTON < self.target < NEUTRON + _SAME_PROTON

    def settled(self, beam: Floats, system: Floats, measured: Floats | None = None) -> "Recoil":
        """The recoil with the source that suits the beam, X and any measured recoil, all (n, 4)."""
        if self.source or not len(beam):
            return self
        if measured is not None:
            # A file with no energies has been given those of the nominal mass.
            has_energies = np.abs(invariant_square(measured) - self.mass**2).max() > _SAME_SQUARE
            if has_energies:
                return Recoil(self.mass, "measured")
        return Recoil(self.mass, "missing" if _shows_another_recoil(beam, system) else "fixed")

    def masses(self, beam: Floats, system: Floats, measured: Floats | None = None) -> Floats:
        """Each event's recoil mass (n,). None is lighter than the proton."""
        source = self.settled(beam, system, measured).source
        if source == "measured" and measured is not None:
            return np.sqrt(np.maximum(invariant_square(measured), PROTON**2))
        if source == "missing":
            return np.sqrt(np.maximum(missing_square(beam, system), PROTON**2))
        return np.full(len(beam), self.mass)


def is_proton(mass: Value) -> Value:
    """Whether a mass in GeV is the proton's, in any edition of the PDG."""
    return np.abs(mass - PROTON) < _SAME_PROTON


def reduced_transfer(
    t: Floats, m: Floats, momentum: Floats, beam: float, recoil: Floats, target: float = PROTON
) -> Floats:
    """t′ = |t| − |t|min in GeV², from the beam's momentum and the masses of all four particles."""
    recoil = np.where(is_proton(recoil), PROTON, recoil)  # last digits must not move an event's bin
    return -t - minimum_transfer(energy_squared(momentum, beam, target), m, beam, target, recoil)
