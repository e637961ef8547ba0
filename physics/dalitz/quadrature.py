"""Integrals over a Dalitz plot, on Gauss-Legendre panels that follow its narrow structures."""

from collections.abc import Sequence

import numpy as np
from scipy.special import roots_legendre

from argand.arrays import Floats
from argand.physics.dalitz.decay import PAIRS, Decay

_PANELS = 16  # the least number in each direction


def resonance_edges(mass: float, width: float, span: float) -> Floats:
    """Panel edges in m² around a peak, as far out as they are closer than the plain panels."""
    steps = mass * width * 2.5 ** np.arange(-0.5, 16)
    steps = steps[steps < 2 * span / _PANELS]
    return mass**2 + np.concatenate([-steps, steps, [0.0] * bool(len(steps))])


def gauss_nodes(edges: Floats, order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights in the panels between `edges`, along the last axis."""
    x, weights = roots_legendre(order)
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (1 + x)).reshape(shape), (half * weights).reshape(shape)


def _cut_span(decay: Decay, s: Floats, cut: float) -> tuple[Floats, Floats]:
    """The limits of m13² within the edge cut, by bisection. They are equal where none is left."""
    low, high = decay.span(s, (0, 1))
    if cut >= 1:
        return low, high

    def clear(t: Floats) -> Floats:
        points = np.reshape(np.broadcast_arrays(s, t), (2, -1))
        return decay.clear_of_edge(points, cut).reshape(t.shape)

    trials = np.linspace(low, high, 65)
    seen, ends = clear(trials), np.array([low, high])
    inner = trials[[seen.argmax(axis=0), 64 - seen[::-1].argmax(axis=0)], np.arange(len(s))]
    for _ in range(30):
        middle = (inner + ends) / 2
        inner, ends = np.where(clear(middle), [middle, ends], [inner, middle])
    return inner[0], np.where(seen.any(axis=0), inner[1], inner[0])


def quadrature(
    decay: Decay, edges: Sequence[Floats], order: int = 4, cut: float = 1.0
) -> tuple[Floats, Floats]:
    """Points (2, n) and weights (n,), which sum to the plot's area in GeV⁴.

    `edges` gives, for each of `PAIRS`, the squared masses at which a panel must end.
    A `cut` below 1 keeps the part that is `Decay.clear_of_edge`.
    """
    first, last = decay.limits((0, 1))
    # A band in another pair changes the inner integral quickly where it meets the boundary.
    crossings = [
        x
        for i, pair in enumerate(PAIRS[1:], 1)
        for x in decay.span(_crowded(decay, pair, edges[i]), pair)
    ]
    spaced = (
        np.unique(np.round(np.concatenate(crossings) / (last - first) * 200)) * (last - first) / 200
    )
    cuts = np.concatenate([edges[0], spaced])
    # In the angle, the square roots of the boundary at both ends are smooth.
    angles = np.arccos(1 - 2 * (_within(decay, (0, 1), cuts) - first) / (last - first))
    angle, outer = gauss_nodes(
        np.union1d(angles, np.linspace(0, np.pi, 3 * _PANELS // 2 + 1)), order
    )
    s = first + (last - first) * (1 - np.cos(angle)) / 2
    outer = outer * (last - first) * np.sin(angle) / 2

    low, high = (limit[:, None] for limit in _cut_span(decay, s, cut))
    common = np.concatenate([edges[1], np.linspace(*decay.limits((0, 2)), _PANELS + 1)])
    inner = np.hstack(
        [low, high, np.tile(common, (len(s), 1)), decay.total - s[:, None] - edges[2]]
    )
    t, weights = gauss_nodes(np.sort(np.clip(inner, low, high)), order)
    kept = weights > 1e-12
    return np.array([np.broadcast_to(s[:, None], t.shape)[kept], t[kept]]), (
        outer[:, None] * weights
    )[kept]


def _crowded(decay: Decay, pair: tuple[int, int], edges: Floats) -> Floats:
    """The edges that mark a narrow band."""
    edges = np.unique(_within(decay, pair, edges))
    return edges[np.diff(edges, append=np.inf) < np.ptp(decay.limits(pair)) / 100]


def _within(decay: Decay, pair: tuple[int, int], values: Floats) -> Floats:
    first, last = decay.limits(pair)
    return values[(values > first) & (values < last)]
