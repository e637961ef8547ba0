"""Sectors of a rank above 1 whose phases are less certain than their linear errors say.

If the decay amplitudes are almost real, the events hardly see Im ρ. The fit then drifts to the edge
of what ρ may be, where the phases follow from Re ρ, and get its small errors. At rank 1 the mirror
image T → T* is a second minimum, which the search lists. At a higher rank no barrier lies between.
"""

import numpy as np

from argand.arrays import Bools, Complexes, Floats
from argand.fitting.newton import Minimum
from argand.stage1_massindep.likelihood import Likelihood
from argand.stage1_massindep.preparation import Prepared

# An image that the events exclude by more σ than this is no rival. Real ρ lies half as far.
_FARTHEST = 6.0
# The phases' errors are too small if they put the image further away than the events do, by this
# factor and by so many σ more.
_FACTOR = 2.0
_MARGIN = 3.0
_EVENTS = 1000  # that tell each wave's own phase


def _mirrored(amplitudes: Complexes, psi: Complexes) -> Complexes:
    """T* (wave, rank), for the phase of each wave in which Ψ (wave, event) is closest to real.

    A phase that all waves share in an event does not matter.
    """
    squares = psi**2
    _, vectors = np.linalg.eigh(squares @ squares.conj().T)
    return np.exp(-1j * np.angle(vectors[:, -1:])) * amplitudes.conj()


def _distance_by_errors(amplitudes: Complexes, image: Complexes, errors: Floats) -> float:
    """The largest shift of a phase from T to its image, in units of its error in degrees."""
    rho, other = (part @ part.conj().T for part in (amplitudes, image))
    pairs = np.triu(errors > 0, k=1)
    shifts = np.angle(other * rho.conj(), deg=True)
    return float(np.abs(shifts[pairs] / errors[pairs]).max(initial=0))


def loose_phases(
    prepared: Prepared, likelihood: Likelihood, best: Minimum, phase_errors: Floats
) -> Bools:
    """Whether each wave's sector has a mirror image that the events allow, but the errors exclude.

    `best` is the minimum of the `likelihood`, and `phase_errors` (wave, wave) are in degrees.
    """
    loose = np.zeros(len(phase_errors), bool)
    parts = prepared.amplitudes(best.x)
    first_block, _ = likelihood.blocks[0]
    for i, sector in enumerate(prepared.cell.sectors):
        if sector.rank == 1:
            continue
        whitened = first_block[i][..., :_EVENTS].reshape(len(sector.waves), -1)
        image = _mirrored(parts[i], np.linalg.solve(prepared.whitening[i].T, whitened))
        x = prepared.point([*parts[:i], image, *parts[i + 1 :]])
        rise = likelihood.value(x * (np.linalg.norm(best.x) / np.linalg.norm(x))) - best.value
        by_events = np.sqrt(2 * max(rise, 0))
        errors = phase_errors[np.ix_(sector.waves, sector.waves)]
        by_errors = _distance_by_errors(parts[i], image, errors)
        loose[sector.waves] = by_events < _FARTHEST and by_errors > _FACTOR * by_events + _MARGIN
    return loose
