"""The variables on which a Dalitz plot can be projected: masses, their squares, and angles."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from argand.arrays import Floats
from argand.errors import ArgandError
from argand.physics.dalitz.breaks import Breaks, angles, lines
from argand.physics.dalitz.decay import PAIRS, Decay, Pair

_NAME = re.compile(r"(m|cos)(?:([123])([123])|_(low|high))(_sq)?")
_BOUNDARY_POINTS = 20_001  # on which the range of a low or high mass is looked for
_MARGIN = 1e-3  # of that range, which is added for what lies between those points


@dataclass(frozen=True)
class Variable:
    """A pair's mass in GeV, its square, or cos θ from its first daughter to the bachelor.

    With a `rank`, it is that of the lightest or the heaviest of the pair's combinations.
    """

    decay: Decay
    kind: Literal["mass", "square", "cosine"]
    pair: Pair
    rank: Literal["", "low", "high"] = ""

    def _of_pair(self, points: Floats, pair: Pair) -> Floats:
        if self.kind == "cosine":
            return self.decay.cosine(points, pair)
        square = self.decay.square(points, pair)
        return np.sqrt(square) if self.kind == "mass" else square

    def __call__(self, points: Floats) -> Floats:
        """Its value (n,) at the points."""
        if not self.rank:
            return self._of_pair(points, self.pair)
        pairs = self.decay.combinations(self.pair)
        squares = np.array([self.decay.square(points, pair) for pair in pairs])
        chosen = squares.argmin(axis=0) if self.rank == "low" else squares.argmax(axis=0)
        return np.choose(chosen, [self._of_pair(points, pair) for pair in pairs])

    @property
    def entries(self) -> int:
        """How many values an event has: one for each combination of identical daughters."""
        return 1 if self.rank else len(self.decay.combinations(self.pair))

    @property
    def limits(self) -> tuple[float, float]:
        """Its range on the plot."""
        if self.kind == "cosine":
            return -1.0, 1.0
        low, high = self.decay.mass_range(self.pair)
        whole = (low, high) if self.kind == "mass" else self.decay.limits(self.pair)
        if not self.rank:
            return whole
        masses = np.tile(np.linspace(low, high, _BOUNDARY_POINTS), 3)
        cosines = np.repeat([-1.0, 0.0, 1.0], _BOUNDARY_POINTS)
        values = self(self.decay.at(masses, cosines, self.pair)[0])
        margin = _MARGIN * np.ptp(values)
        return max(whole[0], values.min() - margin), min(whole[1], values.max() + margin)

    def breaks(self, values: Floats) -> Breaks:
        """The curves on which it has these values, in any combination."""
        found = Breaks()
        for pair in self.decay.combinations(self.pair):
            if self.kind == "cosine":
                found |= angles(pair, np.clip(values, -1, 1))
            else:
                found |= lines(pair, values**2 if self.kind == "mass" else values)
        return found

    @property
    def pair_label(self) -> str:
        """The names of the pair's daughters."""
        return " ".join(self.decay.names[i] for i in self.pair)


def _repeated_pair(decay: Decay, name: str) -> Pair:
    """The pair that identical daughters repeat, beginning with any daughter that is unique."""
    for a, b in PAIRS:
        if len(decay.combinations((a, b))) > 1:
            return (b, a) if decay.names.count(decay.names[b]) == 1 else (a, b)
    raise ArgandError(
        f'"{name}" needs identical daughters, and {" ".join(decay.names)} has none. Name a pair, '
        'as in "m12".'
    )


def parse_variable(decay: Decay, name: str) -> Variable:
    """The variable of a name like "m12", "m13_sq", "m_low", "m_high_sq", "cos12" or "cos_low"."""
    match = _NAME.fullmatch(str(name))
    if not match or (match[1] == "cos" and match[5]) or (match[2] and match[2] == match[3]):
        raise ArgandError(
            f'"{name}" is no variable of a Dalitz plot. Write a mass as "m12", its square as '
            '"m12_sq", and a helicity angle as "cos12", with any two daughters. With identical '
            'daughters there are also "m_low", "m_high", "m_low_sq", "cos_low" and so on.'
        )
    kind: Literal["mass", "square", "cosine"] = "square" if match[5] else "mass"
    if match[1] == "cos":
        kind = "cosine"
    if match[4]:
        return Variable(
            decay, kind, _repeated_pair(decay, name), "low" if match[4] == "low" else "high"
        )
    return Variable(decay, kind, (int(match[2]) - 1, int(match[3]) - 1))
