"""The rounds of random starts and of hops in one cell, and the rule by which they end.

Raised starts do better in some cells and plain ones in others, so the two kinds are mixed.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Floats
from argand.fitting.fit import SAME_MINIMUM
from argand.fitting.weights import effective_events
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.hops import Hopper
from argand.stage1_massindep.raised_starts import raised_starts, without_stranded
from argand.stage1_massindep.start_count import SET, StartCount

_BEFORE_HOPS = SET, 2 * SET, 4 * SET  # its starts after each round that has no hops
_AGREEMENT = 1 / 3  # the share of the starts at the best minimum that needs no hops
_HOP_ROUNDS = 20
# So many rounds in a row that gain nothing end the hops. Few events make many minima, so "auto"
# waits for so many rounds over the events for each parameter.
_IDLE_ROUNDS = 3
_PATIENCE = 320
_MOST_IDLE_ROUNDS = 12

# Tolerances of a descent, in NLL.
_CLOSE_TOLERANCE = 5e-4  # among hops, for a descent that is level with the best minimum
_TOLERANCE_PER_HEIGHT = 3e-3  # and what each unit of NLL above that adds


class Rounds:
    """All descents of one search so far: their ends `x` (descent, parameter), and their `values`.

    `starts` are the rows of the random starts in turn, and `guesses` those of the given points. A
    hop's `origins` entry is the row from which its line of parents began, and any other's its own.
    """

    def __init__(
        self, descender: Descender, seed: Sequence[int], raised: int, period: int, *, lift: bool
    ) -> None:
        """Start i draws from the seed (*seed, i).

        Until the hops begin, the first `raised` of each `period` of starts are raised. With `lift`,
        a start that strands far above the others goes on as `without_stranded` says.
        """
        self._descender = descender
        self._seed = seed
        self._raised = raised
        self._period = period
        self._lift = lift
        self._hopper = Hopper(descender, seed)
        self.x = np.empty((0, descender.size))
        self.values = np.empty(0)
        self.starts: list[int] = []
        self.guesses: list[int] = []
        self.origins: list[int] = []
        self.has_hopped = False

    @property
    def lowest(self) -> float:
        """The lowest NLL so far."""
        return np.fmin.reduce(self.values, initial=np.inf)

    @property
    def agreeing(self) -> int:
        """How many random starts have ended at the lowest NLL by themselves."""
        return int((self.values[self.starts] < self.lowest + SAME_MINIMUM).sum())

    def _new_starts(self, count: int) -> list[Floats]:
        numbers = range(len(self.starts), len(self.starts) + count)
        raised = [i for i in numbers if i % self._period < self._raised and not self.has_hopped]
        seeds = [(*self._seed, i) for i in raised]
        points = dict(zip(raised, raised_starts(self._descender, seeds), strict=True))
        for i in set(numbers) - set(raised):
            points[i] = self._descender.random_start((*self._seed, i))
        return [points[i] for i in numbers]

    def _close_tolerance(self, values: Floats) -> Floats:
        """A tolerance that tells low minima apart, and spends little on high ones."""
        heights = values - min(self.lowest, values.min())
        return _CLOSE_TOLERANCE + _TOLERANCE_PER_HEIGHT * heights

    def descend(
        self, starts: int, hops: Sequence[tuple[int, Floats]] = (), guesses: Sequence[Floats] = ()
    ) -> None:
        """Run one round: so many further starts, the `hops` with their parents, and `guesses`."""
        first = len(self.values)
        far = [*self._new_starts(starts), *(point for _, point in hops)]
        near = self._descender.approach(far)
        if self._lift:
            number = len(self.starts)
            near[:starts] = without_stranded(self._descender, near[:starts], self._seed, number)
        points = [*near, *guesses]
        if self.has_hopped:
            x, values = self._descender.settle(points, self._close_tolerance)
        else:
            x, values = self._descender.settle(points)
        self.x = np.vstack([self.x, *x])
        self.values = np.append(self.values, values)
        own = range(first, first + len(points))
        self.starts += own[:starts]
        self.guesses += own[len(far) :]
        self.origins += [*own[:starts], *(self.origins[i] for i, _ in hops), *own[len(far) :]]

    def hop(self, idle_rounds: int, starts: int = 0) -> None:
        """Run rounds of hops, each with so many further `starts`, until so many gain nothing.

        With further starts, one such round is enough once a whole `SET` of starts agree.
        """
        self.has_hopped = True
        idle = 0
        for _ in range(_HOP_ROUNDS):
            before = self.lowest
            self.descend(starts, self._hopper.round(self.x, self.values))
            idle = 0 if self.lowest < before - SAME_MINIMUM else idle + 1
            if idle >= idle_rounds or (idle and starts and self.agreeing >= SET):
                return

    def mirror_best(self) -> list[tuple[int, Floats]]:
        """The hop to the mirror image of the best minimum, unless that was tried."""
        best = np.flatnonzero(self.values == self.lowest)[:1]
        return self._hopper.mirrors(self.x, self.values, best)

    def needs_hops(self) -> bool:
        """Whether few of the starts and guesses agree, although all found a minimum."""
        values = self.values[self.starts + self.guesses]
        share = (values < self.lowest + SAME_MINIMUM).mean()
        return bool(share < _AGREEMENT and np.isfinite(values).all())


def run_rounds(
    descender: Descender,
    seed: Sequence[int],
    starts: StartCount,
    raised: int,
    guesses: Sequence[Floats],
    *,
    hop: bool,
    ambiguous: bool,
) -> Rounds:
    """Run the `starts` and the `guesses`, and `hop` if few of them agree.

    `raised` counts the starts at a raised rank: of them all, or of each `SET` with "auto". A cell
    that may be `ambiguous` does not stop early, since few starts could miss its other solutions.
    """
    if starts != "auto":
        rounds = Rounds(descender, seed, raised, period=max(starts, 1), lift=False)
        rounds.descend(starts, guesses=guesses)
        if hop and rounds.needs_hops():
            rounds.hop(_IDLE_ROUNDS)
        return rounds
    rounds = Rounds(descender, seed, raised, period=SET, lift=raised > 0)
    for total in _BEFORE_HOPS[-1:] if ambiguous else _BEFORE_HOPS:
        rounds.descend(total - len(rounds.starts), rounds.mirror_best(), guesses)
        guesses = []
        if rounds.agreeing >= SET and not rounds.needs_hops():
            return rounds
    if hop and np.isfinite(rounds.lowest):
        per_parameter = effective_events(descender.tiles.weights.ravel()) / descender.size
        patience = np.clip(round(_PATIENCE / per_parameter), _IDLE_ROUNDS, _MOST_IDLE_ROUNDS)
        rounds.hop(patience, starts=SET)
    return rounds
