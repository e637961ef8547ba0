"""Integrals over a Dalitz plot, on Gauss-Legendre panels that follow peaks, steps and cuts.

An integral is taken over t = m²(a, c) for each node s = m²(a, b) of an outer pair (a, b). A panel
in t ends wherever the integrand breaks. The result is a function of s that has a kink wherever two
breaks cross, or one meets the boundary, so the panels in s end there.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.special import roots_legendre

from argand.arrays import Floats, Ints
from argand.physics.dalitz.breaks import NO_BREAKS, Breaks, Curves, lines, ordered
from argand.physics.dalitz.decay import PAIRS, Decay, Pair, bachelor

_PANELS = 16  # the least number in each direction
_ANGULAR_PANELS = 8  # the least number in θ, where that is the inner variable
_SEARCH_POINTS = 600  # along s, between which crossings are looked for
_CROSSINGS_PER_ORDER = 50  # so many more end a panel with each order above 2
_MEETINGS = 2  # times the order squared: the most panels that end where bands meet something
_NARROW = 100  # a band is narrow if more of its panels than this would fit into the plot
_CONVERGENCE = 4.0  # two powers of this are what a further node gains on a whole panel
_OUTER_PANELS = 3 * _PANELS // 2  # the least number in the angle that stands for s
_PEAK_STEPS = 2.5 ** np.arange(-0.5, 16)  # the distances of edges from a peak, in m₀Γ₀
_TIP_STEPS = np.pi / _PANELS * 0.25 ** np.arange(1, 6)  # those from a tip, in that angle
_BAND_CENTRE = 0.95  # an edge is a band's centre if its gaps are below this part of those nearby
_EMPTY = 1e-12  # a panel that is narrower has no nodes
_ROUNDING = 1e-9  # the slack on the plot's boundary in GeV², and on a whole number of nodes
_END_MARGIN = 1e-6  # radians by which the search for crossings stays off the ends of s
_FIRST_SPACING = 1e-7  # radians within which angles are merged, when there are too many
_SPACING_GROWTH = 1.3  # from one attempt to the next


def resonance_edges(mass: float, width: float, span: float) -> Floats:
    """Panel edges in m² around a peak, as far out as they are closer than the plain panels."""
    steps = mass * width * _PEAK_STEPS
    steps = steps[steps < 2 * span / _PANELS]
    if len(steps) == 0:
        return np.empty(0)
    return mass**2 + np.concatenate([-steps, steps, [0.0]])


@cache
def _legendre(order: int) -> tuple[Floats, Floats]:
    return roots_legendre(order)


def gauss_nodes(edges: Floats, order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights in the panels between `edges`, along the last axis."""
    x, weights = _legendre(order)
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (1 + x)).reshape(shape), (half * weights).reshape(shape)


def _split_panels(edges: Floats, splits: Floats, order: int) -> tuple[Ints, Floats, Floats]:
    """The row, position and weight of each node in the panels between `edges` (row, edge).

    The `splits` (row, split) lie between the outer edges, and divide the panels further. A small
    part of a panel reaches the accuracy of the whole with fewer nodes, and gets fewer.
    """
    both = np.hstack([edges, splits])
    sorting = np.argsort(both, axis=1, kind="stable")
    ends = np.take_along_axis(both, sorting, axis=1)
    rows, parts = np.nonzero(np.diff(ends, axis=1) > _EMPTY)
    intervals = np.column_stack([ends[rows, parts], ends[rows, parts + 1]])

    panels = np.cumsum(sorting < edges.shape[1], axis=1)[rows, parts] - 1
    whole = np.diff(np.sort(edges, axis=1), axis=1)[rows, panels]
    smaller = whole / np.diff(intervals)[:, 0]
    needed = order * np.log(_CONVERGENCE) / np.log(_CONVERGENCE * smaller)
    orders = np.clip(np.ceil(needed - _ROUNDING), min(order, 2), order).astype(int)

    all_rows, all_nodes, all_weights = [], [], []
    for count in np.unique(orders).tolist():
        chosen = orders == count
        nodes, weights = gauss_nodes(intervals[chosen], count)
        all_rows.append(np.repeat(rows[chosen], count))
        all_nodes.append(nodes.ravel())
        all_weights.append(weights.ravel())
    return np.concatenate(all_rows), np.concatenate(all_nodes), np.concatenate(all_weights)


