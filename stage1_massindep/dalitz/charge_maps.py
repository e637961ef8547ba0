"""An efficiency or a background that differs between the two charges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from argand.arrays import Floats
from argand.datasets.dalitz_events import DalitzEvents
from argand.physics.dalitz.breaks import Breaks
from argand.physics.dalitz.charges import (
    CHARGES,
    asymmetry,
    charge_factor,
    has_charges,
    in_both_charges,
)
from argand.stage1_massindep.dalitz.detector import Detector, map_integral
from argand.stage1_massindep.dalitz.region import Map, Region

_ORDER = 6  # of the quadrature that compares the sizes of two maps


@dataclass(frozen=True, eq=False)
class ByCharge:
    """For each of `CHARGES`, a map times a factor. At points with no charge it is their mean."""

    maps: Sequence[Map]
    factors: Floats

    def __call__(self, points: Floats) -> Floats:
        out = np.zeros(points.shape[1])
        for charge, function, factor in zip(CHARGES, self.maps, self.factors, strict=True):
            if has_charges(points):
                own = points[2] == charge
                out[own] = factor * function(points[:2, own])
            else:
                out += factor * function(points) / 2
        return out

    @property
    def breaks(self) -> Breaks:
        negative, positive = self.maps
        return negative.breaks | positive.breaks

    def integrals(self, region: Region) -> Floats:
        """The integral of each charge over the region."""
        return self.factors * [map_integral(own, region, _ORDER) for own in self.maps]

    def asymmetry(self, region: Region) -> float:
        """The asymmetry of those integrals."""
        return float(asymmetry(*self.integrals(region)))


def shares_of(asymmetry: float) -> Floats:
    """The sizes of mean 1 that the two charges have at this asymmetry."""
    return charge_factor(np.array(CHARGES), asymmetry)


def joined(maps: Sequence[Map], region: Region, sizes: Floats | None) -> ByCharge:
    """The maps of both charges, with integrals in the ratio of the `sizes`, or else as they are."""
    both = ByCharge(maps, np.ones(2))
    if sizes is None:
        return both
    factors = sizes / both.integrals(region)
    return replace(both, factors=factors / factors.mean())


def plain_maps(function: Map) -> Sequence[Map]:
    """The maps of both charges, or the map itself if they share it."""
    return function.maps if isinstance(function, ByCharge) else [function]


def accepted_by_charge(events: DalitzEvents, efficiency: Map, region: Region) -> DalitzEvents:
    """Accepted events whose weights share out between the charges as the `efficiency` does.

    If they have no charges, each stands for both, as two rows of one event.
    """
    points, weights, event_id = events.points, events.weights, events.event_id
    if not has_charges(points):
        event_id = np.tile(np.arange(len(weights)) if event_id is None else event_id, 2)
        points, weights = in_both_charges(points, weights)
    if isinstance(efficiency, ByCharge):
        weights = weights.copy()
        for charge, size in zip(CHARGES, efficiency.integrals(region), strict=True):
            own = points[2] == charge
            weights[own] *= size / weights[own].sum()
    return replace(events, points=points, weights=weights, event_id=event_id)


def without_production(detector: Detector) -> Map:
    """The efficiency that Monte Carlo follows, which is made in equal numbers of both charges."""
    efficiency = detector.efficiency
    if not isinstance(efficiency, ByCharge):
        return efficiency
    factors = efficiency.factors / shares_of(detector.production_asymmetry)
    return replace(efficiency, factors=factors)
