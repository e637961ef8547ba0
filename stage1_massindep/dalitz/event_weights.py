"""The weights that turn Monte Carlo events into the prediction of a Dalitz fit."""

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.charges import charge_factor, has_charges, in_both_charges
from argand.stage1_massindep.dalitz.expectation import Expectation
from argand.stage1_massindep.dalitz.region import NO_EDGES, Region


def _density(expectation: Expectation, points: Floats, part: str | int, *, seen: bool) -> Floats:
    """The events per GeV⁴ of a `part`, which is a name or a term's index; over ε if `seen`."""
    detector = expectation.detector
    efficiency = detector.efficiency(points)
    on_decays = np.ones(len(efficiency)) if seen else efficiency
    if isinstance(part, int):
        return on_decays * expectation.component_decays(points)[part]
    density = np.zeros(len(efficiency))
    if part != "background":
        density += on_decays * expectation.decays(points)
    if part != "signal":
        for i in range(1, len(detector.modes)):
            density += on_decays * expectation.decays(points, i)
        backgrounds = expectation.backgrounds(points)
        if seen:
            backgrounds = backgrounds / np.where(efficiency > 0, efficiency, np.inf)
        density += backgrounds
    return density


def event_weights(
    expectation: Expectation, points: Floats, weights: Floats, part: str | int, *, accepted: bool
) -> Floats:
    """Weights (n,) with which the points (2 or 3, n) add up to a `part` of the fitted events.

    With their own `weights`, the points are uniform over the plot, or else have been `accepted` by
    the detector. The result includes those weights. Where the fit has charges and the points do
    not, each point stands for both.
    """
    detector = expectation.detector
    region = detector.region
    count = len(weights)
    stands_for_both = region.charged and not has_charges(points)
    if stands_for_both:
        points, weights = in_both_charges(points, weights)
    on_plot = region.decay.inside(points)
    counted = on_plot.copy()
    counted[on_plot] = region.contains(points[:, on_plot])
    if accepted:
        if stands_for_both:  # they follow the mean efficiency of the charges
            own = detector.efficiency(points[:, counted])
            mean = detector.efficiency(points[:2, counted])
            weights[counted] *= own / np.where(mean > 0, mean, np.inf)
        elif region.charged:  # they know the detector, but not how often each charge is made
            weights = weights * charge_factor(points[2], detector.production_asymmetry)
        _, areas = expectation.likelihood.accepted(expectation.k)
        scale = areas.sum() / weights[counted].sum()
    else:
        _, areas = Region(region.decay).nodes(NO_EDGES, expectation.likelihood.model.order)
        scale = areas.sum() / weights[on_plot].sum()
    out = np.zeros(len(weights))
    density = _density(expectation, points[:, counted], part, seen=accepted)
    out[counted] = scale * weights[counted] * density
    return out.reshape(-1, count).sum(axis=0)
