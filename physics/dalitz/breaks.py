"""Curves on a Dalitz plot along which a function jumps or has a kink."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.decay import Decay, Pair, bachelor

_TRACED_POINTS = 20_001  # straight lines between them follow a curve to 10⁻⁸ of the plot
_COSINE_DECIMALS = 13  # to which cos θ is rounded, so that mirrored edges give one curve


@dataclass(frozen=True, eq=False)
class Breaks:
    """A set of such curves. Both members are keyed by one of `PAIRS`.

    Attributes
    ----------
    squares : the lines of constant squared mass, in GeV².
    cosines : the curves of constant |cos θ|.
    """

    squares: Mapping[Pair, Floats] = field(default_factory=dict)
    cosines: Mapping[Pair, Floats] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.squares or self.cosines)

    def __or__(self, other: "Breaks") -> "Breaks":
        """The curves of both."""
        return Breaks(_union(self.squares, other.squares), _union(self.cosines, other.cosines))

    def squares_of(self, pair: Pair) -> Floats:
        """The squared masses of a pair, whose daughters may come in either order."""
        return self.squares.get(ordered(pair), np.empty(0))

    def cosines_of(self, pair: Pair) -> Floats:
        """The values of cos θ of a pair, with both signs."""
        moduli = self.cosines.get(ordered(pair), np.empty(0))
        return np.union1d(-moduli, moduli)


NO_BREAKS = Breaks()


def ordered(pair: Pair) -> Pair:
    """The pair as `PAIRS` lists it."""
    return min(pair), max(pair)


def _union(first: Mapping[Pair, Floats], second: Mapping[Pair, Floats]) -> dict[Pair, Floats]:
    return {
        pair: np.union1d(first.get(pair, []), second.get(pair, [])) for pair in {**first, **second}
    }


def lines(pair: Pair, squares: Floats) -> Breaks:
    """The lines on which a pair has these squared masses."""
    return Breaks(squares={ordered(pair): np.unique(squares)})


def angles(pair: Pair, cosines: Floats) -> Breaks:
    """The curves on which a pair has these values of cos θ, or their negatives."""
    return Breaks(cosines={ordered(pair): np.unique(np.abs(cosines).round(_COSINE_DECIMALS))})


def _traced(decay: Decay, breaks: Breaks, outer: Pair) -> Iterator[tuple[Floats, Floats]]:
    """The other two pairs' curves of cos θ as points (s, t), in pieces along which s rises."""
    a, b = outer
    c = bachelor(outer)
    for pair in ((a, c), (b, c)):
        for cosine in breaks.cosines_of(pair):
            low, high = decay.mass_range(pair)
            mass = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, _TRACED_POINTS)) ** 2
            points, _ = decay.at(mass, np.full(_TRACED_POINTS, cosine), pair)
            s, t = decay.square(points, outer), decay.square(points, (a, c))
            rising = np.diff(s) > 0
            turns = np.flatnonzero(rising[1:] != rising[:-1]) + 1
            for first, last in zip([0, *turns], [*turns, len(s) - 1], strict=True):
                step = 1 if s[last] > s[first] else -1
                yield s[first : last + 1][::step], t[first : last + 1][::step]


class Curves:
    """`breaks` as functions t(s), with s = m²(a, b) of the `outer` pair (a, b), and t = m²(a, c).

    The lines of constant s are not among them.
    """

    def __init__(self, decay: Decay, breaks: Breaks, outer: Pair) -> None:
        self.decay = decay
        self.breaks = breaks
        self.outer = outer
        self.traced = list(_traced(decay, breaks, outer))

    @property
    def tips(self) -> Floats:
        """The values of s at which a curve turns back or ends."""
        return np.unique([s[end] for s, _ in self.traced for end in (0, -1)])

    def families(self, s: Floats) -> list[Floats]:
        """Arrays t (len(s), curve), NaN where a curve does not reach s.

        The curves of one array never cross each other.
        """
        a, b = self.outer
        c = bachelor(self.outer)
        low, high = self.decay.span(s, self.outer)
        fractions = (1 + self.breaks.cosines_of(self.outer)) / 2
        constant_t = np.tile(self.breaks.squares_of((a, c)), (len(s), 1))
        constant_u = self.decay.total - s[:, None] - self.breaks.squares_of((b, c))
        constant_cosine = low[:, None] + np.outer(high - low, fractions)
        found = [constant_t, constant_u, constant_cosine]
        for traced_s, traced_t in self.traced:
            found.append(np.interp(s, traced_s, traced_t, left=np.nan, right=np.nan)[:, None])
        return [family for family in found if family.size]
