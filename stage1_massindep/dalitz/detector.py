"""What lies between an amplitude and one sample of events: efficiency, mistags and backgrounds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from argand.arrays import Floats
from argand.datasets.dalitz_events import DalitzEvents
from argand.fitting.parameters import Parameter
from argand.stage1_massindep.dalitz.region import NO_EDGES, Map, Region


@dataclass(frozen=True, eq=False)
class Mixture:
    """The share of each signal mode, then of each background: offset + matrix · parameters.

    Shares are fractions that sum to 1, or, if `extended`, numbers of events.
    """

    parameters: Sequence[Parameter]
    offset: Floats
    matrix: Floats
    extended: bool = False

    def shares(self, values: Floats | None = None) -> Floats:
        """The shares at these `values` of the parameters, by default at their start values."""
        known = np.array([p.start for p in self.parameters]) if values is None else values
        return self.offset + self.matrix @ known


def pure_signal() -> Mixture:
    """The mixture of a sample that has no background."""
    fixed = Parameter("signal_fraction", 1.0, free=False, role="share")
    return Mixture([fixed], offset=np.ones(1), matrix=np.zeros((1, 1)))


def signal_fraction_mixture(fraction: Parameter) -> Mixture:
    """Signal with this fraction, and one background with the rest."""
    return Mixture([fraction], offset=np.array([0.0, 1.0]), matrix=np.array([[1.0], [-1.0]]))


def fraction_mixture(fractions: Sequence[Parameter]) -> Mixture:
    """Mistags and backgrounds with these fractions, and signal with the rest."""
    unit = np.eye(len(fractions) + 1)
    return Mixture(fractions, offset=unit[0], matrix=unit[:, 1:] - unit[:, :1])


def yield_mixture(yields: Sequence[Parameter]) -> Mixture:
    """The signal, and then mistags and backgrounds, each with its own number of events."""
    return Mixture(yields, offset=np.zeros(len(yields)), matrix=np.eye(len(yields)), extended=True)


def mean_fractions(data: DalitzEvents) -> dict[str, float]:
    """By the parameter's name, the weighted mean of each fraction that comes with every event."""
    return {name: np.average(values, weights=data.weights) for name, values in data.extra.items()}


Redraw = Callable[[Sequence[int]], Map]  # gives a map's replica for a seed


@dataclass(frozen=True)
class MapNoise:
    """How the maps of a detector are made again for a replica.

    Attributes
    ----------
    redraws : for each map that has a known noise.
    remarks : those of the detector which say that the errors leave this noise out.
    exact : the keys of the histograms whose files give no errors.
    """

    redraws: Mapping[Map, Redraw] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    exact: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Detector:
    """The region, efficiency and backgrounds of one sample.

    Attributes
    ----------
    mixture : the shares of signal and backgrounds, which count the events in the `region`.
    modes : the amplitude of the signal, and then that of any mistags.
    accepted : the accepted Monte Carlo, if it gives the normalisation.
    fitted : the (value, error) of the maps' fitted parameters, by name.
    map_events : the samples that the maps were made from, by their key in the config.
    noise : what a bootstrap needs to vary the maps.
    production_asymmetry : of the two charges, which the `efficiency` includes.
    """

    name: str
    region: Region
    efficiency: Map
    backgrounds: Mapping[str, Map]
    mixture: Mixture
    modes: Sequence[int] = (0,)
    accepted: DalitzEvents | None = None
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    map_events: Mapping[str, DalitzEvents] = field(default_factory=dict)
    noise: MapNoise = MapNoise()
    production_asymmetry: float = 0.0


@lru_cache(maxsize=32)
def map_integral(function: Map, region: Region, order: int) -> float:
    """The integral of a map over the region."""
    points, areas = region.nodes(NO_EDGES, order, function)
    return float(areas @ function(points))
