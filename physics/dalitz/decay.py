"""The kinematics of a Dalitz plot.

Daughters count from 0 here. A set of points is an array (2, n) of m12² and m13² in GeV².
It may have a third row, for the parent's charge.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from argand.arrays import Bools, Floats, Value
from argand.physics.kinematics import kallen

Pair = tuple[int, int]
PAIRS = (0, 1), (0, 2), (1, 2)

_TIE_BREAK = 1e-3  # the weight of m13² beside m12² in folding, for points of equal m12²
_TINY = 1e-300  # GeV²; keeps cos θ finite at the ends of a pair's range


def bachelor(pair: Pair) -> int:
    """The daughter that is not in the pair."""
    return 3 - pair[0] - pair[1]


@dataclass(frozen=True)
class Decay:
    """A parent and its three daughters, with masses in GeV. Daughters of one name are identical."""

    parent: float
    masses: tuple[float, ...]
    names: tuple[str, ...]

    @property
    def total(self) -> float:
        """The sum of the three squared pair masses."""
        return self.parent**2 + sum(m * m for m in self.masses)

    @property
    def exchanges(self) -> list[tuple[int, ...]]:
        """The permutations of identical daughters, the identity first."""
        return [
            p for p in permutations(range(3)) if all(self.names[i] == self.names[p[i]] for i in p)
        ]

    def combinations(self, pair: Pair) -> list[Pair]:
        """`pair`, and each other pair that an exchange of identical daughters makes of it."""
        found: dict[int, Pair] = {}
        for p in self.exchanges:
            found.setdefault(p[bachelor(pair)], (p[pair[0]], p[pair[1]]))
        return list(found.values())

    def limits(self, pair: Pair) -> tuple[float, float]:
        """The range of a pair's squared mass."""
        lightest = self.masses[pair[0]] + self.masses[pair[1]]
        return lightest**2, (self.parent - self.masses[bachelor(pair)]) ** 2

    def mass_range(self, pair: Pair) -> tuple[float, float]:
        """The range of a pair's mass."""
        low, high = self.limits(pair)
        return low**0.5, high**0.5

    def square(self, points: Floats, pair: Pair) -> Floats:
        """A pair's squared mass at each point."""
        if bachelor(pair) == 2:
            return points[0]
        if bachelor(pair) == 1:
            return points[1]
        return self.total - points[0] - points[1]

    def exchange(self, points: Floats, p: tuple[int, ...]) -> Floats:
        """The points with the daughters permuted."""
        return np.array([self.square(points, (p[0], p[i])) for i in (1, 2)])

    def fold(self, points: Floats) -> Floats:
        """Of the points that identical daughters make equivalent, that of the least m12²."""
        folded = points[:2]
        for p in self.exchanges[1:]:
            other = self.exchange(points, p)
            is_lower = other[0] + _TIE_BREAK * other[1] < folded[0] + _TIE_BREAK * folded[1]
            folded = np.where(is_lower, other, folded)
        return folded

    def squared_masses(self, pair: Pair) -> tuple[float, float, float]:
        """m_a², m_b² and m_c²: those of the pair's two daughters, and of the bachelor."""
        a, b = pair
        return self.masses[a] ** 2, self.masses[b] ** 2, self.masses[bachelor(pair)] ** 2

    def momenta_squared(self, s: Value, pair: Pair) -> tuple[Value, Value]:
        """q² of a daughter and p² of the bachelor, both in the pair's frame."""
        a, b, c = self.squared_masses(pair)
        return kallen(s, a, b) / (4 * s), kallen(self.parent**2, s, c) / (4 * s)

    def mass_term(self, s: Value, pair: Pair) -> Value:
        """(M² − m_c²)(m_a² − m_b²)/s, the part of Z that unequal masses add."""
        a, b, c = self.squared_masses(pair)
        return (self.parent**2 - c) * (a - b) / s

    def zemach(self, points: Floats, pair: Pair) -> Floats:
        """Z = 4pq cos θ, with θ from the first daughter to the bachelor in the pair's frame."""
        a, b = pair
        c = bachelor(pair)
        difference = self.square(points, (b, c)) - self.square(points, (a, c))
        return difference + self.mass_term(self.square(points, pair), pair)

    def span(self, s: Floats, pair: Pair) -> tuple[Floats, Floats]:
        """The limits of m²(first daughter, bachelor), given the pair's squared mass."""
        q_squared, p_squared = self.momenta_squared(s, pair)
        middle = (self.total - s + self.mass_term(s, pair)) / 2
        half = 2 * np.sqrt(np.maximum(q_squared, 0) * np.maximum(p_squared, 0))
        return middle - half, middle + half

    def cosine(self, points: Floats, pair: Pair) -> Floats:
        """cos θ at each point. θ is from the first daughter to the bachelor in the pair's frame."""
        low, high = self.span(self.square(points, pair), pair)
        return np.clip(self.zemach(points, pair) / np.maximum(high - low, _TINY), -1, 1)

    def at(self, m: Floats, cosine: Floats, pair: Pair) -> tuple[Floats, Floats]:
        """The points at a pair's mass and cos θ, and the area dm12² dm13² per dm dcos θ."""
        s = m * m
        low, high = self.span(s, pair)
        t = (low + high) / 2 - cosine * (high - low) / 2
        return self.points(s, t, pair), m * (high - low)

    def points(self, s: Floats, t: Floats, pair: Pair) -> Floats:
        """The points at which s = m²(a, b) of the pair (a, b), and t = m²(a, c)."""
        a, b = pair
        # By daughter, the squared mass of the other two.
        without = {bachelor(pair): s, b: t, a: self.total - s - t}
        return np.array([without[2], without[1]], float)

    def clear_of_edge(self, points: Floats, cut: float) -> Bools:
        """Whether |cos θ| is at most `cut` in all three pairs."""
        return np.max([np.abs(self.cosine(points, pair)) for pair in PAIRS], axis=0) <= cut

    def inside(self, points: Floats, margin: float = 0.0) -> Bools:
        """Whether each point lies in the plot, or at most `margin` (GeV²) off it."""
        found = np.zeros(points.shape[1], bool)
        m12_squared, m13_squared = points[:2]
        # The margin is taken along either axis, since the boundary runs parallel to each in places.
        for s, t, pair in ((m12_squared, m13_squared, (0, 1)), (m13_squared, m12_squared, (0, 2))):
            first, last = self.limits(pair)
            low, high = self.span(np.clip(s, first, last), pair)
            s_inside = (s > first - margin) & (s < last + margin)
            t_inside = (t > low - margin) & (t < high + margin)
            found |= s_inside & t_inside
        return found

    def generate(self, size: int, rng: np.random.Generator) -> Floats:
        """Points that are uniform over the plot."""
        box = np.array([self.limits((0, 1)), self.limits((0, 2))])
        low, high = box[:, :1], box[:, 1:]
        points = np.empty((2, 0))
        while points.shape[1] < size:
            trial = rng.uniform(low, high, (2, 2 * size))
            points = np.concatenate([points, trial[:, self.inside(trial)]], axis=1)
        return points[:, :size]
