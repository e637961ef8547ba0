"""What lies between an amplitude and one sample of events: efficiency, mistags and backgrounds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from argand.arrays import Floats
from argand.datasets.dalitz_events import DalitzEvents
from argand.fitting.parameters import Parameter
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.model import DalitzModel

Map = Callable[[Floats], Floats]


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
        """By default at the start values."""
        known = np.array([p.start for p in self.parameters]) if values is None else values
        return self.offset + self.matrix @ known


@dataclass(frozen=True, eq=False)
class Detector:
    """Of one sample. Its signal has the first of `modes`, and its mistags the second.

    `accepted` is set if it gives the normalisation; `fitted` holds (value, error) by name.
    """

    name: str
    efficiency: Map
    backgrounds: Mapping[str, Map]
    mixture: Mixture
    modes: Sequence[int] = (0,)
    accepted: DalitzEvents | None = None
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def background_nodes(
    background: Map, model: DalitzModel, grid: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Points within the edge cut, and the background's integral around each.

    A map of the square plot is singular at the boundary, so it brings its own nodes for `grid`.
    """
    points, area = grid
    if isinstance(background, Histogram) and background.square:
        points, area = background.nodes()
        area = area * model.decay.clear_of_edge(points, model.edge_cut)
    return points, area * background(points)
