"""Where a Dalitz amplitude changes quickly, and so where its integrals and tables need nodes."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.breaks import ordered
from argand.physics.dalitz.decay import PAIRS, Decay, Pair
from argand.physics.dalitz.quadrature import resonance_edges
from argand.stage1_massindep.dalitz.terms import BinnedTerm, IsobarTerm, Term

Peak = tuple[float, float]  # a mass and a width in GeV

DEFAULT_ORDER = 4
_MESH_NODES = 2000  # across the plot, at the default order
_PEAK_NODES = 1500  # around each narrow peak
_PEAK_REACH = 5  # those nodes reach sinh(5) = 74 times mΓ to either side, in s
_NARROW = 10  # a peak is narrow if so many times its mΓ fit into its pair's range of s
_TAIL_REACH = 0.01  # of a pair's range of s, up to which a peak's tail has nodes of its own
_TAIL_STEP = 1.01  # the ratio of their distances from the peak
LEAST_WIDTH = 1e-4  # of its resolution, that a state must have
_END_ANGLE = 1e-4  # keeps the mesh off the ends of that range, where momenta vanish
_BESIDE_BREAK = 1e-9  # GeV², from a break of a binned wave to the nodes on its two sides
_RESOLVED_SHIFT = 0.25  # of its width, by which a peak may move on one grid
_RESOLVED_WIDTHS = 0.7, 1.4  # the factors by which its width may change
_GAUSSIAN_WIDTH = 2.355  # the full width at half maximum, in standard deviations
_OVERLAP = 6  # standard deviations, within which two peaks with their widths overlap
_SMEARED_OUT = 4  # a Gaussian that is so many times wider than its state is a peak of its own


def peak_of(values: Mapping[str, float]) -> Peak | None:
    """The mass and width that these values of a line shape's parameters give, if any."""
    if "imag" in values and "real" in values:  # a pole at √s = m − iΓ/2
        return values["real"], 2 * abs(values["imag"])
    width = values.get("width", values.get("g", 0) ** 2 / 2)  # a coupling g gives a rough width
    if "mass" in values and width:
        return values["mass"], abs(width)
    return None


def natural_peak(term: Term) -> Peak | None:
    """The mass and width at which a term starts, if it has any."""
    if not isinstance(term, IsobarTerm):
        return None
    return peak_of({key: p.start for key, p in term.shape.items()})


def observed_peak(term: Term) -> Peak | None:
    """The same, with about the width that any resolution gives it."""
    peak = natural_peak(term)
    if peak is None or term.resolution is None:
        return peak
    mass, width = peak
    return mass, width / 2 + np.hypot(width / 2, _GAUSSIAN_WIDTH * term.resolution.start)


def peaks(term: Term) -> list[Peak]:
    """What a grid must resolve of a term: its own peak, and any much wider observed one."""
    natural, observed = natural_peak(term), observed_peak(term)
    if natural is None or observed is None:
        return []
    return [natural, observed] if observed[1] > _SMEARED_OUT * natural[1] else [natural]


def is_too_narrow(term: Term) -> bool:
    """Whether a state is so narrow beside its resolution that its integrals are not exact."""
    peak = natural_peak(term)
    if term.resolution is None or peak is None:
        return False
    _, width = peak
    return width < LEAST_WIDTH * term.resolution.start


def overlap_warnings(terms: Sequence[Term]) -> list[str]:
    """A warning for each two states that are both narrow beside their resolution, and overlap.

    Each is smeared as if the rest of the amplitude changed slowly beside it.
    """
    warnings = []
    for first, second in combinations(terms, 2):
        in_one_pair = (first.mode, ordered(first.pair)) == (second.mode, ordered(second.pair))
        sigmas = [term.resolution.start for term in (first, second) if term.resolution]
        one, other = natural_peak(first), natural_peak(second)
        if not (in_one_pair and first.coherent and second.coherent and sigmas and one and other):
            continue
        distance = abs(one[0] - other[0]) + max(one[1], other[1])
        if distance < _OVERLAP * max(sigmas):
            warnings.append(
                f"{first.name} and {second.name} are narrow, and overlap within the resolution. "
                "Their interference is smeared only roughly."
            )
    return warnings


def _is_near(old: Peak, new: Peak) -> bool:
    old_mass, old_width = old
    mass, width = new
    narrowest, widest = _RESOLVED_WIDTHS
    return (
        abs(mass - old_mass) <= _RESOLVED_SHIFT * width and narrowest < width / old_width < widest
    )


def resolves(known: Term, term: Term) -> bool:
    """Whether a grid that was laid out for the `known` term also suits the peaks of `term`."""
    in_same_pairs = (known.pair, known.symmetrised) == (term.pair, term.symmetrised)
    resolved = peaks(known) if in_same_pairs else []
    return all(any(_is_near(old, new) for old in resolved) for new in peaks(term))


def panel_edges(decay: Decay, terms: Sequence[Term]) -> list[Floats]:
    """For each of `PAIRS`, the squared masses at which the panels of a quadrature must end."""
    edges: list[list[float]] = [[] for _ in PAIRS]
    for term in terms:
        first, last = decay.limits(term.pair)
        found = list(term.knots.breaks) if isinstance(term, BinnedTerm) else []
        for peak in peaks(term):
            found += list(resonance_edges(*peak, last - first))
        for pair in decay.combinations(term.pair) if term.symmetrised else [term.pair]:
            edges[PAIRS.index(ordered(pair))] += found
    return [np.unique(x) for x in edges]


def _tail(first: float, last: float) -> Floats:
    """Distances in s from a very narrow peak, which lead from its own nodes to the plain ones."""
    count = np.log(last / first) / np.log(_TAIL_STEP)
    return first * _TAIL_STEP ** np.arange(1, count) if np.isfinite(count) else np.empty(0)


def mesh_of(decay: Decay, pair: Pair, terms: Sequence[Term], order: int) -> Floats:
    """Nodes in a pair's s: crowded at the ends and at the peaks, and beside every break."""
    fineness = max(order / DEFAULT_ORDER, 1)
    angles = np.linspace(_END_ANGLE, np.pi / 2 - _END_ANGLE, round(fineness * _MESH_NODES))
    offsets = np.sinh(np.linspace(-_PEAK_REACH, _PEAK_REACH, round(fineness * _PEAK_NODES)))
    first, last = decay.limits(pair)
    across = first + (last - first) * np.sin(angles) ** 2
    nodes = [across]
    for term in terms:
        if term.pair != pair:
            continue
        if isinstance(term, BinnedTerm):
            nodes += [term.knots.breaks - _BESIDE_BREAK, term.knots.breaks + _BESIDE_BREAK]
        for mass, width in peaks(term):
            if mass * width < (last - first) / _NARROW:
                nodes.append(mass**2 + mass * width * offsets)
            tail = _tail(mass * width * offsets[-1], _TAIL_REACH * (last - first))
            nodes += [mass**2 - tail, mass**2 + tail]
    mesh = np.unique(np.concatenate(nodes))
    return mesh[(mesh >= across[0]) & (mesh <= across[-1])]
