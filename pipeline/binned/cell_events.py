"""The events of one cell: read from the sorted files, or drawn as phase space."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from argand.arrays import Floats, Ints
from argand.binned.memory import KEPT_BYTES
from argand.binned.monte_carlo import MONTE_CARLO, PhaseSpace
from argand.binned.sorting import SAMPLES, Sorted
from argand.datasets.cells import Slices, read_cell, read_ids
from argand.inputs import labelled
from argand.physics.reaction import Reaction
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.perfect_detector import draw_monte_carlo, monte_carlo_size
from argand.stage1_massindep.preparation import EventNumbers

Parts = dict[str, list[Slices]]  # by label
Decays = Callable[[], Iterable[tuple[Floats, Floats]]]  # chunks of decays, with their weights
Events = Callable[[], Iterable[tuple[Floats, Chunk]]]  # chunks of decays, with their amplitudes
_CHUNK = 8192


def cell_parts(samples: Sorted, number: int) -> Parts:
    return {name: [file.slices(number) for file in files] for name, files in samples.items()}


class _Grouped(NamedTuple):
    """Rows in an order in which those of one event follow each other.

    `numbers` count the events from 0. `keys` are what the bootstrap recognises an event by.
    """

    decay: Floats
    weights: Floats
    numbers: Ints
    keys: Ints


def _group_by_event(signed_parts: Sequence[tuple[Slices, int]], salt: int) -> _Grouped:
    """Equal ids are one event in whichever file. A row of a file with no ids is an event alone."""
    decays, weights, keys, has_id = [], [], [], []
    for part, sign in signed_parts:
        for decay, own_weights in read_cell([part]):
            decays.append(decay)
            weights.append(sign * own_weights)
            has_id.append(np.full(len(decay), part.has_ids))
            if not part.has_ids:
                keys.append(decay[:, 0].copy().view(np.uint64))
        if part.has_ids:
            keys.append(read_ids(part) ^ np.uint64(salt))
    key, identified = np.concatenate(keys), np.concatenate(has_id)
    order = np.lexsort((key, identified))
    key, identified = key[order], identified[order]
    same_event = (key[1:] == key[:-1]) & identified[1:] & identified[:-1]
    numbers = np.append(0, np.cumsum(~same_event))
    return _Grouped(np.concatenate(decays)[order], np.concatenate(weights)[order], numbers, key)


def _name_seed(sample: str) -> int:
    return zlib.crc32(sample.encode())


@dataclass(frozen=True)
class CellEvents:
    """Where the events of one cell come from. `seed` is that of its phase space."""

    reaction: Reaction
    samples: Sequence[str]
    parts: Parts
    phase_space: PhaseSpace
    seed: Sequence[int]
    _groups: dict[tuple[str, str], _Grouped] = field(default_factory=dict)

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

    def _grouped(self, sample: str, role: str) -> _Grouped | None:
        """The rows of a role by event, or None if none of them has an event id."""
        parts = [(part, 1) for part in self._slices(sample, role)]
        if role == "data":
            parts += [(part, -1) for part in self._slices(sample, "background")]
        if not any(part.has_ids and len(part.sizes) for part, _ in parts):
            return None
        if (sample, role) not in self._groups:
            self._groups[sample, role] = _group_by_event(parts, _name_seed(sample))
        return self._groups[sample, role]

    def _read(self, sample: str, role: str) -> Iterator[tuple[Floats, Floats]]:
        """The background joins the data, with its weights negated."""
        if (rows := self._grouped(sample, role)) is not None:
            for first in range(0, len(rows.weights), _CHUNK):
                yield rows.decay[first : first + _CHUNK], rows.weights[first : first + _CHUNK]
            return
        for decay, weights in read_cell(self._slices(sample, role)):
            yield decay, np.ascontiguousarray(weights)
        if role == "data":
            for decay, weights in read_cell(self._slices(sample, "background")):
                yield decay, -weights

    def _has_repeats(self, sample: str, role: str) -> bool:
        rows = self._grouped(sample, role)
        return rows is not None and rows.numbers[-1] + 1 < len(rows.numbers)

    def _numbers(self, sample: str, role: str) -> Ints | None:
        if not any(self._has_repeats(other, role) for other in self.samples):
            return None
        if (rows := self._grouped(sample, role)) is not None:
            return rows.numbers
        background = self._sample_count(sample, "background") if role == "data" else 0
        return np.arange(self._sample_count(sample, role) + background)

    def event_numbers(self, sample: str) -> EventNumbers:
        """Which of the rows that `load` gives belong to one event."""
        return EventNumbers(*(self._numbers(sample, role) for role in SAMPLES))

    def bootstrap_keys(self, sample: str, role: str) -> Ints | None:
        """For each row that `load` gives, a key that its event's rows share; None without ids."""
        rows = self._grouped(sample, role)
        return None if rows is None else rows.keys

    def grouped_rows(self) -> int:
        """How many rows are held in memory, to be put in the order of their events."""
        return sum(
            part.sizes.sum() for parts in self.parts.values() for part in parts if part.has_ids
        )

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
        seed = (*self.seed, _name_seed(sample))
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
