"""Whether candidates are decays of the parent, judged by their masses. GeV throughout."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.decay import Decay
from argand.physics.kinematics import KAON, PION, PROTON

SAME_MASS = 2e-3  # of the parent's: an error of the momentum scale may move its peak so far
_WIDTHS = np.geomspace(1e-3, 0.032, 11)  # of the windows that look for a peak, likewise
_LEAST_SHARE = 0.1  # of the sample's weight, in such a window
_TRACKS = {"pi": PION, "K": KAON, "p": PROTON}
_LEAST_SIGNIFICANCE = 3.3  # standard deviations by which a window exceeds its higher neighbour
_HIGHEST_FLANK = 0.75  # of the window's weight, in that neighbour
_TINY = 1e-300  # keeps the significance of an empty window finite
_CONSTRAINED = 1e-3  # of the parent's mass; if the central half is narrower, all is one peak
_FEWEST = 5  # candidates from which such a narrow spread is no accident
_OTHER_TRACK = 0.01  # GeV by which a track's mass must differ from a daughter's to be tried
_IMPROVEMENT = 3  # times nearer to the parent's mass that other daughters must come


def _peaks(mass: Floats, weights: Floats, scale: float) -> Floats:
    """The centre, width and significance (3, k) of each window that stands out on both sides.

    A sideband has none: where it falls off, it ends.
    """
    order = np.argsort(mass)
    mass, weights = mass[order], weights[order]
    sums = np.append(0, np.cumsum(weights))
    squares = np.append(0, np.cumsum(weights**2))
    found = []
    for width in scale * _WIDTHS:
        centres = np.arange(max(mass[0], scale / 2), min(mass[-1], 2 * scale), width / 4)
        centres = centres[(centres - 1.5 * width > mass[0]) & (centres + 1.5 * width < mass[-1])]
        # The edges of each window, and of an equally wide neighbour on either side.
        edges = np.searchsorted(mass, centres + width * np.array([[-1.5], [-0.5], [0.5], [1.5]]))
        below, inside, above = np.diff(sums[edges], axis=0)
        noise = np.sqrt(np.diff(squares[edges], axis=0).sum(axis=0) + _TINY)
        flank = np.maximum(below, above)
        significance = (inside - flank) / noise
        # The inner edge of one of two sidebands has an empty gap beside it, and no tail.
        has_tails = (np.diff(edges, axis=0) > 0).all(axis=0)
        stands_out = (significance > _LEAST_SIGNIFICANCE) & (flank < _HIGHEST_FLANK * inside)
        is_large = inside > _LEAST_SHARE * sums[-1]
        windows = np.array([centres, np.full(len(centres), width), significance])
        found.append(windows[:, stands_out & is_large & has_tails])
    return np.concatenate(found, axis=1)


def peak_mass(mass: Floats, weights: Floats, parent: float) -> float | None:
    """Where the masses (n,) peak: at `parent` if they do there too; None if they do nowhere."""
    first, median, third = np.percentile(mass, [25, 50, 75])
    if len(mass) >= _FEWEST and third - first < _CONSTRAINED * parent:
        return parent if abs(median - parent) < SAME_MASS * parent else float(median)
    centres, widths, significance = _peaks(mass, weights, parent)
    if not len(centres):
        return None
    if (np.abs(centres - parent) < np.maximum(widths / 2, SAME_MASS * parent)).any():
        return parent
    best = significance.argmax()
    return float(np.median(mass[np.abs(mass - centres[best]) < widths[best]]))


def _hypotheses(decay: Decay) -> dict[tuple[str, ...], Floats]:
    """By their names, the masses (3,) of the daughters if any are taken for other tracks."""
    choices = []
    for name, mass in zip(decay.names, decay.masses, strict=True):
        others = {track: m for track, m in _TRACKS.items() if abs(m - mass) > _OTHER_TRACK}
        choices.append({name: mass} | others)
    hypotheses = {}
    for names in product(*choices):
        masses = [choice[name] for choice, name in zip(choices, names, strict=True)]
        hypotheses[names] = np.array(masses)
    return hypotheses


def better_daughters(decay: Decay, masses_with: Callable[[Floats], Floats]) -> Sequence[str]:
    """Other daughters with which the candidates peak at the parent's mass; empty if none do.

    `masses_with` gives the candidates' masses (n,) for three masses of the daughters.
    """

    def distance(daughters: Floats) -> float:
        return float(np.median(np.abs(masses_with(daughters) - decay.parent)))

    hypotheses = _hypotheses(decay)
    best = min(hypotheses, key=lambda names: distance(hypotheses[names]))
    if distance(hypotheses[best]) > distance(np.array(decay.masses)) / _IMPROVEMENT:
        return []
    mass = masses_with(hypotheses[best])
    return best if peak_mass(mass, np.ones(len(mass)), decay.parent) == decay.parent else []
