"""The part of a Dalitz plot whose events are fitted, and integrals over it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from argand.arrays import Bools, Floats
from argand.physics.dalitz.breaks import NO_BREAKS, Breaks, angles, lines, ordered
from argand.physics.dalitz.charges import in_both_charges
from argand.physics.dalitz.decay import PAIRS, Decay, Pair
from argand.physics.dalitz.quadrature import quadrature

NO_EDGES = (np.empty(0),) * len(PAIRS)


class Map(Protocol):
    """A function of Dalitz points (2, n) that is smooth except at its `breaks`."""

    @property
    def breaks(self) -> Breaks: ...

    def __call__(self, points: Floats) -> Floats: ...

    def __hash__(self) -> int: ...


class Veto(NamedTuple):
    """A range of a pair's mass, in GeV."""

    pair: Pair
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Region:
    """What is left of the plot.

    Attributes
    ----------
    edge_cut : the largest |cos θ| in any of the three pairs.
    vetoes : by name. Each acts on every pair that identical daughters make of its own.
    mask : a map whose zeros are left out too.
    charged : whether it covers both charges, so that its points have a third row.
    """

    decay: Decay
    edge_cut: float = 1.0
    vetoes: Mapping[str, Veto] = field(default_factory=dict)
    mask: Map | None = None
    charged: bool = False

    @property
    def rows(self) -> int:
        """How many rows its points have."""
        return 3 if self.charged else 2

    @property
    def plain(self) -> "Region":
        """The same part of the plot, with no charges."""
        return replace(self, charged=False)

    def _clear_of(self, veto: Veto, points: Floats) -> Bools:
        """Whether each point lies outside the veto, in every pair that it acts on."""
        pairs = self.decay.combinations(veto.pair)
        squares = np.array([self.decay.square(points, pair) for pair in pairs])
        return np.logical_and.reduce((squares < veto.low**2) | (squares > veto.high**2))

    @property
    def selections(self) -> dict[str, Callable[[Floats], Bools]]:
        """By the name that a cut flow gives it, each test that a point has to pass."""
        tests: dict[str, Callable[[Floats], Bools]] = {
            f"veto {name}": partial(self._clear_of, veto) for name, veto in self.vetoes.items()
        }
        if self.edge_cut < 1:
            tests["edge cut"] = partial(self.decay.clear_of_edge, cut=self.edge_cut)
        mask = self.mask
        if mask is not None:
            tests["efficiency above 0"] = lambda points: mask(points) > 0
        return tests

    def contains(self, points: Floats) -> Bools:
        """Whether each point of the plot passes all selections."""
        inside = np.ones(points.shape[1], bool)
        for passes in self.selections.values():
            inside &= passes(points)
        return inside

    def trimmed(self, pair: Pair, bins: Floats) -> Floats:
        """Bins (n, 2) of a pair's mass, less the end of each that lies in a veto of that pair."""
        bins = bins.copy()
        for veto in self.vetoes.values():
            if ordered(veto.pair) == ordered(pair):
                vetoed = (bins > veto.low) & (bins < veto.high)
                bins[vetoed[:, 0] & ~vetoed[:, 1], 0] = veto.high
                bins[vetoed[:, 1] & ~vetoed[:, 0], 1] = veto.low
        return bins

    @property
    def outline(self) -> Breaks:
        """The ends of the vetoes, and the curves of the edge cut."""
        found = Breaks()
        for veto in self.vetoes.values():
            for pair in self.decay.combinations(veto.pair):
                found |= lines(pair, np.square([veto.low, veto.high]))
        if self.edge_cut < 1:
            for pair in PAIRS:
                found |= angles(pair, np.array([self.edge_cut]))
        return found

    def nodes(
        self,
        edges: Sequence[Floats],
        order: int,
        *maps: Map,
        outer: Pair | None = None,
        steps: Breaks = NO_BREAKS,
    ) -> tuple[Floats, Floats]:
        """The points (2, n) and areas (n,) of a `quadrature` that also follows the `maps`."""
        if self.mask is not None:
            steps |= self.mask.breaks
        for function in maps:
            steps |= function.breaks
        points, areas = quadrature(
            self.decay, edges, order, cuts=self.outline, steps=steps, outer=outer
        )
        if self.charged:
            points, areas = in_both_charges(points, areas)
        inside = self.contains(points)
        return points[:, inside], areas[inside]
