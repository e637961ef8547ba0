"""The starts of a fit: their seeds, and the one place where they are run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Protocol, TypeVar

import numpy as np

from argand.fitting import streams
from argand.fitting.fit import Attempt, Fit, Seed, choose, starts_at_best
from argand.fitting.tasks import Tasks

_OUT_OF_REACH = 100.0  # in χ²: a paused start that is so far above a confirmed minimum is given up

AnyAttempt = TypeVar("AnyAttempt", bound=Attempt, covariant=True)


class Startable(Protocol[AnyAttempt]):
    """The part of a `Fit` that a search needs."""

    def run_start(self, seed: Seed) -> AnyAttempt:
        """Go from one start to its minimum."""


@dataclass(frozen=True)
class Starts:
    """How many starts a fit gets. Start i has the seed (seed, stage, i), wherever it runs.

    So the number of the stage, 1 or 2, is also the random stream, see `argand.fitting.streams`.

    Attributes
    ----------
    first_from_config : whether start 0 begins at the config's values, and is not random.
    most : the limit on further rounds of `count` starts, which follow while only one start has
        found the best minimum.
    known : the values of other fits by name. Each set is one more start.
    """

    seed: int
    stage: int
    count: int
    first_from_config: bool = False
    most: int = 0
    known: Sequence[Mapping[str, float]] = ()

    @property
    def table(self) -> str:
        """The table of the config that sets these starts."""
        return "refit" if self.stage == streams.REFIT_STARTS else f"stage{self.stage}"

    @property
    def title(self) -> str:
        """The fit's name in messages."""
        return "Refit" if self.stage == streams.REFIT_STARTS else f"Stage {self.stage}"

    def seeds(self, first: int = 0) -> list[Seed]:
        """The seeds of `count` starts, from the start with the number `first` on."""
        seeds: list[Seed] = [(self.seed, self.stage, i) for i in range(first, first + self.count)]
        if first == 0 and self.first_from_config:
            seeds[0] = None
        return seeds


def _run_start(fits: Sequence[Startable[AnyAttempt]], item: tuple[int, Seed]) -> AnyAttempt:
    index, seed = item
    return fits[index].run_start(seed)


def run_starts(
    fits: Sequence[Startable[AnyAttempt]], seeds: Sequence[Seed], tasks: Tasks, label: str
) -> list[list[AnyAttempt]]:
    """For each fit, where each seed ends. Every start of every fit is a task of its own."""
    items = list(product(range(len(fits)), seeds))
    attempts = tasks.map(label, _run_start, fits, items)
    count = len(seeds)
    return [attempts[k * count : (k + 1) * count] for k in range(len(fits))]


def _run_from(fit: Fit, values: Mapping[str, float]) -> Attempt:
    return fit.run_from(fit.parameters.start_near(values))


def _resume(fit: Fit, attempt: Attempt) -> Attempt:
    return fit.run_from(attempt.x)


def _resumed(fit: Fit, attempts: Sequence[Attempt], tasks: Tasks, label: str) -> list[Attempt]:
    """The attempts, with the paused ones finished unless two others agree on a far lower value."""
    if not any(attempt.is_paused for attempt in attempts):
        return list(attempts)
    reach = choose(attempts).value + _OUT_OF_REACH if starts_at_best(attempts) > 1 else np.inf
    places = [
        i for i, attempt in enumerate(attempts) if attempt.is_paused and attempt.value < reach
    ]
    finished = tasks.map(label, _resume, fit, [attempts[i] for i in places])
    by_place = dict(zip(places, finished, strict=True))
    return [by_place.get(i, attempt) for i, attempt in enumerate(attempts)]


def search(fit: Fit, starts: Starts, tasks: Tasks) -> list[Attempt]:
    """Run the starts of one fit, and further rounds of them while its best is not confirmed."""
    label = f"{starts.title}: starts"
    from_known = tasks.map(label, _run_from, fit, starts.known) if starts.known else []
    seeded: list[Attempt] = []
    while True:
        (found,) = run_starts([fit], starts.seeds(first=len(seeded)), tasks, label)
        seeded = _resumed(fit, [*seeded, *found], tasks, label)
        attempts = [*seeded, *from_known]
        if starts_at_best(attempts) != 1 or len(seeded) >= starts.most:
            return attempts
