"""The events of one cell: read from the sorted files, or drawn as phase space."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from argand.arrays import Floats
from argand.binned.memory import KEPT_BYTES
from argand.binned.monte_carlo import MONTE_CARLO, PhaseSpace
from argand.binned.sorting import Sorted
from argand.datasets.cells import Slices, read_cell
from argand.inputs import labelled
from argand.physics.reaction import Reaction
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.perfect_detector import draw_monte_carlo, monte_carlo_size

Parts = dict[str, list[Slices]]  # by label
Decays = Callable[[], Iterable[tuple[Floats, Floats]]]  # chunks of decays, with their weights
Events = Callable[[], Iterable[tuple[Floats, Chunk]]]  # chunks of decays, with their amplitudes


def cell_parts(samples: Sorted, number: int) -> Parts:
    return {name: [file.slices(number) for file in files] for name, files in samples.items()}


@dataclass(frozen=True)
class CellEvents:
    """Where the events of one cell come from. `seed` is that of its phase space."""

    reaction: Reaction
    samples: Sequence[str]
    parts: Parts
    phase_space: PhaseSpace
    seed: Sequence[int]

    def _slices(self, sample: str, role: str) -> list[Slices]:
        return self.parts.get(labelled(sample, role), [])

    def _is_drawn(self, sample: str, role: str) -> bool:
        return role in MONTE_CARLO and sample in self.phase_space.samples

    def _sample_count(self, sample: str, role: str) -> int:
        if self._is_drawn(sample, role):
            rows = self._sample_count(sample, "data") + self._sample_count(sample, "background")
            return int(monte_carlo_size(rows, self.phase_space.factor))
        return sum(part.sizes.sum() for part in self._slices(sample, role))

    def count(self, role: str) -> int:
        """The number of rows of a role, such as "data", in all samples."""
        return sum(self._sample_count(sample, role) for sample in self.samples)

    def weight(self, role: str) -> float:
        """The sum of the weights of a role in all samples."""
        total = 0.0
        for sample in self.samples:
            if self._is_drawn(sample, role):
                total += self._sample_count(sample, role)
            else:
                total += sum(part.weight for part in self._slices(sample, role))
        return total

    def _read(self, sample: str, role: str) -> Iterator[tuple[Floats, Floats]]:
        """The background joins the data, with its weights negated."""
        yield from read_cell(self._slices(sample, role))
        if role == "data":
            for decay, weights in read_cell(self._slices(sample, "background")):
                yield decay, -weights

    def all_data(self) -> Iterator[tuple[Floats, Floats]]:
        """The decays and signed weights of the data and background of all samples."""
        for sample in self.samples:
            yield from self._read(sample, "data")

    def _conditions(self, chunks: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        conditions, weights = [np.empty(0)], [np.empty(0)]
        for decay, own_weights in chunks:
            conditions.append(self.reaction.conditions(decay))
            weights.append(own_weights)
        return np.concatenate(conditions), np.concatenate(weights)

    def _draw(self, sample: str) -> Iterator[tuple[Floats, Floats]]:
        conditions, weights = self._conditions(self._read(sample, "data"))
        if not weights.sum() > 1e-9 * np.abs(weights).sum():
            # A sample with no signal here still expects some, so it needs Monte Carlo.
            conditions = self._conditions(self.all_data())[0]
            weights = np.ones(len(conditions))
        seed = (*self.seed, zlib.crc32(sample.encode()))
        size = self._sample_count(sample, "generated")
        for decay in draw_monte_carlo(self.reaction, conditions, weights, size, seed):
            yield decay, np.ones(len(decay))

    def _with_amplitudes(self, decays: Decays, waves: Sequence[str], role: str) -> Events:
        """Data and accepted events are needed several times, so small samples keep theirs."""

        def compute() -> Iterator[tuple[Floats, Chunk]]:
            for decay, weights in decays():
                yield decay, (self.reaction.amplitudes(decay, waves), weights)

        if role != "generated" and 16 * len(waves) * self.count(role) < KEPT_BYTES:
            return cache(lambda: list(compute()))
        return compute

    def load(self, sample: str, waves: Sequence[str]) -> list[Events]:
        """The data, the accepted and the generated events of a sample."""
        data = self._with_amplitudes(partial(self._read, sample, "data"), waves, "data")
        if sample in self.phase_space.samples:
            drawn = self._with_amplitudes(partial(self._draw, sample), waves, "accepted")
            return [data, drawn, drawn]
        monte_carlo = [
            self._with_amplitudes(partial(self._read, sample, role), waves, role)
            for role in MONTE_CARLO
        ]
        return [data, *monte_carlo]
