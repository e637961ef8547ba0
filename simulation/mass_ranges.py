"""The ranges of mass into which a three-pion cell is cut, so that one envelope fits each."""

from dataclasses import dataclass

import numpy as np

from argand.physics.three_pion.orientation import dalitz_density, decays_of, is_in_plot
from argand.simulation.dalitz_boxes import PairScale
from argand.simulation.intensity import TrueIntensity

LEAST_EVENTS = 2500  # before the detector; for fewer, an envelope costs more than it saves

_SCAN_MASSES = 7
_SCAN_DECAYS = 160
_MOST_CHANGE = 0.12  # of √intensity, between the centre of a range and its other masses
_WIDEST = 0.035  # GeV; in a wider range, the border of the Dalitz plot moves too far
_WIDEST_IF_CROWDED = 0.025  # GeV; the same for so many events that a further table costs little
_CROWDED = 40_000
_MOST_HALVINGS = 4


@dataclass(frozen=True)
class MassRange:
    """Masses in GeV, their `share` of the bin, and about their `mean` intensity."""

    low: float
    high: float
    share: float
    mean: float


def _scan(intensity: TrueIntensity, low: float, high: float) -> tuple[float, float]:
    """The mean intensity between two masses, and the largest relative change of its root."""
    scale = PairScale(low, high)
    lowest, highest = [0, 0, -np.pi, -1, -np.pi], [1, 1, np.pi, 1, np.pi]
    uniform = np.random.default_rng(0).uniform(lowest, highest, (_SCAN_DECAYS, 5)).T
    x, rotation = np.split(np.tile(uniform, _SCAN_MASSES), [2])
    mass = np.repeat(scale.masses(_SCAN_MASSES), _SCAN_DECAYS)
    pairs = scale.pairs(mass, x)
    density = is_in_plot(mass, pairs) * dalitz_density(mass, pairs) * scale.length(mass) ** 2
    # The change is taken where the plot is at every mass.
    is_shared = density.reshape(_SCAN_MASSES, _SCAN_DECAYS).all(axis=0)
    inside = np.flatnonzero(density)
    values = np.zeros((_SCAN_MASSES, _SCAN_DECAYS))
    decay = decays_of(mass[inside], pairs[:, inside], rotation[:, inside])
    values.flat[inside] = density[inside] * intensity(mass[inside], decay)
    mean = values.mean()
    if not mean > 0:
        return 0.0, 0.0
    roots = np.sqrt(values * is_shared / mean)
    squares = ((roots - roots[_SCAN_MASSES // 2]) ** 2).mean(axis=1)
    return mean, np.sqrt(squares.max())


def mass_ranges(intensity: TrueIntensity, rate: float) -> list[MassRange]:
    """The bin, halved while it is wide or uneven and there are events enough for two envelopes.

    The `rate` is the number of events per unit of intensity.
    """

    def within(low: float, high: float, halvings: int) -> list[MassRange]:
        share = 0.5**halvings
        mean, change = _scan(intensity, low, high)
        events = rate * share * mean
        widest = _WIDEST_IF_CROWDED if events > _CROWDED else _WIDEST
        is_full = events > 4 * LEAST_EVENTS
        is_even = change < _MOST_CHANGE and high - low < widest
        if is_even or not is_full or halvings == _MOST_HALVINGS:
            return [MassRange(low, high, share, mean)]
        middle = (low + high) / 2
        return within(low, middle, halvings + 1) + within(middle, high, halvings + 1)

    low, high = intensity.edges
    return within(low, high, 0)