def _to_angle(x: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """x as an angle from 0 at `low` to π at `high`, in which a root at either end is smooth."""
    return np.arccos(np.clip(1 - 2 * (x - low) / (high - low), -1, 1))


def _from_angle(angle: Floats, low: Floats | float, high: Floats | float) -> tuple[Floats, Floats]:
    """The inverse of `_to_angle`, and its derivative."""
    return low + (high - low) * (1 - np.cos(angle)) / 2, (high - low) * np.sin(angle) / 2


def _bands(decay: Decay, peaks: Breaks, pair: Pair) -> tuple[Floats, Floats]:
    """The edges that mark the narrow bands of a pair, and those at the bands' centres."""
    first, last = decay.limits(pair)
    edges = np.unique(peaks.squares_of(pair))
    gaps = np.diff(edges, prepend=-np.inf, append=np.inf)
    around = gaps[:-1] + gaps[1:]
    inside = (edges > first) & (edges < last)
    narrow = inside & (np.minimum(gaps[:-1], gaps[1:]) < (last - first) / _NARROW)
    neighbours = np.minimum(np.r_[np.inf, around[:-1]], np.r_[around[1:], np.inf])
    is_centre = around < _BAND_CENTRE * neighbours[: len(edges)]
    return edges[narrow], edges[narrow & is_centre]


def _band_meetings(decay: Decay, peaks: Breaks, outer: Pair) -> Floats:
    """The values of s at which a narrow band meets the boundary, or a band of the third pair."""
    a, b = outer
    c = bachelor(outer)
    first, second = (a, c), (b, c)
    t, t_centres = _bands(decay, peaks, first)
    u, u_centres = _bands(decay, peaks, second)
    found = [*decay.span(t, first), *decay.span(u, second)]
    for t_values, u_values in ((t, u_centres), (t_centres, u)):
        s = decay.total - np.add.outer(t_values, u_values)
        low, high = decay.span(t_values[:, None], first)
        found.append(s[(s > low) & (s < high)])
    return np.concatenate(found)


def _meetings(angle: Floats, first: Floats, second: Floats, boundary: Floats) -> Floats:
    """The angles at which a curve of `first` (angle, curve) crosses one of `second` in the plot."""
    if first.shape[1] > second.shape[1]:
        first, second = second, first
    found = [np.empty(0)]
    for curve in first.T:
        gap = second - curve[:, None]
        # The gap to curve k changes its sign after point i, at this share of the way to the next.
        i, k = np.nonzero(gap[:-1] * gap[1:] < 0)
        share = gap[i, k] / (gap[i, k] - gap[i + 1, k])
        t = curve[i] + share * (curve[i + 1] - curve[i])
        low, high = (boundary[i] + share[:, None] * (boundary[i + 1] - boundary[i])).T
        inside = (t > low - _ROUNDING) & (t < high + _ROUNDING)
        found.append((angle[i] + share * (angle[i + 1] - angle[i]))[inside])
    return np.concatenate(found)


def _thinned(angles: Floats, most: int) -> Floats:
    """At most so many of the angles. Of several that lie close together, one stays."""
    kept = np.unique(angles)
    spacing = _FIRST_SPACING
    while len(kept) > most:
        _, first_of_each = np.unique(np.floor(kept / spacing), return_index=True)
        kept = kept[first_of_each]
        spacing *= _SPACING_GROWTH
    return kept


def _kinks(cuts: Curves, steps: Curves, peaks: Curves, order: int) -> Floats:
    """The outer angles at which breaks cross each other, a peak, or the boundary.

    If they are too many, those on the outline of the region are thinned apart from the others.
    """
    decay, outer = cuts.decay, cuts.outer
    most = _CROSSINGS_PER_ORDER * (order - 2)
    if most <= 0:
        return np.empty(0)
    angle = np.linspace(_END_MARGIN, np.pi - _END_MARGIN, _SEARCH_POINTS)
    s, _ = _from_angle(angle, *decay.limits(outer))
    boundary = np.column_stack(decay.span(s, outer))
    of_cuts, of_steps, of_peaks = cuts.families(s), steps.families(s), peaks.families(s)
    of_outline = [
        *product([boundary], of_cuts),
        *combinations(of_cuts, 2),
        *product(of_cuts, of_peaks),
    ]
    on_outline = list(product([boundary, *of_cuts], of_steps))
    inside = [*combinations(of_steps, 2), *product(of_steps, of_peaks)]
    found = [np.empty(0)]
    for group in (of_outline, on_outline, inside):
        if not group:
            continue
        meetings = [_meetings(angle, first, second, boundary) for first, second in group]
        found.append(_thinned(np.concatenate(meetings), most))
    return np.concatenate(found)


def _outer_nodes(peaks: Breaks, cuts: Curves, steps: Curves, order: int) -> tuple[Floats, Floats]:
    """The nodes in s, and their weights."""
    decay, outer = cuts.decay, cuts.outer
    first, last = decay.limits(outer)
    meetings = _to_angle(_band_meetings(decay, peaks, outer), first, last)
    # Where the outline turns back, the inner integral begins as a square root.
    tips = _to_angle(cuts.tips, first, last)[:, None] + np.r_[-_TIP_STEPS, 0, _TIP_STEPS]
    edges = np.unique(
        np.r_[
            np.linspace(0, np.pi, _OUTER_PANELS + 1),
            _to_angle(peaks.squares_of(outer), first, last),
            _thinned(meetings, _MEETINGS * order**2),
            np.clip(tips.ravel(), 0, np.pi),
        ]
    )
    jumps = np.r_[cuts.breaks.squares_of(outer), steps.breaks.squares_of(outer), steps.tips]
    splits = _to_angle(jumps, first, last)
    if cuts.breaks or steps.breaks:
        splits = np.r_[splits, _kinks(cuts, steps, Curves(decay, peaks, outer), order)]
    _, angle, weights = _split_panels(edges[None], splits[None], order)
    s, slope = _from_angle(angle, first, last)
    return s, weights * slope


def _inner_nodes(
    s: Floats, peaks: Breaks, cuts: Curves, steps: Curves, order: int
) -> tuple[Ints, Floats, Floats]:
    """The nodes in t: for each, the index of its node in s, its t, and its weight."""
    decay, outer = cuts.decay, cuts.outer
    a, _ = outer
    inner = a, bachelor(outer)
    low, high = decay.span(s[:, None], outer)
    even = lines(inner, np.linspace(*decay.limits(inner), _PANELS + 1))
    panels = np.hstack([low, high, *Curves(decay, peaks | even, outer).families(s)])
    panels = np.clip(panels, low, high)
    splits = np.hstack([low, *cuts.families(s), *steps.families(s)])
    splits = np.fmin(np.fmax(splits, low), high)  # a NaN, where a curve is absent, goes to `low`
    if not steps.breaks.cosines:
        return _split_panels(panels, splits, order)

    # A map of the square plot is smooth in the angle θ, and not in t.
    high = np.maximum(high, low + _EMPTY)
    in_theta = np.tile(np.linspace(0, np.pi, _ANGULAR_PANELS + 1), (len(s), 1))
    panels = np.hstack([_to_angle(panels, low, high), in_theta])
    rows, theta, weights = _split_panels(panels, _to_angle(splits, low, high), order)
    t, slope = _from_angle(theta, low[rows, 0], high[rows, 0])
    return rows, t, weights * slope


def _best_outer(breaks: Breaks) -> Pair:
    """The pair with the most breaks, since those of the outer pair cost the least."""
    return max(PAIRS, key=lambda pair: (len(breaks.cosines_of(pair)), len(breaks.squares_of(pair))))


def quadrature(
    decay: Decay,
    edges: Sequence[Floats],
    order: int = 4,
    *,
    cuts: Breaks = NO_BREAKS,
    steps: Breaks = NO_BREAKS,
    outer: Pair | None = None,
) -> tuple[Floats, Floats]:
    """Points (2, n) and weights (n,), which sum to the plot's area in GeV⁴.

    Parameters
    ----------
    edges : for each of `PAIRS`, the squared masses that resolve the amplitude's peaks.
    order : the number of nodes across a panel.
    cuts : where the integrand drops to zero. The points that lie beyond are included.
    steps : where a map jumps or has a kink. One of the square plot may be singular at the boundary.
    outer : the outer pair; by default the one that suits the `steps`.
    """
    outer = ordered(outer) if outer else _best_outer(steps)
    peaks = Breaks(dict(zip(PAIRS, edges, strict=True)))
    of_cuts, of_steps = Curves(decay, cuts, outer), Curves(decay, steps, outer)
    s, outer_weights = _outer_nodes(peaks, of_cuts, of_steps, order)
    rows, t, inner_weights = _inner_nodes(s, peaks, of_cuts, of_steps, order)
    return decay.points(s[rows], t, outer), outer_weights[rows] * inner_weights
