"""Efficiency and background as functions of the Dalitz point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import correlate1d, map_coordinates

from argand.arrays import Floats
from argand.fitting.bounded import Finished, descend, finish
from argand.fitting.dual import differentiate
from argand.fitting.parameters import Parameter, Parameters
from argand.fitting.weights import weight_unit
from argand.physics.dalitz.breaks import Breaks, lines
from argand.physics.dalitz.decay import PAIRS, Decay
from argand.physics.dalitz.polynomial import threshold_polynomial, threshold_squares
from argand.stage1_massindep.dalitz.goodness import PIXELS, pixel_edges, pixelate
from argand.stage1_massindep.dalitz.region import Region

_KERNEL_REACH = 8  # bandwidths, at which the Gaussian is cut off
_TINY = 1e-300  # keeps a pixel far off the plot from dividing by zero
_DAMPING = 1e-6  # keeps the fit of a plane solvable where the kernel hardly touches the region
_LOWEST_LEVEL = 1e-6  # of a smoothed map, whose mean is 1
_LARGEST_CORRECTION = 3  # the factor by which the plane may differ from the kernel's plain mean
_TOLERANCE = 1e-4  # in NLL, of the fit of a polynomial


@dataclass(frozen=True, eq=False)
class Polynomial:
    """The map `threshold_polynomial`, with these `values` of its keys. With none it is flat."""

    decay: Decay
    values: Mapping[str, float]

    def __call__(self, points: Floats) -> Floats:
        return threshold_polynomial(points, self.decay, **self.values)

    @property
    def breaks(self) -> Breaks:
        """Where a threshold factor sets in."""
        found = Breaks()
        thresholds = self.values.get("threshold_xy"), self.values.get("threshold_z")
        for pair, square in threshold_squares(self.decay, *thresholds).items():
            found |= lines(pair, np.array([square]))
        return found


@dataclass(frozen=True, eq=False)
class Smoothed:
    """A density (m12², m13²) on pixels, interpolated between their centres."""

    decay: Decay
    density: Floats

    def __call__(self, points: Floats) -> Floats:
        low, high = np.array([self.decay.limits(pair) for pair in PAIRS[:2]]).T[..., None]
        where = (points[:2] - low) / (high - low) * PIXELS - 0.5
        return map_coordinates(self.density, where, order=1, mode="nearest")

    @property
    def breaks(self) -> Breaks:
        """The lines through the pixels' centres, where the interpolation has kinks."""
        first, second = ((edges[1:] + edges[:-1]) / 2 for edges in pixel_edges(self.decay)[:2])
        return lines(PAIRS[0], first) | lines(PAIRS[1], second)


def smooth(region: Region, points: Floats, weights: Floats, bandwidth: float = 0.03) -> Smoothed:
    """A Gaussian kernel estimate of mean 1, with `bandwidth` as a share of each axis.

    Around each pixel a plane is fitted to the part of the kernel that lies within the `region`.
    So the estimate neither sags at the boundary or a veto, nor flattens a slope there.
    """
    decay = region.decay
    edges = pixel_edges(decay)[:2]
    width = bandwidth * PIXELS
    reach = int(_KERNEL_REACH * width)
    offsets = np.arange(-reach, reach + 1) / width

    def blurred(at: Floats, by: Floats, powers: Sequence[tuple[int, int]]) -> Floats:
        """Around each pixel, Σ weight · Gaussian · Δx^i Δy^j for each (i, j) of the `powers`."""
        counts = sum(
            pixelate(decay, decay.exchange(at, p), by, fold=False) for p in decay.exchanges
        )
        kernels = [offsets**k * np.exp(-(offsets**2) / 2) for k in range(3)]
        along = partial(correlate1d, mode="constant")
        return np.stack([along(along(counts, kernels[i], 0), kernels[j], 1) for i, j in powers], -1)

    nodes, areas = region.nodes([*edges, np.empty(0)], 3, outer=PAIRS[0])
    plane = (0, 0), (1, 0), (0, 1)
    products = blurred(nodes, areas, [(i + k, j + m) for i, j in plane for k, m in plane])
    area = np.maximum(products[..., :1], _TINY)
    sums = blurred(points, weights * areas.sum() / weights.sum(), plane) / area
    normal = (products / area).reshape(PIXELS, PIXELS, 3, 3) + _DAMPING * np.eye(3)
    linear = np.linalg.solve(normal, sums[..., None])[..., 0, 0]
    level = np.maximum(sums[..., 0], _LOWEST_LEVEL)
    density = np.clip(linear, level / _LARGEST_CORRECTION, _LARGEST_CORRECTION * level)
    return Smoothed(decay, density)


def fit_polynomial(
    region: Region, keys: Mapping[str, Parameter], points: Floats, weights: Floats
) -> Finished:
    """Fit the polynomial to a sample that would be uniform in the `region` without it."""
    decay = region.decay
    parameters = Parameters(list(keys.values()))
    free = [key for key, p in keys.items() if p.free]
    weights = weights / weight_unit(weights)
    grid, area = region.nodes([x[::4] for x in pixel_edges(decay)], 3)

    def evaluate(x: Floats, at: Floats) -> tuple[Floats, Floats]:
        """The polynomial (n,) at the points, and its derivatives (parameter, n)."""
        function = partial(threshold_polynomial, at, decay)
        value, slopes = differentiate(function, dict(zip(keys, x, strict=True)), free)
        out = np.zeros((len(x), len(value)))
        out[parameters.free] = np.broadcast_arrays(value, *slopes)[1:]
        return value, out

    def scores(x: Floats, at: Floats) -> tuple[Floats, Floats]:
        """The normalised density (n,) at the points, and ∂ ln density/∂x (parameter, n)."""
        value, slopes = evaluate(x, at)
        on_grid, grid_slopes = evaluate(x, grid)
        norm = on_grid @ area if on_grid.min() > 0 else np.nan
        return value / norm, slopes / value - (grid_slopes @ area / norm)[:, None]

    def objective(x: Floats) -> tuple[float, Floats]:
        density, slopes = scores(x, points)
        chi2, half_gradient, _ = parameters.penalty(x)
        if not density.min() > 0:
            return np.inf, np.zeros(len(x))
        return float(chi2 / 2 - weights @ np.log(density)), half_gradient - slopes @ weights

    def information(x: Floats) -> Floats:
        density, slopes = scores(x, grid)
        of_events = weights.sum() * (slopes * (density * area)) @ slopes.T
        return of_events + np.diag(parameters.constraints[1])

    with np.errstate(all="ignore"):
        x, _, _ = descend(objective, information, parameters, parameters.start, _TOLERANCE)
        return finish(objective, information, parameters, x)
